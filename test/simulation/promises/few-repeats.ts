import { getOrCreate } from "../../../common/collections.ts";
import { MemoryClient } from "../../memory-kafka/client.ts";
import type { Event } from "../events.ts";
import { type App, appOf, isCompacted, RIVAL } from "../world/apps.ts";
import { describeRecord, type Written } from "../world/ledger.ts";
import type { Region } from "../world/region.ts";
import type { Checker } from "./checker.ts";

/**
 * On Kafka, planned moves give no group a record again that it has committed. And once all is well, a move would give
 * each group nothing: it has a position on the standby in every partition, past all that it has had.
 */
export const fewRecordsAreRepeated: Checker = (world, broken) => {
  const { ledger } = world;
  /** By group, the records that it has committed past. */
  const finished = new Map<string, Set<Written>>();
  /** Set once the sides may have parted, after which a position can be put early. */
  let mayHaveParted = false;

  function noteCommit({ on, user, group, position: { topic, index, offset } }: Event & { is: "committed" }): void {
    if (mayHaveParted || user !== appOf(world.apps, topic)?.name || isCompacted(topic)) return;
    const records = on.kafka.log(topic, index).committedRecords();
    const own = getOrCreate(finished, group, () => new Set());
    for (const record of ledger.among(records.filter((it) => it.offset < offset))) own.add(record);
  }

  function checkStandby(app: App, standby: Region): void {
    // A topic that the standby lacks is a breach of another promise.
    for (const topic of standby.other.topicsOf(app).filter((it) => standby.broker.topic(it))) {
      for (const [index, { log }] of standby.kafka.state.topics.named(topic).partitions.entries()) {
        for (const group of world.groupsOf(app)) {
          const position = new MemoryClient(standby.kafka).committed(group, topic, index);
          const [ahead] = ledger.among(log.committedRecords(position));
          if (position === undefined) broken(`${group} has no position on ${standby.name} in ${topic}/${index}.`);
          else if (ahead) broken(`A move to ${standby.name} would give ${group} ${describeRecord(ahead)} again.`);
        }
      }
    }
  }

  return (event) => {
    if (world.driver !== "kafka") return;
    if (event.is === "journalled") mayHaveParted ||= event.record.move?.kind === "forced";
    else if (event.is === "aclsChanged") mayHaveParted ||= event.user === RIVAL;
    else if (event.is === "removed") mayHaveParted ||= event.by === "wiped";
    else if (event.is === "committed") noteCommit(event);
    else if (event.is === "delivered" && !mayHaveParted && finished.get(event.group)?.has(event.record))
      broken(`${event.group} got ${describeRecord(event.record)} on ${event.on.name}, and had committed it before.`);
    else if (event.is === "settled") for (const app of world.apps) checkStandby(app, event.install.serving(app).other);
  };
};
