import { unlessEmpty } from "../../../common/collections.ts";
import { required } from "../../../common/required.ts";
import { capitalized, counted } from "../../../common/text.ts";
import { JOURNAL_REASONS, reasonSet } from "../../../crds/reasons.ts";
import type { Move, PlanStatus } from "../../../crds/schema/plan.ts";
import { type DecidedCondition, type Outcome, ready, stalled, waiting } from "../model/conditions.ts";
import { isRestoring } from "./fence/fence.ts";
import { releaseOutcome } from "./fence/release.ts";
import { unknownSide } from "./members.ts";
import { encodePendingStep } from "./move/pending-steps.ts";
import { pendingSteps } from "./move/steps.ts";
import { requestTime, waitingFor } from "./move/transitions.ts";
import { shownCaveats } from "./preflight/caveats.ts";
import { misconfiguration, preflight } from "./preflight/checks.ts";
import { shownRisks, waivedCount } from "./preflight/risks.ts";
import { rivalryOf } from "./preflight/rivals.ts";
import { unfenceableWriters } from "./preflight/writers.ts";
import { asksForNewEpoch, catchUpEdit, hasReached, isStale, type PlanRecord, stepOf } from "./record.ts";
import { type PlanView, servingSide, standbySide } from "./view.ts";
import { conflictsOf, uncontestedCondition } from "./workloads/conflicts.ts";

/** The reasons of a move that was undone. The plan stalls with these, although a new move would work. */
const UNDONE = reasonSet("MoveTimedOut", "MoveUndone");
const MOST_UNFENCEABLE_SHOWN = 20;

/** The part of a decision that people read. */
export interface ShownStatus {
  outcome: Outcome;
  conditions: DecidedCondition[];
  status: PlanStatus;
}

export function notFailoverReady({ reason, message }: Outcome): DecidedCondition {
  return { type: "FailoverReady", holds: false, reason, message };
}

/** The status of a plan that has a record. `blocker` is why its journals cannot be acted on, if they cannot. */
export function showStatus(view: PlanView, blocker: Outcome | undefined): ShownStatus {
  const { plan, record } = view;
  const { move, history } = record;
  const pending = move && hasReached(move, "Protect") ? pendingSteps(view, move).map(encodePendingStep) : [];
  const rivalry = rivalryOf(view);
  const conflicts = conflictsOf(view, rivalry.conflicts);
  const { checks, objection } = preflight(view);
  const release = releaseOutcome(view);
  const outcome = release ?? outcomeOf(view, blocker, pending, objection);
  const outcomeBlocksMoves = release !== undefined || (outcome.state === "stalled" && !UNDONE.has(outcome.reason));
  const obstacle = unfinishedMove(view, pending) ?? (outcomeBlocksMoves ? outcome : objection);
  return {
    outcome,
    conditions: [obstacle ? notFailoverReady(obstacle) : failoverReady(view), uncontestedCondition(view, conflicts)],
    status: {
      active: record.serving,
      epoch: record.epoch,
      clusters: view.pair.map(({ name }) => name),
      links: record.links,
      move,
      owed: unlessEmpty(pending),
      checks,
      risks: shownRisks(view),
      caveats: shownCaveats(view),
      conflicts: unlessEmpty(conflicts),
      enforced: rivalry.enforced,
      unfenceable: unfenceableWriters(view).slice(0, MOST_UNFENCEABLE_SHOWN),
      request: asksForNewEpoch(plan, record.epoch) ? { epoch: plan.spec.epoch, time: requestTime(view) } : undefined,
      history: unlessEmpty(history),
    },
  };
}

function failoverReady(view: PlanView): DecidedCondition {
  const waived = waivedCount(view);
  const waivers = waived > 0 ? `, with ${counted(waived, "risk")} waived` : "";
  const message = `A planned move to ${standbySide(view).name} would work now${waivers}.`;
  return { type: "FailoverReady", holds: true, reason: "ChecksPass", message };
}

/** Why the last move keeps the plan from being ready for another. A serving side that is down is the greater news. */
function unfinishedMove(view: PlanView, pending: string[]): Outcome | undefined {
  const { move } = view.record;
  if (!move) return undefined;
  if (!hasReached(move, "Protect")) return waiting("Moving", `Moving from ${move.from} to ${move.to}.`);
  if (servingSide(view).problem) return undefined;
  return waiting("StepsOwed", `The last move is not finished. ${pending.join("; ")}`);
}

/** How the plan stands as a whole. The cases are in the order in which a person needs to know them. */
function outcomeOf(
  view: PlanView,
  blocker: Outcome | undefined,
  pending: string[],
  objection: Outcome | undefined,
): Outcome {
  const { plan, record } = view;
  const { move, serving, epoch } = record;
  if (blocker && JOURNAL_REASONS.has(blocker.reason)) return blocker;
  const misnamed = unknownSide(view.pair, plan.spec);
  if (misnamed) return misnamed;
  if (isStale(plan, record)) {
    const message = `The journals are at epoch ${epoch} with ${serving} serving, and this manifest says otherwise.`;
    return stalled("StaleManifest", `${message} ${catchUpEdit(plan, record)}`);
  }
  const moving = move && !hasReached(move, "Protect") ? move : undefined;
  const isAsked = asksForNewEpoch(plan, epoch);
  if (blocker && (moving || isAsked)) {
    const progress = moving ? ` The move waits in ${stepOf(moving)}.` : " The move has not begun.";
    return { ...blocker, message: blocker.message + progress + waysOut(view) };
  }
  if (isAsked) return waiting("Journalling", `Taking up epoch ${plan.spec.epoch}.`);
  if (moving) return moveOutcome(view, moving);
  if (servingSide(view).problem) return required(objection, "the preflight's objection to a serving side that is down");
  if (isRestoring(view))
    return waiting("Restoring", `Giving the application back its rights and consumers on ${serving}.`);
  if (record.requested !== serving) return undoneOutcome(record);
  const hindrance = objection ? ` Not ready to fail over: ${objection.message}` : "";
  const note = pending.length > 0 ? ` It is not yet protected. Still pending: ${pending.join("; ")}.` : hindrance;
  return misconfiguration(view) ?? ready("Serving", `${serving} is serving.${note}`);
}

function moveOutcome(view: PlanView, move: Move): Outcome {
  const step = stepOf(move);
  const doing = waitingFor(view, move) ?? "finishing";
  const sentence = doing.endsWith(".") ? doing : `${doing}.`;
  return waiting(step, `${capitalized(move.kind)} move from ${move.from} to ${move.to}, ${step}: ${sentence}`);
}

/** The outcome of a plan whose last epoch asked for a side that does not serve. */
function undoneOutcome({ epoch, requested, serving, history: [last] }: PlanRecord): Outcome {
  const cure = `To try again, set epoch: ${epoch + 1}. To stay, also set active: ${serving}.`;
  if (last?.outcome === "cancelled" && last.epoch === epoch)
    return stalled("MoveUndone", `${requested} lost its data during the move, which was undone. ${cure}`);
  const step = last ? stepOf(last) : "Check";
  return stalled("MoveTimedOut", `The move to ${requested} timed out in ${step} and was undone. ${cure}`);
}

/**
 * The sentence that tells how to go on without the one side that does not answer, or nothing if there is no such side.
 * Nothing is granted while a journal cannot be read, unless a person says that its cluster is lost.
 */
export function waysOut({ plan, pair, record }: PlanView): string {
  const silent = pair.find(({ problem }) => problem);
  const survivor = pair.find(({ problem }) => !problem);
  if (!silent || !survivor) return "";
  const epoch = Math.max(record.epoch, plan.spec.epoch, plan.status?.epoch ?? record.epoch) + 1;
  // A stale manifest's presumeLost is ignored, so such a manifest needs a new epoch even if it names the survivor.
  const needsNewEpoch = plan.spec.active !== survivor.name || isStale(plan, record);
  const edit = needsNewEpoch ? `active: ${survivor.name}, epoch: ${epoch}, ` : "";
  return ` If ${silent.name} is lost, set ${edit}presumeLost: ${silent.name}.`;
}
