import type { Workload } from "../../../../crds/schema/plan.ts";
import type { Action } from "../../model/decision.ts";
import { isOnTopics, readingKept } from "../../model/rights/grants.ts";
import { granting, revoking } from "../../model/rights/ledger.ts";
import type { Side } from "../../model/side.ts";
import { clientsToSetUp } from "../acls/clients.ts";
import { grantsToSuspend } from "../acls/fence-grants.ts";
import { repeatRevocations } from "../acls/revoked.ts";
import { substituteActions } from "../acls/substitutes.ts";
import { grantsToRestore } from "../acls/suspended.ts";
import { aliasAt, isAliasCurrent } from "../alias/alias.ts";
import { consumersAreLeaving } from "../fence/fence.ts";
import { removeClients } from "../fence/release.ts";
import { finishHandover } from "../groups/handover.ts";
import { prepareStandby } from "../groups/standby.ts";
import { sealAbsentLinks, tellAbsentLinks } from "../move/seal.ts";
import { hasReached, mustBeFenced, stepOf } from "../record.ts";
import { drainableTopics } from "../scope.ts";
import { type PlanView, servingSide } from "../view.ts";
import { pausesFor, unpauses } from "../workloads/autoscalers.ts";
import { consumersToScaleUp, sharedConsumer } from "../workloads/consumers.ts";
import { fencedProducers, producersToRestart, producersToRestore } from "../workloads/producers.ts";
import { isPaused } from "../workloads/scaled-objects.ts";
import { type SiteWorkload, workloadsAt } from "../workloads/workloads.ts";

/**
 * The actions that make both sides what the plan record says. These rules know only which side serves and which must be
 * fenced, so the same rules fence the standby, fence the old side, promote, redirect, and undo a move. Every action can
 * be repeated, and is asked for until an observation shows it done.
 */
export function enforce(view: PlanView): Action[] {
  const { move, released } = view.record;
  // A fence that is still pending from an older epoch must not land on the side that is about to take over.
  const takingOver = move?.kind === "forced" && !hasReached(move, "Promote") ? move.to : undefined;
  const atSides = view.pair
    .filter(({ name }) => name !== takingOver)
    .flatMap((side) => [...atBroker(view, side), ...atSite(view, side)]);
  const positions = released ? [] : [...prepareStandby(view), ...finishHandover(view)];
  return [...sealAbsentLinks(view), ...tellAbsentLinks(view), ...atSides, ...positions, ...removeClients(view)];
}

function atBroker(view: PlanView, side: Side): Action[] {
  const on = side.name;
  if (!view.current.has(on)) return [];
  const isFenced = mustBeFenced(view.record, on);
  const isSpared = on === view.record.serving && consumersAreLeaving(view);
  const suspending = isFenced && !isSpared ? grantsToSuspend(view, side) : [];
  const restoring = isFenced ? [] : grantsToRestore(view, side);
  const onDrainableTopics = suspending.filter((grant) => isOnTopics(drainableTopics(view), grant));
  const logins = clientsToSetUp(view, side).flatMap(({ login }) => login.value ?? []);
  return [
    ...readingKept(side, onDrainableTopics),
    ...repeatRevocations(view, side),
    ...substituteActions(view, side, suspending),
    ...revoking(on, suspending),
    ...granting(on, restoring),
    ...logins.map((login): Action => ({ do: "putUser", on, login })),
  ];
}

function atSite(view: PlanView, side: Side): Action[] {
  const { move } = view.record;
  const stops = stopAt(view, side);
  if (move && stepOf(move) === "Promote") return stops;
  // Pods read the alias as they start, so the alias is switched before any workload is started.
  return [...stops, ...(isAliasCurrent(view, side) ? startAt(view, side) : aliasAt(view, side).actions)];
}

function stopAt(view: PlanView, side: Side): Action[] {
  const { consumers } = view.plan.spec;
  const on = side.name;
  const serving = servingSide(view);
  // Whether one workload is both sides' consumer shows only once the serving site has been read.
  const isCompared = on === serving.name || workloadsAt(consumers, serving).every(({ object }) => object !== undefined);
  const stopsConsumers = mustBeFenced(view.record, on) && isCompared && !sharedConsumer(view);
  const stopping = [
    ...(stopsConsumers ? workloadsAt(consumers, side) : []),
    ...(consumersAreLeaving(view) ? [] : fencedProducers(view, side)),
  ];
  return stopping.flatMap(({ workload, object }): Action[] => {
    const pauses = object === undefined ? [] : pausesFor(view, side, [workload]);
    if (pauses.length > 0) return pauses;
    return object?.spec?.replicas ? [{ do: "scale", on, workload, replicas: 0 }] : [];
  });
}

function startAt(view: PlanView, side: Side): Action[] {
  const { record } = view;
  const on = side.name;
  const exists = ({ object }: SiteWorkload): boolean => Boolean(object);
  const isOpen = on === record.serving && !mustBeFenced(record, on);
  const consumers = isOpen ? consumersToScaleUp(view).filter(exists) : [];
  const restarting = producersToRestart(view, side).filter(exists);
  const producers = producersToRestore(view, side).filter(exists);
  const starting = [...consumers, ...producers].map(({ workload }) => workload);
  // KEDA would put a workload whose ScaledObject is still paused back to zero.
  const scale = (workload: Workload, replicas: number): Action[] =>
    isPaused(workload, side) ? [] : [{ do: "scale", on, workload, replicas }];
  return [
    ...unpauses(view, side, starting),
    ...consumers.flatMap(({ workload, replicas }) => scale(workload, replicas)),
    ...restarting.map(({ workload }): Action => ({ do: "restart", on, workload, epoch: record.promoted })),
    ...producers.flatMap(({ workload }) => scale(workload, workload.replicas)),
  ];
}
