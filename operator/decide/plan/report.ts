import { capitalized, counted } from "../../../common/text.ts";
import type { PlanStatus } from "../../../crds/schema/plan.ts";
import { type Finding, type Outcome, ready, stalled, waiting } from "../model/conditions.ts";
import { isRestoring } from "./fence/enforce.ts";
import { releaseOutcome } from "./fence/release.ts";
import { unknownSide } from "./members.ts";
import { owedSteps } from "./move/steps.ts";
import { requestTime, waitingFor } from "./move/transitions.ts";
import { shownCaveats } from "./preflight/caveats.ts";
import { misconfiguration, preflight } from "./preflight/checks.ts";
import { conflictFinding, conflictsOf } from "./preflight/conflicts.ts";
import { shownRisks, waivedCount } from "./preflight/risks.ts";
import { unfenceableWriters } from "./preflight/unfenceable.ts";
import { asksForNewEpoch, catchUpEdit, hasReached, isStale, stepOf } from "./record.ts";
import { type PlanView, servingSide, standbySide } from "./view.ts";

/** The plan stalls, and a new move would work. */
const UNDONE = ["MoveTimedOut", "MoveUndone"];

export function notFailoverReady({ reason, message }: Outcome): Finding {
  return { type: "FailoverReady", holds: false, reason, message };
}

/** A plan's status. `blocker` is why its journals cannot be acted on. */
export function report(
  view: PlanView,
  blocker: Outcome | undefined,
): { outcome: Outcome; findings: Finding[]; status: PlanStatus } {
  const { plan, record } = view;
  const { move, history } = record;
  const owed = move && hasReached(move, "Protect") ? owedSteps(view, move) : [];
  const conflicts = conflictsOf(view);
  const requested = asksForNewEpoch(plan, record.epoch);
  const { checks, objection: unready } = preflight(view);
  const release = releaseOutcome(view);
  const outcome = release ?? outcomeOf(view, blocker, owed, unready);

  let objection = release || (outcome.state === "stalled" && !UNDONE.includes(outcome.reason)) ? outcome : unready;
  if (move && !hasReached(move, "Protect")) objection = waiting("Moving", `Moving from ${move.from} to ${move.to}.`);
  else if (move && !servingSide(view).problem)
    objection = waiting("StepsOwed", `The last move is not finished. ${owed.join("; ")}`);
  const waived = waivedCount(view);
  const waivers = waived > 0 ? `, with ${counted(waived, "risk")} waived` : "";
  const message = `A planned move to ${standbySide(view).name} would work now${waivers}.`;
  return {
    outcome,
    findings: [
      objection ? notFailoverReady(objection) : { type: "FailoverReady", holds: true, reason: "ChecksPass", message },
      conflictFinding(view, conflicts),
    ],
    status: {
      active: record.serving,
      epoch: record.epoch,
      clusters: view.pair.map(({ name }) => name),
      links: record.links,
      move,
      owed: owed.length > 0 ? owed : undefined,
      checks,
      risks: shownRisks(view),
      caveats: shownCaveats(view),
      conflicts: conflicts.length > 0 ? conflicts : undefined,
      unfenceable: unfenceableWriters(view).slice(0, 20),
      request: requested ? { epoch: plan.spec.epoch, time: requestTime(view) } : undefined,
      history: history.length > 0 ? history : undefined,
    },
  };
}

function outcomeOf(
  view: PlanView,
  blocker: Outcome | undefined,
  owed: string[],
  objection: Outcome | undefined,
): Outcome {
  const { plan, record } = view;
  const { move, serving, epoch } = record;
  if (blocker?.reason.startsWith("Journal")) return blocker;
  const misnamed = unknownSide(view.pair, plan.spec);
  if (misnamed) return misnamed;
  if (isStale(plan, record)) {
    const cure = catchUpEdit(plan, record);
    return stalled(
      "StaleManifest",
      `The journals are at epoch ${epoch} with ${serving} serving, and this manifest says otherwise. ${cure}`,
    );
  }
  const moving = move && !hasReached(move, "Protect") ? move : undefined;
  const requested = asksForNewEpoch(plan, epoch);
  const progress = moving ? ` The move waits in ${stepOf(moving)}.` : " The move has not begun.";
  if (blocker && (moving || requested)) return { ...blocker, message: blocker.message + progress + waysOut(view) };
  if (requested) return waiting("Journalling", `Taking up epoch ${plan.spec.epoch}.`);
  if (moving) {
    const doing = waitingFor(view, moving) ?? "finishing";
    return waiting(
      stepOf(moving),
      `${capitalized(moving.kind)} move from ${moving.from} to ${moving.to}, ${stepOf(moving)}: ${doing.replace(/\.$/, "")}.`,
    );
  }
  if (servingSide(view).problem) return objection ?? waiting("ActiveUnreachable", "");
  if (isRestoring(view)) {
    return waiting("Restoring", `Giving the application back its rights and consumers on ${serving}.`);
  }
  if (record.requested !== serving) {
    const [last] = record.history;
    const cure = `To try again, set epoch: ${epoch + 1}. To stay, also set active: ${serving}.`;
    if (last?.outcome === "cancelled" && last.epoch === epoch)
      return stalled("MoveUndone", `${record.requested} lost its data during the move, which was undone. ${cure}`);
    return stalled(
      "MoveTimedOut",
      `The move to ${record.requested} timed out in ${last ? stepOf(last) : "Check"} and was undone. ${cure}`,
    );
  }
  const hindrance = objection ? ` Not ready to fail over: ${objection.message}` : "";
  const unprotected = owed.length > 0 ? " It is not yet protected: see status.owed." : hindrance;
  return misconfiguration(view) ?? ready("Serving", `${serving} is serving.${unprotected}`);
}

/** Nothing is granted while a journal cannot be read, unless a person says that its cluster is lost. */
export function waysOut({ plan, pair, record }: PlanView): string {
  const [silent, ...more] = pair.filter(({ problem }) => problem);
  const survivor = pair.find(({ problem }) => !problem);
  if (!silent || !survivor || more.length > 0) return "";
  const epoch = Math.max(record.epoch, plan.spec.epoch, plan.status?.epoch ?? 0) + 1;
  // A stale manifest's presumeLost is not heeded.
  const edit =
    plan.spec.active === survivor.name && !isStale(plan, record) ? "" : `active: ${survivor.name}, epoch: ${epoch}, `;
  return ` If ${silent.name} is lost, set ${edit}presumeLost: ${silent.name}.`;
}
