import { sameJson } from "../../../common/json.ts";
import { appOf, CONSUMERS, DIVERTED_PREFIX, isCompacted } from "../world/apps.ts";
import { describeRecord } from "../world/ledger.ts";
import type { Checker } from "./checker.ts";
import { queueCopiesOf } from "./queue-copies.ts";

/**
 * However often anything was killed, the end is the one that an undisturbed run has. A log stores no record twice, and a
 * queue only those that a replicator could not be sure of.
 */
export const stepsCanBeRepeated: Checker = (world, broken) => {
  const { ledger } = world;
  const copies = world.driver === "narad" ? queueCopiesOf(world) : undefined;

  return (event) => {
    if (event.is === "accepted") {
      const repeated = copies?.needlessRepeat(event);
      if (repeated)
        broken(
          `${event.user} stored ${describeRecord(repeated)} on ${event.on.name} again, long after it had copied it.`,
        );
    } else if (event.is === "appended" && !copies && event.user.startsWith("repl-") && !isCompacted(event.topic)) {
      const { on, topic, index, batch, user } = event;
      if (!appOf(world.apps, topic.replace(DIVERTED_PREFIX, ""))) return;
      const earlier = ledger.among(
        on.kafka
          .log(topic, index)
          .committedRecords()
          .filter(({ offset }) => offset < batch.offset),
      );
      const repeated = ledger.among(batch.records).find((it) => earlier.includes(it));
      if (repeated) broken(`${user} stored ${describeRecord(repeated)} on ${on.name} a second time.`);
    } else if (event.is === "settled") {
      for (const app of world.apps) {
        const serving = event.install.serving(app);
        for (const side of world.regions) {
          const may = (operation: "READ" | "WRITE"): number =>
            Object.keys(app.topics).filter((it) => side.allows(app, operation, it)).length;
          const found = [may("WRITE"), may("READ"), side.scaleOf(app), side.aliasOf(app)];
          const topics = side === serving ? Object.keys(app.topics).length : 0;
          if (!sameJson(found, [topics, topics, side === serving ? CONSUMERS : 0, serving.name]))
            broken(
              `With ${serving.name} serving ${app.name}, the writable and readable topics, the scale and the alias on ${side.name} are ${found}.`,
            );
        }
      }
    }
  };
};
