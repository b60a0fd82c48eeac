import { parseDuration } from "../../../../common/duration.ts";
import { required } from "../../../../common/required.ts";
import { timeOf } from "../../../../common/time.ts";
import { type Move, type PastMove, STEP_NAMES, type StepName, type Workload } from "../../../../crds/schema/plan.ts";
import { otherSide, sideNamed } from "../../model/side.ts";
import { objectKey } from "../../model/site-objects.ts";
import { withSuspendedOn } from "../acls/suspended.ts";
import { isReleased } from "../fence/release.ts";
import { unknownSide } from "../members.ts";
import { forcesStay, hasReached, isStale, lostSide, type PlanRecord, scalesToRestore, stepOf } from "../record.ts";
import type { PlanView } from "../view.ts";
import { runningScales } from "../workloads/consumers.ts";
import { workloadsAt } from "../workloads/workloads.ts";
import { exposure, pastMove, recordCounts, writePause } from "./history.ts";
import { STEPS } from "./steps.ts";

const MAX_HISTORY = 20;

/**
 * The plan record after the next transition of a move, or undefined if none is due. Only a higher epoch in the manifest
 * starts a move. A move then passes through `STEPS`, unless it is undone first, which can happen only before Promote.
 */
export function transition(view: PlanView): PlanRecord | undefined {
  const { plan, record, now } = view;
  const { spec } = plan;
  const { move } = record;
  const obeyed = obeysManifest(view);
  if (obeyed && spec.epoch > record.epoch) return takeUpEpoch(view);
  if (!move) return undefined;

  if (move.kind === "planned" && !hasReached(move, "Promote")) {
    if (obeyed && spec.presumeLost === move.from) return makeForced(view, move);
    if (now.ms - Date.parse(move.startTime) > parseDuration(spec.moveTimeout)) return end(view, "timedOut");
  }
  if (stepOf(move) === "Seal" && hasLostItsCopy(view, move)) return end(view, "cancelled");
  if (waitingFor(view, move) !== undefined) return undefined;
  const laterSteps = STEP_NAMES.slice(STEP_NAMES.indexOf(stepOf(move)) + 1);
  const next = laterSteps.find((step) => STEPS[step][move.kind]);
  return next ? enter(view, record, next) : end(view, "completed");
}

function obeysManifest(view: PlanView): boolean {
  const { plan, record, pair } = view;
  if (isReleased(view) || record.released) return false;
  return !plan.spec.dryRun && !isStale(plan, record) && !unknownSide(pair, plan.spec);
}

/** What the move's present step is waiting for, or undefined if the step is done. */
export function waitingFor(view: PlanView, move: Move): string | undefined {
  return STEPS[stepOf(move)][move.kind]?.(view, move);
}

/** When the manifest's epoch was first seen. Time spent waiting for an unreadable journal counts against the timeout. */
export function requestTime({ plan: { spec, status }, now }: Pick<PlanView, "plan" | "now">): string {
  return status?.request?.epoch === spec.epoch ? status.request.time : timeOf(now.ms);
}

/** A planned move goes on as a forced one once the manifest presumes its old side lost. */
function makeForced(view: PlanView, move: Move): PlanRecord {
  const forced: PlanRecord = { ...view.record, move: { ...move, kind: "forced", ...exposure(view) } };
  const waitsForOldSide = hasReached(move, "Drain") && !hasReached(move, "Seal");
  return waitsForOldSide ? enter(view, forced, "Seal") : forced;
}

/**
 * Whether the new side has come back empty in the middle of a move. Serving from nothing is what a person asked for
 * only while the old side is presumed lost.
 */
function hasLostItsCopy({ plan, record, links }: PlanView, { from, to }: Move): boolean {
  const isEmptied = links.some(({ flow }) => flow?.isRebuilt(to));
  return isEmptied && lostSide(plan, record) !== from;
}

/**
 * The record once the manifest's epoch is taken up. The side to leave comes from the record and not from the manifest,
 * so an epoch that names the serving side starts no move, and cancels one that has not reached Promote.
 */
export function takeUpEpoch(view: PlanView): PlanRecord {
  const { plan, record, pair } = view;
  const { epoch, active, presumeLost, reason } = plan.spec;
  const takenUp = { epoch, requested: active };
  if (active === record.serving && !forcesStay(pair, plan, record)) {
    const settled = hasReached(record.move, "Promote") ? record : end(view, "cancelled");
    return { ...settled, ...takenUp };
  }
  const from = otherSide(pair, active).name;
  const kind = presumeLost === from ? "forced" : "planned";
  const move: Move = {
    epoch,
    kind,
    from,
    to: active,
    reason,
    startTime: requestTime(view),
    steps: [],
    stays: active === record.serving || undefined,
    countsBefore: recordCounts(view, kind),
    ...(kind === "forced" && exposure(view)),
  };
  // A retry of a move that is past Check keeps the fence that is already up.
  const isFenceUp = record.move?.to === active && hasReached(record.move, "Fence");
  return enter(view, { ...end(view, "superseded"), ...takenUp, move }, isFenceUp ? "Fence" : "Check");
}

/** The record with its move in the step `name`, and with all that must be written down as that step begins. */
export function enter(view: PlanView, record: PlanRecord, name: StepName): PlanRecord {
  const before = required(record.move, "the move that enters a step");
  const move = { ...before, steps: [...before.steps, { name, time: new Date(view.now.ms).toISOString() }] };
  switch (name) {
    case "Fence":
      // This is the last chance to see the consumers' scales, since the fence sets them to zero.
      return { ...record, move, scales: { ...record.scales, ...runningScales(view) } };
    case "Promote":
      return promoted(view, record, move);
    case "Protect":
      return { ...record, move: { ...move, writePause: writePause(move, view.now.ms) } };
    default:
      return { ...record, move };
  }
}

/** The one write that changes the serving side. It lists the grants, scales and restarts that the new side is to get. */
function promoted(view: PlanView, record: PlanRecord, move: Move): PlanRecord {
  const newSide = sideNamed(view.pair, move.to);
  const consumers = workloadsAt(view.plan.spec.consumers, newSide).map(({ workload }) => workload);
  // A consumer that has never been seen running gets one pod.
  const scaleOf = (it: Workload & { replicas?: number }): number => it.replicas ?? (record.scales[objectKey(it)] || 1);
  const mayHaveLateGroups = move.kind === "forced" && newSide.facts?.groups !== undefined;
  return {
    ...record,
    move,
    serving: move.to,
    promoted: move.epoch,
    suspendedGrants: withSuspendedOn(record.suspendedGrants, move.to, record.mirroredGrants),
    scaleUp: Object.fromEntries(consumers.map((it) => [objectKey(it), scaleOf(it)])),
    restart: view.pair.map(({ name }) => name),
    lateGroupCheck: mayHaveLateGroups ? {} : undefined,
  };
}

/** Ending a move before Promote undoes it: the old side need no longer be fenced, so its grants and scales are restored. */
function end(view: PlanView, outcome: PastMove["outcome"]): PlanRecord {
  const { record } = view;
  const { move, suspendedGrants, mirroredGrants } = record;
  if (!move) return record;
  // A forced move goes on without the old side's journal, which may be the only one to know what was revoked there.
  const undoesForced = move.kind === "forced" && move.from === record.serving && hasReached(move, "Fence");
  return {
    ...record,
    move: undefined,
    suspendedGrants: undoesForced ? withSuspendedOn(suspendedGrants, move.from, mirroredGrants) : suspendedGrants,
    scaleUp: scalesToRestore(record),
    history: [pastMove(view, move, outcome), ...record.history].slice(0, MAX_HISTORY),
  };
}
