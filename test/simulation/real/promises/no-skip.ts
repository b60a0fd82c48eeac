import { DIVERTED_PREFIX, isCompacted } from "../world/apps.ts";
import { describeRecord, type Written, wasGivenUp } from "../world/ledger.ts";
import type { Checker } from "./checker.ts";

/** In the end, each group has had every record that the serving side has. No consumer gets an aborted record. */
export const nothingIsSkipped: Checker = (world, { broken }) => {
  const { ledger } = world;
  const diverted = new Set<Written>();

  return (event) => {
    if (event.is === "appended" && event.topic.startsWith(DIVERTED_PREFIX)) {
      for (const record of ledger.among(event.batch.records)) diverted.add(record);
    } else if (event.is === "delivered" && event.record.ackedAtMs === undefined) {
      broken(`${event.group} got ${describeRecord(event.record)} on ${event.on.name}, which was never committed.`);
    } else if (event.is === "settled") {
      for (const app of world.apps) {
        const serving = event.install.serving(app);
        for (const topic of serving.topicsOf(app)) {
          const all = serving.read(topic);
          const live = isCompacted(topic) ? [...new Map(all.map((it) => [String(it.key), it])).values()] : all;
          const owed = ledger.among(live).filter((it) => !diverted.has(it) && !wasGivenUp(it));
          for (const group of world.groupsOf(app)) {
            const skipped = owed.find(({ deliveredTo }) => !deliveredTo.has(group));
            if (skipped) broken(`${group} never got ${describeRecord(skipped)}, which ${serving.name} has.`);
          }
        }
      }
    }
  };
};
