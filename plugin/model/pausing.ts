import { formatDuration, parseDuration } from "../../common/duration.ts";
import type { Link, LinkSpec } from "../../crds/schema/link.ts";
import { timeOf } from "../../operator/decide/model/conditions.ts";

/** A pause stays in the spec after its `until`, and then means nothing. */
export function pauseInForce({ spec: { paused }, status }: Link, nowMs: number): LinkSpec["paused"] {
  const resumed = paused?.drill && status?.drills?.some((it) => isDrillUntil(it, paused.until) && it.resumeTime);
  return resumed || (paused?.until && Date.parse(paused.until) <= nowMs) ? undefined : paused;
}

export function isDrillUntil(drill: { until: string }, until: string | undefined): boolean {
  return Date.parse(drill.until) === Date.parse(until ?? "");
}

/** Rounded up, as times are kept to the second. */
export function untilAfter(nowMs: number, forMs: number): string {
  return timeOf(Math.ceil((nowMs + forMs) / 1000) * 1000);
}

/** Undefined if a pause of this length is known to lose nothing. */
export function pauseRisk({ status }: Link, forMs: number | undefined): string | undefined {
  const headroom = status?.retentionHeadroom;
  if (!headroom) return "The retention headroom is not known, so records may age out before they are copied.";
  if (forMs === undefined) return `Records begin to age out uncopied in ${headroom}, unless it is resumed first.`;
  if (forMs < parseDuration(headroom)) return undefined;
  return `Records begin to age out uncopied in ${headroom}, before the ${formatDuration(forMs)} are over.`;
}
