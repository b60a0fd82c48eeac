// How often a resource is decided when nothing wakes it: for its figures, and for what changes only with time.
import { sameJson } from "../../common/json.ts";
import type { CommonStatus } from "../../crds/schema/common.ts";
import type { LinkStatus } from "../../crds/schema/link-status.ts";
import type { PlanStatus } from "../../crds/schema/plan.ts";
import type { Decision } from "../decide/model/decision.ts";

/**
 * Each pause grows with the number of resources and with the time that a decision took, so the total cost stays flat.
 * A `settled` resource may be waiting for some time to pass. A `healthy` one is settled and has nothing wrong, so among
 * more than a `few` resources it rests longer still.
 */
const REST_MS = {
  usual: { few: 0, perResource: 25, perMsTaken: 50, least: 1000, most: 10_000 },
  settled: { few: 0, perResource: 150, perMsTaken: 50, least: 1000, most: 60_000 },
  healthy: { few: 20, perResource: 750, perMsTaken: 50, least: 1000, most: 300_000 },
};

export type Pace = keyof typeof REST_MS;

/** The pause between two periodic decisions. Any but the usual one lasts only while nothing that was read changes. */
export function restMs(pace: Pace, resources: number, tookMs = 0): number {
  const { few, perResource, perMsTaken, least, most } = REST_MS[pace];
  const floorMs = pace === "healthy" ? restMs("settled", resources) : least;
  return Math.min(most, Math.max(floorMs, perResource * (resources - few), perMsTaken * tookMs));
}

type Status = CommonStatus & Pick<LinkStatus, "lastMeasured"> & Pick<PlanStatus, "move">;

/**
 * A resource is settled if deciding again on the same facts would change nothing for now. A move and a deletion have
 * deadlines, so they never are. The time of an unchanged lag is renewed now and then, which is no change.
 */
export function paceAfter(before: Status, after: Status, decision: Decision<object>, isDeleted: boolean): Pace {
  if (decision.actions.length > 0 || after.move || isDeleted) return "usual";
  if (!sameJson({ ...before, lastMeasured: undefined }, { ...after, lastMeasured: undefined })) return "usual";
  const isHealthy = decision.outcome.state === "ready" && !decision.conditions?.some(({ holds }) => holds === false);
  return isHealthy ? "healthy" : "settled";
}
