import { unique } from "../../../common/collections.ts";
import { type App, DIVERTED_PREFIX, isCompacted, RIVAL } from "../world/apps.ts";
import { describeRecord, type Written, wasGivenUp } from "../world/ledger.ts";
import type { Region } from "../world/region.ts";
import type { Checker } from "./checker.ts";
import { queueCopiesOf } from "./queue-copies.ts";

/**
 * In the end, a compacted topic has the same values on both sides, and any other the same records but for diversions.
 * A log has them in the same order, unless a forced move or a rival has let both sides take writes.
 * A queue's flow begins with what is unconsumed, so it may leave out what was consumed by then.
 */
export const theSidesAgree: Checker = (world, broken) => {
  const { ledger } = world;
  const copies = world.driver === "narad" ? queueCopiesOf(world) : undefined;
  const deleted = new Set<string>();
  let mayBeReordered = false;

  function compareValues(topic: string, serving: Region): void {
    const valuesOn = (side: Region) => new Map(side.read(topic).map((it) => [String(it.key), ledger.of(it)?.id]));
    const [wanted, found] = [valuesOn(serving), valuesOn(serving.other)];
    const key = unique([...wanted.keys(), ...found.keys()]).find((it) => wanted.get(it) !== found.get(it));
    if (key)
      broken(
        `The key ${key} of ${topic} has record ${wanted.get(key)} on ${serving.name}, which serves, and ${found.get(key)} on ${serving.other.name}.`,
      );
  }

  function compareRecords(topic: string, side: Region): void {
    const others = new Set(ledger.among(side.other.read(topic)));
    const mayDiffer = (it: Written): boolean =>
      wasGivenUp(it) || copies?.mayLeaveBehind(it) || (it.wasDiverted && !topic.startsWith(DIVERTED_PREFIX));
    const alone = ledger.among(side.read(topic)).find((it) => !others.has(it) && !mayDiffer(it));
    if (alone) broken(`${topic} has ${describeRecord(alone)} only on ${side.name}.`);
  }

  function compareOrder(topic: string, serving: Region): void {
    const [wanted, found] = [serving, serving.other].map((side) => ledger.among(side.read(topic))) as [
      Written[],
      Written[],
    ];
    const shared = found.filter((it) => wanted.includes(it));
    const misplaced = wanted.filter((it) => found.includes(it)).find((it, at) => it !== shared[at]);
    if (misplaced) broken(`${describeRecord(misplaced)} is out of order, although only one side ever took writes.`);
  }

  /** Understudy deletes no topic, so the copy of one that its owner has deleted stays. Nothing has been written to it since. */
  function isUnusedCopy(topic: string, side: Region): boolean {
    return deleted.has(topic) && ledger.among(side.read(topic)).every(wasGivenUp);
  }

  function compare(app: App, serving: Region): void {
    for (const topic of serving.topicsOf(app)) {
      const [wanted, found] = [serving, serving.other].map(({ broker }) => broker.topic(topic)?.starts.length);
      if (found === undefined && isUnusedCopy(topic, serving)) continue;
      if (wanted !== found)
        broken(`${topic} has ${wanted} partitions on ${serving.name}, and ${found} on ${serving.other.name}.`);
      if (isCompacted(topic)) compareValues(topic, serving);
      else for (const side of world.regions) compareRecords(topic, side);
      if (world.driver === "kafka" && !isCompacted(topic) && !mayBeReordered) compareOrder(topic, serving);
      compareRecords(DIVERTED_PREFIX + topic, serving);
    }
  }

  return (event) => {
    if (event.is === "journalled") mayBeReordered ||= event.record.move?.kind === "forced";
    if (event.is === "aclsChanged") mayBeReordered ||= event.user === RIVAL;
    if (event.is === "removed" && event.by === "deleted") for (const topic of event.topics) deleted.add(topic);
    if (event.is === "settled") for (const app of world.apps) compare(app, event.install.serving(app));
  };
};
