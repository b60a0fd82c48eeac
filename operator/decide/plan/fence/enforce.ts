import { unique } from "../../../../common/collections.ts";
import type { Workload } from "../../../../crds/schema/plan.ts";
import type { Action } from "../../model/decision.ts";
import { isOnTopics, readingKept } from "../../model/grants.ts";
import type { Side } from "../../model/side.ts";
import { objectKey } from "../../model/site-objects.ts";
import { clientsToSetUp } from "../acls/clients.ts";
import { rememberRights, rightsToGive } from "../acls/mirror.ts";
import { takeRevoked } from "../acls/revoked.ts";
import { selectionsToSave } from "../acls/scope.ts";
import { substituteActions } from "../acls/substitutes.ts";
import { aliasAt, isAliasCurrent } from "../alias/alias.ts";
import { positionActions } from "../move/positions.ts";
import { sealAbsentLinks, tellAbsentLinks } from "../move/seal.ts";
import { isScaledByUnderstudy } from "../preflight/conflicts.ts";
import { hasReached, isFenced, itemsOn, type PlanRecord, stepOf, withItemsOn } from "../record.ts";
import {
  drainableTopics,
  joinedLinks,
  joinedTopics,
  type Placed,
  type PlanView,
  planTopics,
  rightsToTake,
  servingSide,
  sharedConsumer,
  workloadsAt,
} from "../view.ts";
import { pausesFor, unpauses } from "../workloads/autoscalers.ts";
import { producersHeld, producersToRestart, producersToRestore, rememberProducers } from "../workloads/producers.ts";
import { isPaused, isPinned } from "../workloads/scaled-objects.ts";
import { consumersAreLeaving } from "./fence.ts";
import { isReleased, removeClients } from "./release.ts";

/** Whether the application is still to be given rights or pods, after a Promote or an undo. A lost site can wait. */
export function isRestoring(view: PlanView): boolean {
  const serving = servingSide(view);
  const producers = view.pair
    .filter((side) => side === serving || side.site.value)
    .flatMap((side) => producersToRestore(view, side));
  return [rightsToGive(view, serving), consumersToScaleUp(view), producers, unpauses(view, serving)].some(
    (left) => left.length > 0,
  );
}

function membership(view: PlanView): Pick<PlanRecord, "links" | "topics" | "selections"> {
  const { plan, record } = view;
  const joined = joinedLinks(view).map(({ seen }) => seen.link.metadata.name);
  const growing = { topics: planTopics(view), selections: selectionsToSave(view, record.selections) };
  if (record.move || isRestoring(view)) return { links: unique([...record.links, ...joined]), ...growing };
  const links = unique([...record.links, ...joined]).filter((name) => plan.spec.links.includes(name));
  if (!links.every((name) => joined.includes(name))) return { links, ...growing };
  return { links, topics: unique(joinedTopics(view)), selections: selectionsToSave(view) };
}

export function consumersToScaleUp(view: PlanView): Placed<Workload>[] {
  const side = servingSide(view);
  return workloadsAt(view.plan.spec.consumers, side)
    .filter(({ workload }) => view.record.scaleUp[objectKey(workload)] && !isPinned(workload, side))
    .filter(({ object }) => object !== null && !object?.spec?.replicas);
}

/** The record with what must be written down before acting, and without what has been seen done. */
export function remember(view: PlanView): PlanRecord {
  const { current } = view;
  const members = { ...view.record, ...membership(view), released: isReleased(view) };
  const record = { ...members, ...rememberRights({ ...view, record: members }), ...rememberProducers(view) };
  for (const side of view.pair) {
    const { name, facts } = side;
    if (!facts || !current.has(name)) continue;
    const created = unique([...itemsOn(record.created, name), ...clientsToSetUp(view, side).map(({ user }) => user)]);
    record.created = withItemsOn(record.created, name, created);
    if (name !== record.serving || isFenced(record, name) || consumersToScaleUp(view).length > 0) continue;
    Object.assign(record, scalesOn(view, side));
  }
  return record;
}

/**
 * Of the serving side. A zero that Understudy set is not the consumer's scale, and is still to be undone: it may have
 * landed after its fence was called off, or have been set by a move that this journal missed.
 */
function scalesOn({ plan, record }: PlanView, side: Side): Pick<PlanRecord, "scales" | "scaleUp"> {
  const [scales, scaleUp]: [PlanRecord["scales"], PlanRecord["scaleUp"]] = [{}, {}];
  for (const { workload, object } of workloadsAt(plan.spec.consumers, side)) {
    const key = objectKey(workload);
    const stopped = object?.spec?.replicas === 0 && isScaledByUnderstudy(object) && !isPinned(workload, side);
    const replicas = (stopped ? undefined : object?.spec?.replicas) ?? record.scales[key];
    if (replicas !== undefined) scales[key] = replicas;
    if (stopped && replicas) scaleUp[key] = replicas;
  }
  return { scales, scaleUp };
}

/** Makes both sides what the record says. The same rules hold the standby, fence, promote, redirect and undo. */
export function enforce(view: PlanView): Action[] {
  const { move } = view.record;
  // A fence that an older epoch still owes must not land on the side that is about to take over.
  const takingOver = move?.kind === "forced" && !hasReached(move, "Promote") ? move.to : undefined;
  const atSides = view.pair
    .filter(({ name }) => name !== takingOver)
    .flatMap((side) => [...(view.current.has(side.name) ? atBroker(view, side) : []), ...atSite(view, side)]);
  return [
    ...sealAbsentLinks(view),
    ...tellAbsentLinks(view),
    ...atSides,
    ...positionActions(view),
    ...removeClients(view),
  ];
}

function atBroker(view: PlanView, side: Side): Action[] {
  const on = side.name;
  const held = isFenced(view.record, on);
  const spared = on === view.record.serving && consumersAreLeaving(view);
  const grants = held ? (spared ? [] : rightsToTake(view, side)) : rightsToGive(view, side);
  const drainable = held ? grants.filter((grant) => isOnTopics(drainableTopics(view), grant)) : [];
  return [
    ...readingKept(side, drainable),
    ...takeRevoked(view, side),
    ...substituteActions(view, side, held ? grants : []),
    ...(grants.length > 0 ? [{ do: held ? "revoke" : "grant", on, grants } as const] : []),
    ...clientsToSetUp(view, side).flatMap(({ login }): Action[] =>
      login.value ? [{ do: "putUser", on, login: login.value }] : [],
    ),
  ];
}

function existing<T extends Workload>(placed: Placed<T>[]): T[] {
  return placed.filter(({ object }) => object).map(({ workload }) => workload);
}

function atSite(view: PlanView, side: Side): Action[] {
  const { move } = view.record;
  if (move && stepOf(move) === "Promote") return stopAt(view, side);
  // Pods read the alias as they start, so it changes first.
  return [...stopAt(view, side), ...(isAliasCurrent(view, side) ? startAt(view, side) : aliasAt(view, side).actions)];
}

function stopAt(view: PlanView, side: Side): Action[] {
  const { consumers } = view.plan.spec;
  const on = side.name;
  const serving = servingSide(view);
  // Whether a workload is both sides' shows only once the serving site has been read.
  const compared = on === serving.name || workloadsAt(consumers, serving).every(({ object }) => object !== undefined);
  const held = [
    ...(isFenced(view.record, on) && compared && !sharedConsumer(view) ? workloadsAt(consumers, side) : []),
    ...(consumersAreLeaving(view) ? [] : producersHeld(view, side)),
  ];
  return held.flatMap(({ workload, object }): Action[] => {
    const pauses = object === undefined ? [] : pausesFor(view, side, [workload]);
    return pauses.length > 0 || !object?.spec?.replicas ? pauses : [{ do: "scale", on, workload, replicas: 0 }];
  });
}

function startAt(view: PlanView, side: Side): Action[] {
  const { record } = view;
  const on = side.name;
  const consumers = on === record.serving && !isFenced(record, on) ? existing(consumersToScaleUp(view)) : [];
  const producers = existing(producersToRestore(view, side));
  // KEDA would put one that is still paused back to zero.
  const scale = (workload: Workload, replicas: number): Action[] =>
    isPaused(workload, side) ? [] : [{ do: "scale", on, workload, replicas }];
  return [
    ...unpauses(view, side, [...consumers, ...producers]),
    ...consumers.flatMap((workload) => scale(workload, record.scaleUp[objectKey(workload)] ?? 1)),
    ...existing(producersToRestart(view, side)).map(
      (workload): Action => ({ do: "restart", on, workload, epoch: record.promoted }),
    ),
    ...producers.flatMap((workload) => scale(workload, workload.replicas)),
  ];
}
