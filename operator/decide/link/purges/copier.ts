import type { Copier } from "../model/copier.ts";
import { awaitedPurges, hasFollowedAnnounced, purgeActions } from "./follow.ts";
import { purgeReport } from "./report.ts";
import { withPurges } from "./schedule.ts";

/** `copier`, with the target following the source's purges. */
export function followingPurges(copier: Copier): Copier {
  return {
    ...copier,
    note: (input, record) => withPurges(input, copier.note?.(input, record) ?? record),
    start: (input, record) => [...copier.start(input, record), ...purgeActions(input, record)],

    report(input, record, problems) {
      const copying = copier.report(input, record, problems);
      const { shown, followed, caveats, risks } = purgeReport(input, record, copying.isHeard);
      return {
        ...copying,
        figures: { ...copying.figures, purges: shown },
        conditions: followed ? [...copying.conditions, followed] : copying.conditions,
        caveats: [...copying.caveats, ...caveats],
        risks: [...(copying.risks ?? []), ...risks],
        blocksCheck: (waitedMs) => copying.blocksCheck?.(waitedMs) ?? awaitedPurges(input, record, waitedMs),
        isPositioned: (epoch, waitedMs) => copying.isPositioned(epoch, waitedMs) && hasFollowedAnnounced(input, record),
      };
    },
  };
}
