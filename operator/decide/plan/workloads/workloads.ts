import { unique } from "../../../../common/collections.ts";
import { listed } from "../../../../common/text.ts";
import type { Plan, Workload } from "../../../../crds/schema/plan.ts";
import { type Outcome, stalled } from "../../model/conditions.ts";
import type { Side } from "../../model/side.ts";
import { objectKey } from "../../model/site-objects.ts";
import { describeWorkload, type PlanView, workloadsAt } from "../view.ts";

export function listedWorkloads({ spec }: Plan): Workload[] {
  return [...(spec.consumers ?? []), ...(spec.producers ?? [])];
}

/** Why one of these cannot be read or scaled at a site that answers. */
export function unusableAt(workloads: Workload[], side: Side): string | undefined {
  return workloadsAt(workloads, side).flatMap(({ workload }) => {
    const why = side.site.value?.unusable?.get(objectKey(workload));
    return why ? [`${describeWorkload(workload)} cannot be used at the site of ${side.name}. ${why}`] : [];
  })[0];
}

export function workloadsAreUsable({ plan, pair }: PlanView): Outcome | undefined {
  const workloads = listedWorkloads(plan);
  const why = pair.map((side) => unusableAt(workloads, side)).find(Boolean);
  return why === undefined ? undefined : stalled("WorkloadUnusable", why);
}

export function restartCaveats({ plan, pair }: PlanView): string[] {
  const fixed = pair
    .flatMap((side) => workloadsAt(plan.spec.producers, side))
    .filter(({ object }) => object && !object.spec?.template)
    .map(({ workload }) => describeWorkload(workload));
  const cure = "Restart it yourself after a move.";
  return fixed.length > 0 ? [`It cannot restart ${listed(unique(fixed))} through a pod template. ${cure}`] : [];
}
