import type { Workload } from "../../../../crds/schema/plan.ts";
import type { Action } from "../../model/decision.ts";
import { isOnTopics, readingKept } from "../../model/rights/grants.ts";
import { enteredAmong, granting, revoking } from "../../model/rights/ledger.ts";
import type { Side } from "../../model/side.ts";
import { clientsToSetUp } from "../acls/clients.ts";
import { grantsToSuspend } from "../acls/fence-grants.ts";
import { repeatRevocations } from "../acls/revoked.ts";
import { substituteActions } from "../acls/substitutes.ts";
import { grantsToRestore } from "../acls/suspended.ts";
import { aliasAt, isAliasCurrent } from "../alias/alias.ts";
import { dnsActions } from "../alias/dns.ts";
import { consumersAreLeaving } from "../fence/fence.ts";
import { removeClients } from "../fence/release.ts";
import { finishHandover } from "../groups/handover.ts";
import { prepareStandby } from "../groups/standby.ts";
import { sealAbsentLinks, tellAbsentLinks } from "../move/seal.ts";
import { hasReached, isResuming, itemsOn, mustBeFenced, type PlanRecord, stepOf } from "../record.ts";
import { drainableTopics } from "../scope.ts";
import { setFrozenPasswords } from "../strimzi/logins.ts";
import { pauseKafkaUsers, pausesComeFirst } from "../strimzi/pauses.ts";
import { type PlanView, servingSide } from "../view.ts";
import { pausesFor, unpauses } from "../workloads/autoscalers.ts";
import { consumersToScaleUp, sharedConsumer } from "../workloads/consumers.ts";
import { fencedProducers, producersToRestart, producersToRestore } from "../workloads/producers.ts";
import { isPaused } from "../workloads/scaled-objects.ts";
import { type SiteWorkload, workloadsAt } from "../workloads/workloads.ts";

/**
 * The actions that make both sides what the plan record says. `decidePlan` asks for them only once the record needs no
 * further change and has been read back, so whatever an action revokes or stops has already been written down.
 *
 * No step of a move has actions of its own. The rules go by which side serves and which must be fenced, so the same
 * rules fence the standby, fence the old side, promote, redirect, and undo a move. The move's step only defers some
 * actions, to keep them in a safe order. Every action can be repeated, and is asked for until it is observed to be done.
 */
export function enforce(view: PlanView): Action[] {
  const { move, released } = view.record;
  // A fence that is still pending from an older epoch must not land on the side that is about to take over.
  const takingOver = move?.kind === "forced" && !hasReached(move, "Promote") ? move.to : undefined;
  const atSides = view.pair
    .filter(({ name }) => name !== takingOver)
    .flatMap((side) => [...pauseKafkaUsers(view, side), ...atBroker(view, side), ...atSite(view, side)]);
  const positions = released ? [] : [...prepareStandby(view), ...finishHandover(view)];
  // A link whose resource is missing or unusable cannot do its part in a move, so the plan does that part for it.
  const forAbsentLinks = [...sealAbsentLinks(view), ...tellAbsentLinks(view)];
  return [...forAbsentLinks, ...atSides, ...positions, ...removeClients(view), ...setFrozenPasswords(view)];
}

/**
 * The actions that end the write pause, as far as they need not wait for `next` to be journalled. The write of Promote
 * has listed them already: the new side's grants and the alias, and from Redirect on the producers' restarts.
 */
export function whileJournalling(view: PlanView, next: PlanRecord): Action[] {
  if (!isResuming(view.record) || !isResuming(next)) return [];
  if (hasReached(next.move, "Redirect"))
    return view.pair.flatMap((side) => (isAliasCurrent(view, side) ? restartAt(view, side) : []));
  const side = servingSide(view);
  // Missing users and positions go with the grants, before any workload starts, and only `enforce` has those.
  if (clientsToSetUp(view, side).length > 0 || finishHandover(view).length > 0) return [];
  const stillWanted = view.current.has(side.name) ? grantsToRestore({ ...view, record: next }, side) : [];
  const restoring = enteredAmong(itemsOn(view.record.suspendedGrants, side.name), stillWanted);
  return [...granting(side.name, restoring), ...view.pair.flatMap((it) => aliasAt(view, it).actions)];
}

/** The changes to one side's grants and users: a fence if the side must be fenced, and else the lifting of one. */
function atBroker(view: PlanView, side: Side): Action[] {
  const on = side.name;
  // Facts from before the plan record was written on this side could call for undoing what that record asks.
  if (!view.current.has(on)) return [];
  const isFenced = mustBeFenced(view.record, on);
  // A planned move lets the old side's consumers commit and leave before it revokes their grants.
  const isDeferred = on === view.record.serving && (consumersAreLeaving(view) || pausesComeFirst(view, side));
  const suspending = isFenced && !isDeferred ? grantsToSuspend(view, side) : [];
  const restoring = isFenced ? [] : grantsToRestore(view, side);
  const onDrainableTopics = suspending.filter((grant) => isOnTopics(drainableTopics(view), grant));
  const logins = clientsToSetUp(view, side).flatMap(({ login }) => login.value ?? []);
  return [
    // Where one grant allows both reading and writing, consumers get a grant to read what they may still finish.
    ...readingKept(side, onDrainableTopics),
    ...repeatRevocations(view, side),
    // A prefix is revoked whole, so its users first get grants on those of its topics that are not the plan's.
    ...substituteActions(view, side, suspending),
    ...revoking(on, suspending),
    ...granting(on, restoring),
    ...logins.map((login): Action => ({ do: "putUser", on, login })),
  ];
}

/** The changes to the workloads and the alias at one side's site. */
function atSite(view: PlanView, side: Side): Action[] {
  const { move } = view.record;
  const stops = stopAt(view, side);
  // During Promote the new side may lack the application's grants, and a pod that is refused as it starts may crash
  // and back off. So workloads wait. The alias need not, since the side that it still names is fenced or lost.
  if (move && stepOf(move) === "Promote") return [...stops, ...aliasAt(view, side).actions];
  // Pods read the alias as they start, so the alias is switched before any workload is started.
  const starts = isAliasCurrent(view, side) ? startAt(view, side) : aliasAt(view, side).actions;
  return [...stops, ...starts, ...dnsActions(view, side)];
}

function stopAt(view: PlanView, side: Side): Action[] {
  const { consumers } = view.plan.spec;
  const on = side.name;
  const serving = servingSide(view);
  // If both Clusters name one site, the standby's consumer may be the very object that serves production. That shows
  // only once the serving site has been read, so the standby's consumers are not stopped before then.
  const isServingSiteRead = workloadsAt(consumers, serving).every(({ object }) => object !== undefined);
  const isSafeToStop = (on === serving.name || isServingSiteRead) && !sharedConsumer(view);
  const stopsConsumers = mustBeFenced(view.record, on) && isSafeToStop;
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

/** The producers come first, because writes are paused until they have started. */
function startAt(view: PlanView, side: Side): Action[] {
  const { record } = view;
  const on = side.name;
  const isOpen = on === record.serving && !mustBeFenced(record, on);
  const consumers = isOpen ? consumersToScaleUp(view).filter(exists) : [];
  const producers = producersToRestore(view, side).filter(exists);
  const starting = [...consumers, ...producers].map(({ workload }) => workload);
  // KEDA would put a workload whose ScaledObject is still paused back to zero.
  const scale = (workload: Workload, replicas: number): Action[] =>
    isPaused(workload, side) ? [] : [{ do: "scale", on, workload, replicas }];
  return [
    ...restartAt(view, side),
    ...unpauses(view, side, starting),
    ...producers.flatMap(({ workload }) => scale(workload, workload.replicas)),
    ...consumers.flatMap(({ workload, replicas }) => scale(workload, replicas)),
  ];
}

function restartAt(view: PlanView, side: Side): Action[] {
  return producersToRestart(view, side)
    .filter(exists)
    .map(({ workload }) => ({ do: "restart", on: side.name, workload, epoch: view.record.promoted }));
}

function exists({ object }: SiteWorkload): boolean {
  return Boolean(object);
}
