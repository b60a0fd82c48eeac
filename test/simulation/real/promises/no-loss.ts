import { type App, isCompacted, linkOf } from "../world/apps.ts";
import { conditionOf, type Install } from "../world/install.ts";
import { describeRecord, type Written } from "../world/ledger.ts";
import type { Region } from "../world/region.ts";
import type { Checker } from "./checker.ts";

/** Whether the topic's owner, or its retention, took the record from a side that was serving. */
export const wasGivenUp = ({ removals }: Written): boolean =>
  removals.some(
    ({ by, wasServing, hadCopy }) =>
      by === "purged" || by === "deleted" || (by === "expired" && (wasServing || hadCopy)),
  );

/**
 * A planned move promotes only a side that has everything. In the end, the serving side has each acknowledged record,
 * or the link names a loss. It names none that did not happen.
 */
export const nothingIsLost: Checker = (world, { broken, excused }) => {
  const promoted = new Set<string>();

  /** On a compacted topic, only a key's last record must last. */
  function mustLast({ name }: App): Written[] {
    const all = world.ledger.acknowledged.filter(({ topic }) => topic.startsWith(name));
    const last = new Map(all.map((it) => [`${it.topic} ${it.key}`, it]));
    const isLive = (it: Written): boolean => !isCompacted(it.topic) || last.get(`${it.topic} ${it.key}`) === it;
    return all.filter((it) => isLive(it) && !it.isTombstone && !wasGivenUp(it));
  }

  function checkDrained(app: App, from: Region): void {
    const [held, copies] = [from.holdings(app), from.other.holdings(app)];
    const left = mustLast(app).find((it) => held.has(it) && !copies.has(it));
    if (left)
      broken(`A planned move promotes ${from.other.name} while ${describeRecord(left)} is only on ${from.name}.`);
  }

  function checkEnd(install: Install, app: App): void {
    const serving = world.named(install.plan(app).status?.active);
    const held = serving.holdings(app);
    const isNamed = (link: string): boolean => conditionOf(install.link(link), "NothingLost")?.status === "False";
    for (const record of mustLast(app).filter((it) => !held.has(it))) {
      if (record.removals.every(({ hadCopy }) => hadCopy))
        broken(`${serving.name} serves without ${describeRecord(record)}.`);
      else if (isNamed(linkOf(app, record.topic))) continue;
      else if (record.removals.some(({ by, from }) => by === "wiped" && unknownMoves.has(`${from.name} ${app.name}`)))
        excused("a loss that only a rebuilt cluster knew of is not named");
      else broken(`${describeRecord(record)} was ${record.removals.at(-1)?.by}, and no loss is named.`);
    }
    const falseAlarm = Object.keys(app.links).find(isNamed);
    if (falseAlarm && !hasDestroyed)
      broken(`${falseAlarm} names a loss: ${conditionOf(install.link(falseAlarm), "NothingLost")?.message}`);
  }

  /** The sides, with their applications, that have had a Promote which the other side's journal lacks. */
  const unknownMoves = new Set<string>();
  let hasDestroyed = false;

  return (event) => {
    if (event.is === "journalled") {
      const {
        app,
        record: { move, promoted: epoch },
      } = event;
      for (const side of world.regions.filter(({ wasWiped }) => !wasWiped)) {
        const [own, others] = [side, side.other].map((it) => it.planRecords.get(app)?.promoted ?? 0) as [
          number,
          number,
        ];
        unknownMoves[own > others ? "add" : "delete"](`${side.name} ${app.name}`);
      }
      if (move?.epoch !== epoch || promoted.has(`${app.name} ${epoch}`)) return;
      promoted.add(`${app.name} ${epoch}`);
      if (move.kind === "planned") checkDrained(app, world.named(move.from));
    } else if (event.is === "removed") hasDestroyed = true;
    else if (event.is === "settled") for (const app of world.apps) checkEnd(event.install, app);
  };
};
