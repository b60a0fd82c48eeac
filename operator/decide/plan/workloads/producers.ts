import type { Side } from "../../model/side.ts";
import { EPOCH_ANNOTATION, objectKey } from "../../model/site-objects.ts";
import { hasReached, itemsOn, type PlanRecord, withItemsOn } from "../record.ts";
import type { PlanView } from "../view.ts";
import { isScaleFixedByPerson } from "./scaled-objects.ts";
import { type SiteWorkload, workloadsAt } from "./workloads.ts";

type StoppedProducer = PlanRecord["stopped"][number]["items"][number];

/** The producers at a site that have not been seen restarted since the last Promote, and so may use the old alias. */
export function producersToRestart({ plan, record }: PlanView, side: Side): SiteWorkload[] {
  if (!record.restart.includes(side.name)) return [];
  return workloadsAt(plan.spec.producers, side).filter(({ object }) => {
    if (object === undefined) return true;
    // A restart is a change to the pod template, so a workload without one cannot be restarted.
    const template = object?.spec?.template;
    return template && template.metadata?.annotations?.[EPOCH_ANNOTATION] !== String(record.promoted);
  });
}

/** Whether a move is between its fence and the switch of the alias, when a producer that started would write to the old side. */
function isWritePause({ move }: PlanRecord): boolean {
  return hasReached(move, "Fence") && !hasReached(move, "Redirect");
}

/** The producers at a site that a planned move would stop. */
export function stoppableProducers({ plan: { spec } }: PlanView, side: Side): SiteWorkload[] {
  if (spec.fence !== "workloads") return [];
  // A producer that also consumes is stopped as a consumer, and must not come back on the standby.
  const consumers = workloadsAt(spec.consumers, side).map(({ workload }) => objectKey(workload));
  return workloadsAt(spec.producers, side).filter(({ workload }) => !consumers.includes(objectKey(workload)));
}

/** The producers at a site that must be at zero now. */
export function fencedProducers(view: PlanView, side: Side): SiteWorkload[] {
  return view.record.move?.kind === "planned" && isWritePause(view.record) ? stoppableProducers(view, side) : [];
}

/** Whether the plan is waiting, or about to wait, for pods to exit. Under `fence: workloads` a pod can write until it has. */
export function awaitsPods({ plan, record: { move } }: PlanView): boolean {
  return plan.spec.fence === "workloads" && move?.kind === "planned" && !hasReached(move, "Redirect");
}

/** The workloads that may still write: the fenced producers and the old side's consumers, each until their last pod has exited. */
export function writersToStop(view: PlanView, side: Side): SiteWorkload[] {
  const hasPods = ({ workload, object }: SiteWorkload): boolean =>
    Boolean(object?.status?.replicas || object?.status?.terminatingReplicas) ||
    side.site.value?.terminating?.has(objectKey(workload)) === true;
  const isScaledDown = ({ object }: SiteWorkload): boolean => object === null || object?.spec?.replicas === 0;
  const isOldSide = awaitsPods(view) && isWritePause(view.record) && side.name === view.record.move?.from;
  const consumers = isOldSide ? workloadsAt(view.plan.spec.consumers, side) : [];
  return [
    ...fencedProducers(view, side).filter((it) => !isScaledDown(it) || hasPods(it)),
    ...consumers.filter((it) => isScaledDown(it) && hasPods(it)),
  ];
}

/** What the sites have said of the pods that are waited for, to follow a step's description. */
export function podsAwaited(view: PlanView): string {
  const [what] = view.pair.flatMap((side) =>
    writersToStop(view, side).flatMap(({ workload }) => side.site.value?.terminating?.get(objectKey(workload)) ?? []),
  );
  return what ? ` (${what})` : "";
}

/** The stopped producers to start again. They come from the record alone, so that no edit of the spec leaves one at zero. */
export function producersToRestore({ record }: PlanView, side: Side): SiteWorkload<StoppedProducer>[] {
  if (isWritePause(record)) return [];
  return workloadsAt(itemsOn(record.stopped, side.name), side).filter(
    ({ workload, object }) => object !== null && !object?.spec?.replicas && !isScaleFixedByPerson(workload, side),
  );
}

function stoppedAt(view: PlanView, side: Side): StoppedProducer[] {
  if (!isWritePause(view.record)) return producersToRestore(view, side).map(({ workload }) => workload);
  const saved = itemsOn(view.record.stopped, side.name);
  const unsaved = writersToStop(view, side).flatMap(({ workload: { cluster: _, ...ref }, object }) => {
    const replicas = object?.spec?.replicas;
    return replicas && !saved.some((it) => objectKey(it) === objectKey(ref)) ? [{ ...ref, replicas }] : [];
  });
  return [...saved, ...unsaved];
}

/** What the plan record should say of the producers: those that are stopped or about to be, and the restarts still pending. */
export function rememberProducers(view: PlanView): Pick<PlanRecord, "stopped" | "restart"> {
  const { pair, record } = view;
  return {
    stopped: pair.reduce((all, side) => withItemsOn(all, side.name, stoppedAt(view, side)), record.stopped),
    restart: pair.filter((side) => producersToRestart(view, side).length > 0).map(({ name }) => name),
  };
}
