import type { Event } from "../events.ts";
import { type App, appOf, isCompacted } from "../world/apps.ts";
import { describeRecord, type Written, wasGivenUp } from "../world/ledger.ts";
import type { Region } from "../world/region.ts";
import type { Checker } from "./checker.ts";
import { hiddenBacklogsOf } from "./hidden-backlog.ts";

const isOwedTo = (group: string, record: Written): boolean =>
  !record.deliveredTo.has(group) && !record.wasDiverted && !wasGivenUp(record);

/**
 * Understudy puts no position past a record that the group has not had. In the end, each group has had every record
 * that the serving side has. No consumer gets an aborted record.
 */
export const nothingIsSkipped: Checker = (world, broken) => {
  const { ledger } = world;
  const wasHidden = hiddenBacklogsOf(world);

  /** A compacted topic is left to the end, since a group may rightly pass a value that the other side has replaced. */
  function checkPosition({ on, user, group, position: { topic, index, offset } }: Event & { is: "committed" }): void {
    const app = appOf(world.apps, topic);
    if (!app || user === app.name || isCompacted(topic) || !world.groupsOf(app).includes(group)) return;
    const records = on.kafka.log(topic, index).committedRecords();
    const ahead = new Set(ledger.among(records.filter((it) => it.offset >= offset)));
    const passed = ledger.among(records).find((it) => !ahead.has(it) && isOwedTo(group, it));
    if (passed) broken(`${user} puts ${group} on ${on.name} past ${describeRecord(passed)}, which it has not had.`);
  }

  /** The serving side's retention excuses nothing here, since the copy that it leaves is the last. */
  function checkAck({ on, user, topic, record: stored }: Event & { is: "acked" }): void {
    const [app, record] = [appOf(world.apps, topic), ledger.of(stored)];
    if (!app || !record || user === app.name || record.deliveredTo.size > 0 || record.wasDiverted) return;
    if (record.removals.some(({ by }) => by === "deleted") || ledger.among(on.narad.unconsumed(topic)).includes(record))
      return;
    // The other side has acknowledged the record, and nothing shows that it has yet to dispatch it.
    if (wasHidden(record, on.other) && ledger.among(on.other.narad.unconsumed(topic)).includes(record)) return;
    broken(`${user} acknowledges the last copy on ${on.name} of ${describeRecord(record)}, which no consumer has had.`);
  }

  function checkEnd(app: App, serving: Region): void {
    for (const topic of serving.topicsOf(app)) {
      const all = serving.read(topic);
      const live = isCompacted(topic) ? [...new Map(all.map((it) => [String(it.key), it])).values()] : all;
      for (const group of world.groupsOf(app)) {
        const skipped = ledger.among(live).find((it) => isOwedTo(group, it));
        if (skipped) broken(`${group} never got ${describeRecord(skipped)}, which ${serving.name} has.`);
      }
    }
  }

  return (event) => {
    if (event.is === "committed") checkPosition(event);
    else if (event.is === "acked") checkAck(event);
    else if (event.is === "delivered" && event.record.ackedAtMs === undefined)
      broken(`${event.group} got ${describeRecord(event.record)} on ${event.on.name}, which was never committed.`);
    else if (event.is === "settled") for (const app of world.apps) checkEnd(app, event.install.serving(app));
  };
};
