import { formatDuration, parseDuration } from "../../common/duration.ts";
import { timeOf } from "../../common/time.ts";
import type { Link, LinkSpec } from "../../crds/schema/link.ts";

/** `spec.paused`, unless it has run out: a pause stays in the spec after its `until`, and after its drill has resumed. */
export function pauseInForce({ spec: { paused }, status }: Link, nowMs: number): LinkSpec["paused"] {
  const resumed = paused?.drill && status?.drills?.some((it) => isDrillUntil(it, paused.until) && it.resumeTime);
  const expired = paused?.until && Date.parse(paused.until) <= nowMs;
  return resumed || expired ? undefined : paused;
}

/** A drill in the status belongs to the pause in the spec that has the same `until`. */
export function isDrillUntil(drill: { until: string }, until: string | undefined): boolean {
  return until !== undefined && Date.parse(drill.until) === Date.parse(until);
}

/** The `until` of a pause that begins now. It is rounded up, because Kubernetes keeps times to the second. */
export function untilAfter(nowMs: number, forMs: number): string {
  return timeOf(Math.ceil((nowMs + forMs) / 1000) * 1000);
}

/** How a pause of this length could lose records to retention. Undefined if it is known to lose none. */
export function pauseRisk({ status }: Link, forMs: number | undefined): string | undefined {
  const headroom = status?.retentionHeadroom;
  if (!headroom) return "The retention headroom is not known, so records may age out before they are copied.";
  if (forMs === undefined) return `Records begin to age out uncopied in ${headroom}, unless it is resumed first.`;
  if (forMs < parseDuration(headroom)) return undefined;
  return `Records begin to age out uncopied in ${headroom}, before the ${formatDuration(forMs)} are over.`;
}
