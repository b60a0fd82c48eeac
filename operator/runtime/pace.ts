// How often a resource is decided when nothing wakes it: for its figures, and for what changes only with time.
import { sameJson } from "../../common/json.ts";
import type { CommonStatus } from "../../crds/schema/common.ts";
import type { LinkStatus } from "../../crds/schema/link-status.ts";
import type { PlanStatus } from "../../crds/schema/plan.ts";
import type { Decision } from "../decide/model/decision.ts";

/** Both pauses grow with the number of resources and with the time that a decision took, so the total cost stays flat. */
const REST_MS = {
  usual: { perResource: 25, perMsTaken: 50, least: 1000, most: 10_000 },
  settled: { perResource: 150, perMsTaken: 50, least: 1000, most: 60_000 },
};

/** The pause between two periodic decisions. That of a settled resource lasts only while nothing that it read changes. */
export function restMs(pace: keyof typeof REST_MS, resources: number, tookMs = 0): number {
  const { perResource, perMsTaken, least, most } = REST_MS[pace];
  return Math.min(most, Math.max(least, perResource * resources, perMsTaken * tookMs));
}

type Status = CommonStatus & Pick<LinkStatus, "lastMeasured"> & Pick<PlanStatus, "move">;

/**
 * Whether deciding again on the same facts would change nothing for now. A move and a deletion have deadlines, so they
 * never are settled. The time of an unchanged lag is renewed each minute, which is no change.
 */
export function isSettled(before: Status, after: Status, { actions }: Decision<object>, isDeleted: boolean): boolean {
  if (actions.length > 0 || after.move || isDeleted) return false;
  return sameJson({ ...before, lastMeasured: undefined }, { ...after, lastMeasured: undefined });
}
