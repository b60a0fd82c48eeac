import type { Copier } from "../copiers/copier.ts";
import { awaitedPurges, hasFollowedAnnounced, purgeActions } from "./follow.ts";
import { purgeReport } from "./report.ts";
import { withPurges } from "./schedule.ts";

/** `copier`, with the target following the source's purges. */
export function followingPurges(copier: Copier): Copier {
  return {
    ...copier,
    note: (seen, record) => withPurges(seen, copier.note?.(seen, record) ?? record),
    start: (seen, record) => [...copier.start(seen, record), ...purgeActions(seen, record)],

    report(seen, record, problems) {
      const copying = copier.report(seen, record, problems);
      const { shown, verdict, caveats, risks } = purgeReport(seen, record, copying.isHeard);
      return {
        ...copying,
        figures: { ...copying.figures, purges: shown },
        verdicts: { ...copying.verdicts, ...(verdict && { PurgesFollowed: verdict }) },
        caveats: [...copying.caveats, ...caveats],
        risks: [...(copying.risks ?? []), ...risks],
        holdsCheck: (waitedMs) => copying.holdsCheck?.(waitedMs) ?? awaitedPurges(seen, record, waitedMs),
        isPositioned: (epoch, waitedMs) => copying.isPositioned(epoch, waitedMs) && hasFollowedAnnounced(seen, record),
      };
    },
  };
}
