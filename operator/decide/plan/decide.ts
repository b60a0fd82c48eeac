import { sameJson } from "../../../common/json.ts";
import { counted } from "../../../common/text.ts";
import type { Plan, PlanStatus } from "../../../crds/schema/plan.ts";
import { type Outcome, suspended, waiting } from "../model/conditions.ts";
import type { Action, Decision, ReadRequest } from "../model/decision.ts";
import type { Journalled } from "../model/journals.ts";
import { hasLookedFor } from "../model/observed-topics.ts";
import { isWatching, ownershipOf, underOwnership } from "../model/ownership.ts";
import { takenRightsEvents } from "../model/rights/events.ts";
import { aliasObjects } from "./alias/alias.ts";
import { dnsObjects } from "./alias/dns.ts";
import { dnsLookups } from "./alias/dns-answers.ts";
import { aliasHostNames } from "./alias/reach.ts";
import { enforce, whileJournalling } from "./enforce/enforce.ts";
import { type Bookkeeping, bookkeeping, sparingUnsaved } from "./enforce/entry-size.ts";
import { preview } from "./enforce/preview.ts";
import { isRestoring, readersAwaited } from "./fence/fence.ts";
import { lateGroupEvents } from "./groups/late-groups.ts";
import { membersOf } from "./members.ts";
import { requestTime, transition } from "./move/transitions.ts";
import { firstApplyObjection } from "./preflight/first-apply.ts";
import {
  asksForNewEpoch,
  firstRecord,
  hasReached,
  isResuming,
  type PlanRecord,
  planJournal,
  stepOf,
} from "./record.ts";
import { notFailoverReady, type ShownStatus, showStatus, waysOut } from "./status.ts";
import { hasNoStrimzi } from "./strimzi/findings.ts";
import { movingUsers, pausedLogins } from "./strimzi/logins.ts";
import { pausesAtDeletion } from "./strimzi/pauses.ts";
import { inherit, predecessorOf } from "./succession/inherit.ts";
import { supersession } from "./succession/superseded.ts";
import { currentFacts, type PlanInput, type PlanView, standbySide } from "./view.ts";
import { awaitsPods } from "./workloads/producers.ts";
import { listedWorkloads } from "./workloads/workloads.ts";

/** How long a deleted plan tries to lift its pauses. */
const RESUME_WITHIN_MS = 5000;

/**
 * Decides a FailoverPlan. Each decision does one of two things. If the plan record should change, because a move's step
 * is done (`move/`) or something must be remembered (`enforce/remember.ts`), the decision journals the new record.
 * Otherwise it makes both sides what the record says (`enforce/enforce.ts`). An install that is not in charge decides
 * in the same way, and drops the actions.
 */
export function decidePlan(input: PlanInput): Decision<PlanStatus> {
  const decided = decideAsOwner(input);
  if (!input.pair) return decided;
  const ownership = ownershipOf(input.pair, input.plan.metadata.namespace, input.install);
  const decision = underOwnership(ownership, decided);
  if (ownership.state === "ours") {
    const revoked = takenRightsEvents(input.pair, decision.actions, "as only the serving side is open to applications");
    return { ...decision, events: [...(decision.events ?? []), ...revoked] };
  }
  const conditions = decision.outcome === decided.outcome ? decision.conditions : [notFailoverReady(decision.outcome)];
  if (!isWatching(ownership)) return { ...decision, conditions };
  // The preflight checks need the logins of the install in charge, and only its changes can be undone.
  return { ...decision, conditions, status: { ...decision.status, checks: undefined, enforced: undefined } };
}

function decideAsOwner(input: PlanInput): Decision<PlanStatus> {
  const { plan, pair } = input;
  if (input.deletingForMs !== undefined) return decideDeletion(input, input.deletingForMs);
  const members = membersOf(plan, pair, input.links);
  if (!pair) return idle(input, members.absent[0]?.problem ?? waiting("LinkMissing", "The plan has no link."));

  const journal = planJournal(pair, plan);
  const view: PlanView = {
    ...input,
    ...members,
    pair,
    record: journal.record ?? firstRecord(plan),
    current: journal.current,
    waivers: plan.spec.waive ?? [],
  };
  const decision = journal.record ? decideJournalled(view, journal) : decideFirstApply(view, journal);
  return { ...decision, readRequest: readRequestOf(view) };
}

/** A deleted plan leaves both sides as they are, except that no KafkaUser stays paused on a side that is open. */
function decideDeletion(input: PlanInput, deletingForMs: number): Decision<PlanStatus> {
  const { plan, pair } = input;
  const decision = idle(input, waiting("Deleting", "Nothing is moved."));
  const { actions, left } = pair ? pausesAtDeletion(plan, pair) : { actions: [], left: undefined };
  if (pair && actions.length > 0 && deletingForMs < RESUME_WITHIN_MS)
    return { ...decision, actions, readRequest: { clusters: pair.map(({ name }) => name) } };
  return { ...decision, deletionMessage: [deletionMessage(plan), left ?? []].flat().join(" ") };
}

/** A decision that changes nothing, and keeps what the last status said of the plan's state. */
function idle(input: Pick<PlanInput, "plan" | "now">, outcome: Outcome): Decision<PlanStatus> {
  const { plan } = input;
  const { active, epoch, clusters, links, move, owed, history, enforced } = plan.status ?? {};
  const isAsked = epoch !== undefined && asksForNewEpoch(plan, epoch);
  const request = isAsked ? { epoch: plan.spec.epoch, time: requestTime(input) } : undefined;
  return {
    outcome,
    conditions: [notFailoverReady(outcome)],
    status: { active, epoch, clusters, links, move, owed, history, request, enforced },
    readRequest: { clusters: [] },
    actions: [],
  };
}

/** A plan that neither journal has a record of. */
function decideFirstApply(view: PlanView, journal: Journalled<PlanRecord>): Decision<PlanStatus> {
  const objection = journal.problem ?? firstApplyObjection(view);
  if (objection) return idle(view, objection);
  if (view.plan.spec.dryRun) return dryRun(view, preview(view));
  const actions = journal.propose(inherit(view, predecessorOf(view)));
  return { ...idle(view, waiting("Journalling", "Journalling the plan.")), actions };
}

function decideJournalled(view: PlanView, journal: Journalled<PlanRecord>): Decision<PlanStatus> {
  const { plan, record } = view;
  const { objection, caughtUp } = supersession(view);
  if (objection) return idle(view, objection);
  // The only journal that can be read has missed a move that status has shown, so its record is not the present.
  const shownEpoch = plan.status?.epoch;
  if (journal.problem && shownEpoch !== undefined && shownEpoch > record.epoch)
    return idle(view, withWaysOut(view, journal.problem));
  if (caughtUp) {
    const catchingUp = waiting("Journalling", `Catching up with epoch ${caughtUp.epoch}.`);
    const actions = journal.agreed ? journal.propose(caughtUp) : journal.repairs;
    const outcome = journal.problem ? withWaysOut(view, journal.problem) : catchingUp;
    return { ...idle(view, outcome), actions: plan.spec.dryRun ? [] : actions };
  }

  const kept = journal.agreed ? bookkeeping(view) : undefined;
  const shown = withOverflow(showStatus(asLastObserved(view), journal.problem), record, kept?.problem);
  const actions = kept ? actionsOf(view, journal, kept) : journal.repairs;
  const decision = { ...shown, readRequest: { clusters: [] }, actions };
  if (!plan.spec.dryRun) return { ...decision, events: lateGroupEvents(view) };

  const wouldChange = preview(view);
  const status = { ...shown.status, wouldChange };
  // Stopping half-way would leave both sides fenced, so a move, or its undoing, goes on in spite of `dryRun`.
  if (record.move || isRestoring(view)) return { ...decision, status };
  return { ...dryRun(view, wouldChange), status, conditions: shown.conditions };
}

function dryRun(view: PlanView, wouldChange: string[]): Decision<PlanStatus> {
  const decision = idle(view, suspended("DryRun", `${counted(wouldChange.length, "change")} in status.wouldChange.`));
  return { ...decision, status: { ...decision.status, wouldChange } };
}

/** The view that status is made from. While a write is being read back, the last observation is still the best account. */
function asLastObserved(view: PlanView): PlanView {
  const readable = new Set(view.pair.filter(({ facts }) => facts).map(({ name }) => name));
  return readable.size === view.current.size ? view : { ...view, current: readable };
}

/** Intent first: a change to the record is journalled, and read back, before anything is done about it. */
function actionsOf(view: PlanView, journal: Journalled<PlanRecord>, kept: Bookkeeping): Action[] {
  // Until a side's topics have been read, the plan cannot tell which of them are standby-local.
  const patterns = view.links.flatMap(({ link }) => link.spec.topics);
  const observations = view.pair.flatMap((side) => currentFacts(view, side) ?? []);
  if (!observations.every((facts) => hasLookedFor(facts, patterns))) return [];

  const due = transition(view);
  const beginsFence = isChecking(view.record) && due?.move?.kind === "planned" && hasReached(due.move, "Fence");
  // A planned move does not begin while there are grants that the record has no room for, and so could not fence.
  // Nor while the record's copy of the serving side's grants is stale, since nothing leaves that copy during a move.
  const isBlocked =
    beginsFence && (kept.problem !== undefined || !sameJson(kept.record.mirroredGrants, view.record.mirroredGrants));
  // Bookkeeping waits for an observation made after a transition, so the two never share a write.
  const next = due && !isBlocked ? due : kept.record;
  if (!sameJson(next, view.record)) return [...whileJournalling(view, next), ...journal.propose(next)];
  return [...journal.repairs, ...sparingUnsaved(kept, enforce(view))];
}

function withWaysOut(view: PlanView, problem: Outcome): Outcome {
  return { ...problem, message: problem.message + waysOut(view) };
}

function isChecking({ move }: PlanRecord): boolean {
  return move?.kind === "planned" && !hasReached(move, "Fence");
}

/** The status of a plan whose record would outgrow a journal entry, if `problem` says that it would. */
function withOverflow(shown: ShownStatus, record: PlanRecord, problem: Outcome | undefined): ShownStatus {
  if (!problem) return shown;
  const conditions = shown.conditions.map((it) => (it.type === "FailoverReady" ? notFailoverReady(problem) : it));
  return { ...shown, conditions, outcome: isChecking(record) ? problem : shown.outcome };
}

function readRequestOf(view: PlanView): ReadRequest {
  const { plan, record } = view;
  const workloads = [...listedWorkloads(plan), ...record.stopped.flatMap(({ items }) => items)];
  const clusters = view.pair.map(({ name }) => name);
  // Logins are tried only on the standby: a wrong password on the serving side could get the application locked out.
  const on = standbySide(view).name;
  // Promote makes the old side the standby, and a first trial there would hold up the observations that end the pause.
  const clients = isResuming(record) ? [] : view.clients.flatMap(({ login }) => login.value ?? []);
  return {
    clusters,
    logins: [...clients, ...pausedLogins(view)].map((login) => ({ on, login })),
    kafkaUsers: hasNoStrimzi(view) ? undefined : movingUsers(view),
    readers: readersAwaited(view),
    groups: true,
    objects: [
      ...workloads.map(({ apiVersion, kind, name }) => ({ apiVersion, kind, name })),
      ...aliasObjects(plan, clusters),
      ...dnsObjects(view),
    ],
    autoscalers: true,
    awaitsPods: awaitsPods(view),
    presumedLost: plan.spec.presumeLost,
    hostNames: aliasHostNames(view),
    lookups: dnsLookups(view),
    urgent: hasReached(record.move, "Fence") && !hasReached(record.move, "Protect"),
  };
}

function deletionMessage({ status }: Plan): string {
  if (!status?.active) return "It had changed nothing.";
  const { active, epoch, move, conditions } = status;
  if (conditions?.some(({ reason }) => reason === "Released"))
    return `It was released. Left as they are: ${active} serving, the workloads' scales and pauses, and the alias.`;
  const unfinished = move ? ` The move from ${move.from} to ${move.to} stops where it is, in ${stepOf(move)}.` : "";
  return `Left as they are: ${active} serving, the standby's suspended rights, the workloads' scales, the clients and the alias.${unfinished} Apply the plan again with epoch ${epoch} to carry on.`;
}
