import type { Workload } from "../../../../crds/schema/plan.ts";
import type { Side } from "../../model/side.ts";
import { objectKey } from "../../model/site-objects.ts";
import { mustBeFenced, type PlanRecord } from "../record.ts";
import { currentFacts, type PlanView, servingSide } from "../view.ts";
import { isScaledByUnderstudy } from "./field-managers.ts";
import { isScaleFixedByPerson } from "./scaled-objects.ts";
import { type SiteWorkload, workloadsAt } from "./workloads.ts";

/** A consumer that is one and the same object at both sites. Stopping the standby's would stop production. */
export function sharedConsumer({ plan, pair: [first, second] }: PlanView): Workload | undefined {
  const uidsAtSecond = workloadsAt(plan.spec.consumers, second).flatMap(({ object }) =>
    object ? [object.metadata.uid] : [],
  );
  const shared = workloadsAt(plan.spec.consumers, first).find(
    ({ object }) => object && uidsAtSecond.includes(object.metadata.uid),
  );
  return shared?.workload;
}

/** The consumers at a site that are running, or may be. */
export function runningConsumers({ plan }: PlanView, side: Side): SiteWorkload[] {
  return workloadsAt(plan.spec.consumers, side).filter(({ object }) => object !== null && object?.spec?.replicas !== 0);
}

/** The serving side's consumers that the record says to start and that are not seen running, each with its scale. */
export function consumersToScaleUp(view: PlanView): (SiteWorkload & { replicas: number })[] {
  const side = servingSide(view);
  return workloadsAt(view.plan.spec.consumers, side).flatMap(({ workload, object }) => {
    const replicas = view.record.scaleUp[objectKey(workload)];
    const mayBeStopped = object !== null && !object?.spec?.replicas;
    return replicas && mayBeStopped && !isScaleFixedByPerson(workload, side) ? [{ workload, object, replicas }] : [];
  });
}

/** The scales of the consumers that are running on the serving side. */
export function runningScales(view: PlanView): PlanRecord["scales"] {
  const running = workloadsAt(view.plan.spec.consumers, servingSide(view)).flatMap(({ workload, object }) =>
    object?.spec?.replicas ? [[objectKey(workload), object.spec.replicas] as const] : [],
  );
  return Object.fromEntries(running);
}

/**
 * What the plan record should say of the consumers' scales, which are learnt from the serving side while it is at rest.
 *
 * A zero that Understudy set is not the consumer's scale, and is still to be undone. Such a zero may have landed after
 * its fence was called off, or have been set by a move that this journal missed.
 */
export function rememberScales(view: PlanView): Pick<PlanRecord, "scales" | "scaleUp"> {
  const { plan, record } = view;
  const side = servingSide(view);
  if (!currentFacts(view, side) || mustBeFenced(record, side.name) || consumersToScaleUp(view).length > 0)
    return { scales: record.scales, scaleUp: record.scaleUp };
  const scales: PlanRecord["scales"] = {};
  const scaleUp: PlanRecord["scaleUp"] = {};
  for (const { workload, object } of workloadsAt(plan.spec.consumers, side)) {
    const key = objectKey(workload);
    const observed = object?.spec?.replicas;
    const isZeroOurs = object && observed === 0 && isScaledByUnderstudy(object);
    const isStopped = isZeroOurs && !isScaleFixedByPerson(workload, side);
    const replicas = isStopped || observed === undefined ? record.scales[key] : observed;
    if (replicas !== undefined) scales[key] = replicas;
    if (isStopped && replicas) scaleUp[key] = replicas;
  }
  return { scales, scaleUp };
}
