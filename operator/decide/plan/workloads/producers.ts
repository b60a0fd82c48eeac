import type { Workload } from "../../../../crds/schema/plan.ts";
import type { Side } from "../../model/side.ts";
import { EPOCH_ANNOTATION, objectKey } from "../../model/site-objects.ts";
import { hasReached, itemsOn, type PlanRecord, withItemsOn } from "../record.ts";
import { type Placed, type PlanView, workloadsAt } from "../view.ts";
import { isPinned } from "./scaled-objects.ts";

type Stopped = PlanRecord["stopped"][number]["items"][number];

export function producersToRestart({ plan, record }: PlanView, side: Side): Placed<Workload>[] {
  if (!record.restart.includes(side.name)) return [];
  return workloadsAt(plan.spec.producers, side).filter(
    ({ object }) =>
      object === undefined ||
      (object?.spec?.template &&
        object.spec.template.metadata?.annotations?.[EPOCH_ANNOTATION] !== String(record.promoted)),
  );
}

/** Until the alias has switched, a producer that started would write to the old side. */
function isPausing({ move }: PlanRecord): boolean {
  return hasReached(move, "Fence") && !hasReached(move, "Redirect");
}

/** The producers at a site that a planned move would stop. */
export function stoppableProducers({ plan: { spec } }: PlanView, side: Side): Placed<Workload>[] {
  if (spec.fence !== "workloads") return [];
  // One that also consumes is stopped as a consumer, and must not come back on the standby.
  const consumers = workloadsAt(spec.consumers, side).map(({ workload }) => objectKey(workload));
  return workloadsAt(spec.producers, side).filter(({ workload }) => !consumers.includes(objectKey(workload)));
}

export function producersHeld(view: PlanView, side: Side): Placed<Workload>[] {
  return view.record.move?.kind === "planned" && isPausing(view.record) ? stoppableProducers(view, side) : [];
}

/** Whether the plan is waiting, or about to wait, for pods to exit. No right keeps them from writing meanwhile. */
export function awaitsPods({ plan, record: { move } }: PlanView): boolean {
  return plan.spec.fence === "workloads" && move?.kind === "planned" && !hasReached(move, "Redirect");
}

/** The workloads that may still write: held producers, and the old side's consumers until their last pod has exited. */
export function producersToStop(view: PlanView, side: Side): Placed<Workload>[] {
  const hasPods = ({ workload, object }: Placed<Workload>): boolean =>
    Boolean(object?.status?.replicas || object?.status?.terminatingReplicas) ||
    side.site.value?.terminating?.has(objectKey(workload)) === true;
  const isScaledDown = ({ object }: Placed<Workload>): boolean => object === null || object?.spec?.replicas === 0;
  const isOldSide = awaitsPods(view) && isPausing(view.record) && side.name === view.record.move?.from;
  const consumers = isOldSide ? workloadsAt(view.plan.spec.consumers, side) : [];
  return [
    ...producersHeld(view, side).filter((it) => !isScaledDown(it) || hasPods(it)),
    ...consumers.filter((it) => isScaledDown(it) && hasPods(it)),
  ];
}

/** What the sites have said of the pods that are waited for, to follow a step's description. */
export function podsAwaited(view: PlanView): string {
  const [what] = view.pair.flatMap((side) =>
    producersToStop(view, side).flatMap(({ workload }) => side.site.value?.terminating?.get(objectKey(workload)) ?? []),
  );
  return what ? ` (${what})` : "";
}

/** From the record alone, so that no edit of the spec leaves one at zero. */
export function producersToRestore({ record }: PlanView, side: Side): Placed<Stopped>[] {
  if (isPausing(record)) return [];
  return workloadsAt(itemsOn(record.stopped, side.name), side).filter(
    ({ workload, object }) => object !== null && !object?.spec?.replicas && !isPinned(workload, side),
  );
}

function stoppedAt(view: PlanView, side: Side): Stopped[] {
  if (!isPausing(view.record)) return producersToRestore(view, side).map(({ workload }) => workload);
  const saved = itemsOn(view.record.stopped, side.name);
  const unsaved = producersToStop(view, side).flatMap(({ workload: { cluster: _, ...ref }, object }) => {
    const replicas = object?.spec?.replicas;
    return replicas && !saved.some((it) => objectKey(it) === objectKey(ref)) ? [{ ...ref, replicas }] : [];
  });
  return [...saved, ...unsaved];
}

export function rememberProducers(view: PlanView): Pick<PlanRecord, "stopped" | "restart"> {
  const { pair, record } = view;
  return {
    stopped: pair.reduce((all, side) => withItemsOn(all, side.name, stoppedAt(view, side)), record.stopped),
    restart: pair.filter((side) => producersToRestart(view, side).length > 0).map(({ name }) => name),
  };
}
