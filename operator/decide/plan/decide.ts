import { sameJson } from "../../../common/json.ts";
import { counted } from "../../../common/text.ts";
import type { Plan, PlanStatus } from "../../../crds/schema/plan.ts";
import { hasLookedFor } from "../link/topics/decide.ts";
import { type Outcome, suspended, waiting } from "../model/conditions.ts";
import type { Action, Decision, ReadRequest } from "../model/decision.ts";
import type { Journalled } from "../model/journals.ts";
import { isWatching, ownershipOf, underOwnership } from "../model/ownership.ts";
import { takenRightsEvents } from "../model/rights-events.ts";
import { aliasObjects } from "./alias/alias.ts";
import { aliasHostNames } from "./alias/reach.ts";
import { type Bookkeeping, bookkeeping, sparingUnsaved } from "./entry-size.ts";
import { enforce, isRestoring } from "./fence/enforce.ts";
import { readersAwaited } from "./fence/fence.ts";
import { membersOf } from "./members.ts";
import { lateGroupNotices } from "./move/positions.ts";
import { preview } from "./move/preview.ts";
import { requestTime, transition } from "./move/transitions.ts";
import { firstApplyObjection } from "./preflight/checks.ts";
import { asksForNewEpoch, firstRecord, hasReached, type PlanRecord, planJournal, stepOf } from "./record.ts";
import { notFailoverReady, report, waysOut } from "./report.ts";
import { inherit, predecessorOf } from "./succession/inherit.ts";
import { overtaken } from "./succession/superseded.ts";
import { type PlanInput, type PlanView, standbySide } from "./view.ts";
import { awaitsPods } from "./workloads/producers.ts";
import { listedWorkloads } from "./workloads/workloads.ts";

type Report = ReturnType<typeof report>;

export function decidePlan(seen: PlanInput): Decision<PlanStatus> {
  const decided = decideAsOwner(seen);
  if (!seen.pair) return decided;
  const ownership = ownershipOf(seen.pair, seen.plan.metadata.namespace, seen.install);
  const decision = underOwnership(ownership, decided);
  if (ownership.state === "ours") {
    const taken = takenRightsEvents(seen.pair, decision.actions, "as only the serving side is open to applications");
    return { ...decision, events: [...(decision.events ?? []), ...taken] };
  }
  const findings = decision.outcome === decided.outcome ? decision.findings : [notFailoverReady(decision.outcome)];
  if (!isWatching(ownership)) return { ...decision, findings };
  // The checks need the logins of the install in charge.
  return { ...decision, findings, status: { ...decision.status, checks: undefined } };
}

function decideAsOwner(seen: PlanInput): Decision<PlanStatus> {
  const { plan } = seen;
  const { active, epoch, clusters, links, move, owed, history } = plan.status ?? {};
  const request =
    epoch !== undefined && asksForNewEpoch(plan, epoch)
      ? { epoch: plan.spec.epoch, time: requestTime(seen) }
      : undefined;
  const stopped = (outcome: Outcome, readRequest: ReadRequest = { clusters: [] }): Decision<PlanStatus> => ({
    outcome,
    findings: [notFailoverReady(outcome)],
    status: { active, epoch, clusters, links, move, owed, history, request },
    readRequest,
    actions: [],
  });
  if (seen.deletingForMs !== undefined)
    return { ...stopped(waiting("Deleting", "Nothing is moved.")), deletionMessage: deletionMessage(plan) };
  const { pair } = seen;
  const members = membersOf(plan, pair, seen.links);
  if (!pair) return stopped(members.absent[0]?.problem ?? waiting("LinkMissing", "It has no link."));

  const journal = planJournal(pair, plan);
  const view: PlanView = {
    ...seen,
    ...members,
    pair,
    record: journal.record ?? firstRecord(plan),
    current: journal.current,
  };
  const readRequest = readRequestOf(view);
  const behind = journal.record && overtaken(view);
  const objection = behind ? behind.objection : (journal.problem ?? firstApplyObjection(view));
  if (objection) return stopped(objection, readRequest);
  // The only journal that can be read has missed a move, so it must not be shown as the present.
  if (journal.problem && (epoch ?? 0) > view.record.epoch) {
    return stopped(withWaysOut(view, journal.problem), readRequest);
  }
  if (behind?.record) {
    const catchingUp = waiting("Journalling", `Catching up with epoch ${behind.record.epoch}.`);
    const actions = journal.agreed ? journal.propose(behind.record) : journal.repairs;
    const outcome = journal.problem ? withWaysOut(view, journal.problem) : catchingUp;
    return { ...stopped(outcome, readRequest), actions: plan.spec.dryRun ? [] : actions };
  }

  // While a write is being read back, what was last seen is still the best account for people.
  const readable = new Set(pair.filter(({ facts }) => facts).map(({ name }) => name));
  const shown = readable.size === view.current.size ? view : { ...view, current: readable };
  const kept = journal.agreed && journal.record ? bookkeeping(view) : undefined;
  const reported = journal.record
    ? withOverflow(report(shown, journal.problem), view.record, kept?.problem)
    : stopped(waiting("Journalling", "Journalling the plan."));
  const actions = journal.record ? actionsOf(view, journal, kept) : journal.propose(inherit(view, predecessorOf(view)));
  if (!plan.spec.dryRun) return { ...reported, readRequest, actions, events: lateGroupNotices(view) };

  const wouldChange = preview(view);
  const status = { ...reported.status, wouldChange };
  // Stopping half-way would leave both sides fenced, so a move, or its undoing, goes on.
  if (view.record.move || isRestoring(view)) return { ...reported, status, readRequest, actions };
  const message = `${counted(wouldChange.length, "change")} in status.wouldChange.`;
  const idle = stopped(suspended("DryRun", message), readRequest);
  return { ...idle, status, findings: journal.record ? reported.findings : idle.findings };
}

/** Intent first: a change to the record is journalled, and read back, before anything is done about it. */
function actionsOf(view: PlanView, journal: Journalled<PlanRecord>, kept: Bookkeeping | undefined): Action[] {
  if (!kept) return journal.repairs;
  // Until a side's topics have been read, the plan cannot tell which of them are its own.
  const patterns = view.links.flatMap(({ seen }) => seen.link.spec.topics);
  if (view.pair.some(({ name, facts }) => facts && view.current.has(name) && !hasLookedFor(facts, patterns))) return [];
  // Bookkeeping waits for an observation made after a transition, so the two never share a write.
  const due = transition(view);
  const fences = isChecking(view.record) && due?.move?.kind === "planned" && hasReached(due.move, "Fence");
  const next = (kept.problem && fences ? undefined : due) ?? kept.record;
  if (!sameJson(next, view.record)) return journal.propose(next);
  return [...journal.repairs, ...sparingUnsaved(kept, enforce(view))];
}

function withWaysOut(view: PlanView, problem: Outcome): Outcome {
  return { ...problem, message: problem.message + waysOut(view) };
}

function isChecking({ move }: PlanRecord): boolean {
  return move?.kind === "planned" && !hasReached(move, "Fence");
}

function withOverflow(reported: Report, record: PlanRecord, problem: Outcome | undefined): Report {
  if (!problem) return reported;
  const findings = reported.findings.map((it) => (it.type === "FailoverReady" ? notFailoverReady(problem) : it));
  return { ...reported, findings, outcome: isChecking(record) ? problem : reported.outcome };
}

function readRequestOf(view: PlanView): ReadRequest {
  const { plan, record } = view;
  const workloads = [...listedWorkloads(plan), ...record.stopped.flatMap(({ items }) => items)];
  const clusters = view.pair.map(({ name }) => name);
  // Only on the standby: a wrong password tried on the serving side could get the application locked out.
  const on = standbySide(view).name;
  return {
    clusters,
    logins: view.clients.flatMap(({ login }) => (login.value ? [{ on, login: login.value }] : [])),
    readers: readersAwaited(view),
    groups: true,
    objects: [
      ...workloads.map(({ apiVersion, kind, name }) => ({ apiVersion, kind, name })),
      ...aliasObjects(plan, clusters),
    ],
    autoscalers: true,
    awaitsPods: awaitsPods(view),
    presumedLost: plan.spec.presumeLost,
    hostNames: aliasHostNames(view),
    urgent: hasReached(record.move, "Fence") && !hasReached(record.move, "Protect"),
  };
}

function deletionMessage({ status }: Plan): string {
  if (!status?.active) return "It had changed nothing.";
  const { active, epoch, move, conditions } = status;
  if (conditions?.some(({ reason }) => reason === "Released"))
    return `It was released. Left as they are: ${active} serving, the workloads' scales and pauses, and the alias.`;
  const unfinished = move ? ` The move from ${move.from} to ${move.to} stops where it is, in ${stepOf(move)}.` : "";
  return `Left as they are: ${active} serving, the standby's withheld rights, the workloads' scales, the clients and the alias.${unfinished} Apply the plan again with epoch ${epoch} to carry on.`;
}
