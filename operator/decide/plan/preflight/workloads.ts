import { listed } from "../../../../common/text.ts";
import { stalled, waiting } from "../../model/conditions.ts";
import { PAUSED_ANNOTATION } from "../../model/site-objects.ts";
import { type PlanView, standbySide } from "../view.ts";
import { runningConsumers, sharedConsumer } from "../workloads/consumers.ts";
import { stoppableProducers } from "../workloads/producers.ts";
import { autoscalersAt, pausedAt, scales } from "../workloads/scaled-objects.ts";
import { describeWorkload, listedWorkloads, unusableAt, workloadsAt } from "../workloads/workloads.ts";
import { type Check, firstObjection } from "./check.ts";

export const workloadsAreUsable: Check = ({ plan, pair }) =>
  firstObjection(pair, (side) => {
    const why = unusableAt(listedWorkloads(plan), side);
    return why === undefined ? undefined : stalled("WorkloadUnusable", why);
  });

export const workloadsAreDistinct: Check = (view) => {
  const shared = sharedConsumer(view);
  const cure = "Give each Cluster its own site, or list one consumer for each side with `cluster`.";
  return shared && stalled("WorkloadOnBothSides", `${describeWorkload(shared)} would be both sides' consumer. ${cure}`);
};

/** A consumer must exist at every site where it belongs. A producer need exist at only one. */
export const workloadsExist: Check = ({ plan: { spec }, pair }) => {
  const consumers = pair.flatMap((side) =>
    workloadsAt(spec.consumers, side)
      .filter(({ object }) => object === null)
      .map(({ workload }) => `${describeWorkload(workload)} at the site of ${side.name}`),
  );
  const producers = (spec.producers ?? [])
    .filter((workload) => pair.every((side) => workloadsAt([workload], side).every(({ object }) => object === null)))
    .map((workload) => `${describeWorkload(workload)} at either site`);
  const missing = [...consumers, ...producers];
  if (missing.length === 0) return undefined;
  const cure = "Deploy it, with zero replicas if it is the standby's consumer.";
  return waiting("WorkloadMissing", `There is no ${listed(missing)}. ${cure}`);
};

/** Objects to a new plan that would stop a running consumer, which may be someone's production, unless `spec.adopt` allows it. */
export const standbyIsQuiet: Check = (view) => {
  const standby = standbySide(view);
  const running = runningConsumers(view, standby).map(({ workload }) => describeWorkload(workload));
  if (running.length === 0 || view.plan.spec.adopt) return undefined;
  const message = `${listed(running)} is running at the site of ${standby.name}, the standby. Scale it to zero, or set spec.adopt to true to have that done.`;
  return stalled("StandbyHasConsumers", message);
};

/** Objects to an autoscaler that would start a workload which a move must stop, and that Understudy cannot pause. */
export const autoscalersCanBeStopped: Check = (view) =>
  firstObjection(view.pair, (side) => {
    const at = `at the site of ${side.name}`;
    const stoppable = [...workloadsAt(view.plan.spec.consumers, side), ...stoppableProducers(view, side)];
    const workloads = stoppable.map(({ workload }) => workload);
    const fromZero = autoscalersAt(side, "HorizontalPodAutoscaler").find(
      (it) => it.spec?.minReplicas === 0 && scales(it, workloads),
    );
    if (fromZero) {
      const message = `HorizontalPodAutoscaler ${fromZero.metadata.name} ${at} has minReplicas: 0, so it would start a workload that is kept at zero. Set it to 1 or more.`;
      return waiting("AutoscalerNotHeld", message);
    }
    const aboveZero = autoscalersAt(side, "ScaledObject").find(
      (it) => pausedAt(it) !== undefined && pausedAt(it) !== "0" && scales(it, workloads),
    );
    if (!aboveZero) return undefined;
    const message = `Someone has paused ScaledObject ${aboveZero.metadata.name} ${at} above zero, so its workload cannot be stopped. Remove its annotation ${PAUSED_ANNOTATION}.`;
    return waiting("AutoscalerNotHeld", message);
  });

/** Whether a site does not let Understudy list one of the kinds of autoscaler. */
export function autoscalersAreUnlisted({ pair }: PlanView): boolean {
  return pair.some(({ site }) => Object.values(site.value?.autoscalers ?? {}).some(({ value }) => !value));
}
