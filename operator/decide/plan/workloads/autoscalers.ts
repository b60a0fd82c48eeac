import type { Workload } from "../../../../crds/schema/plan.ts";
import { keyOf } from "../../../../kube/paths.ts";
import { type Outcome, waiting } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import type { Side } from "../../model/side.ts";
import { type Autoscaler, PAUSED_ANNOTATION } from "../../model/site-objects.ts";
import { isFenced } from "../record.ts";
import { replacedPlans } from "../succession/inherit.ts";
import { describeWorkload, type PlanView, standbySide, workloadsAt } from "../view.ts";
import { producersHeld, stoppableProducers } from "./producers.ts";
import { autoscalersAt, isPausedByPerson, isPinned, pausedAt, pausedBy, scales } from "./scaled-objects.ts";
import { listedWorkloads } from "./workloads.ts";

const nameOf = ({ metadata }: Autoscaler): string => metadata.name;
/** Two sides may share a namespace, so a pause names the side too. */
const holder = ({ plan }: PlanView, side: Side): string => `${keyOf(plan)}/${side.name}`;

function consumersAt({ plan }: PlanView, side: Side): Workload[] {
  return workloadsAt(plan.spec.consumers, side).map(({ workload }) => workload);
}

/** What must stay at zero at a site now, whether or not it is running. */
export function heldWorkloads(view: PlanView, side: Side): Workload[] {
  const producers = producersHeld(view, side).map(({ workload }) => workload);
  return [...(isFenced(view.record, side.name) ? consumersAt(view, side) : []), ...producers];
}

/** KEDA would undo a scale to zero at once, so these come first. An HPA leaves a workload at zero alone. */
export function pausesFor(view: PlanView, side: Side, workloads: Workload[]): Action[] {
  return autoscalersAt(side, "ScaledObject")
    .filter((it) => pausedAt(it) === undefined && scales(it, workloads))
    .map((it) => ({ do: "pause", on: side.name, scaledObject: nameOf(it), by: holder(view, side) }));
}

/** Lifts the pauses of the plan, or of one that it replaced, that hold nothing any more, and any on what is `starting`. */
export function unpauses(view: PlanView, side: Side, starting: Workload[] = []): Action[] {
  // Even after a release, or KEDA would start the standby's consumers on the copy.
  const kept = [...heldWorkloads(view, side), ...(side.name === view.record.serving ? [] : consumersAt(view, side))];
  const isOurs = (by: string | undefined): boolean =>
    by === holder(view, side) || replacedPlans(view).some((plan) => by === `${plan}/${side.name}`);
  return autoscalersAt(side, "ScaledObject")
    .filter((it) => pausedBy(it) !== undefined && !isPausedByPerson(it) && !scales(it, kept))
    .filter((it) => scales(it, starting) || isOurs(pausedBy(it)))
    .map((it) => ({ do: "unpause", on: side.name, scaledObject: nameOf(it) }));
}

/** An autoscaler that would start what a move must stop, and that Understudy cannot still. */
export function autoscalersCanBeHeld(view: PlanView): Outcome | undefined {
  const messages = view.pair.flatMap((side) => {
    const at = `at the site of ${side.name}`;
    const workloads = [...consumersAt(view, side), ...stoppableProducers(view, side).map(({ workload }) => workload)];
    return [
      ...autoscalersAt(side, "HorizontalPodAutoscaler")
        .filter((it) => it.spec?.minReplicas === 0 && scales(it, workloads))
        .map(
          (it) =>
            `HorizontalPodAutoscaler ${nameOf(it)} ${at} has minReplicas: 0, so it would start a workload that is held at zero. Set it to 1 or more.`,
        ),
      ...autoscalersAt(side, "ScaledObject")
        .filter((it) => (pausedAt(it) ?? "0") !== "0" && scales(it, workloads))
        .map(
          (it) =>
            `Someone has paused ScaledObject ${nameOf(it)} ${at} above zero, so its workload cannot be stopped. Remove its annotation ${PAUSED_ANNOTATION}.`,
        ),
    ];
  });
  return messages[0] === undefined ? undefined : waiting("AutoscalerNotHeld", messages[0]);
}

export function autoscalersAreUnlisted({ pair }: PlanView): boolean {
  return pair.some(({ site }) => Object.values(site.value?.autoscalers ?? {}).some(({ value }) => !value));
}

export function autoscalerCaveats(view: PlanView): string[] {
  if (listedWorkloads(view.plan).length === 0) return [];
  const standby = standbySide(view);
  const pinned = consumersAt(view, standby).filter((workload) => isPinned(workload, standby));
  return [
    ...pinned.map((it) => `It would not start ${describeWorkload(it)}, whose ScaledObject someone has paused.`),
    ...view.pair.flatMap(({ name, site }) =>
      Object.entries(site.value?.autoscalers ?? {}).flatMap(([kind, { unknown }]) =>
        unknown === undefined ? [] : [`The ${kind}s at the site of ${name} are not checked. ${unknown}`],
      ),
    ),
  ];
}
