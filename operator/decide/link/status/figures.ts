import { formatDuration } from "../../../../common/duration.ts";
import type { LinkStatus } from "../../../../crds/schema/link-status.ts";
import type { LinkFigures } from "../model/copier.ts";

/** The figures as a link's status shows them. */
export function formatFigures({
  sourceRetentionMs,
  retentionHeadroomMs,
  catchUpMs,
  ...counts
}: LinkFigures): LinkStatus {
  return {
    ...counts,
    sourceRetention: formatKnown(sourceRetentionMs),
    retentionHeadroom: formatKnown(retentionHeadroomMs),
    timeToCatchUp: formatCatchUp(catchUpMs),
  };
}

export function formatKnown(ms: number | undefined): string | undefined {
  return ms === undefined ? undefined : formatDuration(ms);
}

export function formatCatchUp(ms: number | undefined): string | undefined {
  return ms === Number.POSITIVE_INFINITY ? "never" : formatKnown(ms);
}
