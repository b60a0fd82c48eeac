import { parseDuration } from "../../../../common/duration.ts";
import { counted, listed } from "../../../../common/text.ts";
import type { LinkStatus } from "../../../../crds/schema/link-status.ts";
import { type Move, type PastMove, STEP_NAMES, type StepName } from "../../../../crds/schema/plan.ts";
import { isRebuilt } from "../../link/reversal/rebuilt.ts";
import { timeOf } from "../../model/conditions.ts";
import { grantsExcept } from "../../model/grants.ts";
import { otherSide, sideNamed } from "../../model/side.ts";
import { objectKey } from "../../model/site-objects.ts";
import { isReleased } from "../fence/release.ts";
import { unknownSide } from "../members.ts";
import {
  forcesStay,
  hasReached,
  isStale,
  itemsOn,
  lostSide,
  type PlanRecord,
  scalesOwed,
  stepOf,
  withItemsOn,
} from "../record.ts";
import { type PlanView, workloadsAt } from "../view.ts";
import { pastMove, recordCounts, writePause } from "./evidence.ts";
import { STEPS } from "./steps.ts";

const MAX_HISTORY = 20;

/** When the manifest's epoch was first seen. Waiting for an unreadable journal counts against the timeout. */
export function requestTime({ plan: { spec, status }, now }: Pick<PlanView, "plan" | "now">): string {
  return status?.request?.epoch === spec.epoch ? status.request.time : timeOf(now.ms);
}

/** The record after the next transition of a move, or undefined if none is due. Only the manifest starts one. */
export function transition(view: PlanView): PlanRecord | undefined {
  const { plan, record, now } = view;
  const { spec } = plan;
  const { move } = record;
  const obeyed =
    !isStale(plan, record) && !spec.dryRun && !isReleased(view) && !record.released && !unknownSide(view.pair, spec);
  if (obeyed && spec.epoch > record.epoch) return takeUpEpoch(view);
  if (!move) return undefined;

  if (move.kind === "planned" && !hasReached(move, "Promote")) {
    if (obeyed && spec.presumeLost === move.from) {
      const forced = { ...record, move: { ...move, kind: "forced" as const, ...exposure(view) } };
      return hasReached(move, "Drain") && !hasReached(move, "Seal") ? enter(view, forced, "Seal") : forced;
    }
    if (now.ms - Date.parse(move.startTime) > parseDuration(spec.moveTimeout)) return end(view, "timedOut");
  }
  if (stepOf(move) === "Seal" && hasLostItsCopy(view, move)) return end(view, "cancelled");
  if (waitingFor(view, move) !== undefined) return undefined;
  const next = STEP_NAMES.slice(STEP_NAMES.indexOf(stepOf(move)) + 1).find((step) => STEPS[step][move.kind]);
  return next ? enter(view, record, next) : end(view, "completed");
}

/** The new side came back empty. Only while the old side is presumed lost is serving from nothing what was asked for. */
function hasLostItsCopy({ plan, record, pair, links }: PlanView, { from, to }: Move): boolean {
  const isEmptied = links.some(({ journal }) => journal.record && isRebuilt(journal.record, sideNamed(pair, to)));
  return isEmptied && lostSide(plan, record) !== from;
}

export function waitingFor(view: PlanView, move: Move): string | undefined {
  return STEPS[stepOf(move)][move.kind]?.(view, move);
}

/** The side being left comes from the journal, so naming the serving side cancels a move and starts none. */
export function takeUpEpoch(view: PlanView): PlanRecord {
  const { plan, record, pair } = view;
  const { epoch, active, presumeLost, reason } = plan.spec;
  const other = otherSide(pair, active);
  const forced = presumeLost === other.name;
  const taken = { epoch, requested: active };
  if (active === record.serving && !forcesStay(pair, plan, record)) {
    return { ...(hasReached(record.move, "Promote") ? record : end(view, "cancelled")), ...taken };
  }
  const move: Move = {
    epoch,
    kind: forced ? "forced" : "planned",
    from: other.name,
    to: active,
    reason,
    startTime: requestTime(view),
    steps: [],
    stays: active === record.serving || undefined,
    countsBefore: recordCounts(view, forced ? "forced" : "planned"),
    ...(forced && exposure(view)),
  };
  // A retry keeps the fence that is already up.
  const fenced = record.move?.to === active && hasReached(record.move, "Fence");
  return enter(view, { ...end(view, "superseded"), ...taken, move }, fenced ? "Fence" : "Check");
}

export function enter(view: PlanView, record: PlanRecord, name: StepName): PlanRecord {
  if (!record.move) return record;
  const move = { ...record.move, steps: [...record.move.steps, { name, time: new Date(view.now.ms).toISOString() }] };
  if (name === "Protect") move.writePause = writePause(move, view.now.ms);
  if (name === "Fence") return { ...record, move, scales: { ...record.scales, ...runningScales(view, record) } };
  if (name !== "Promote") return { ...record, move };
  const consumers = workloadsAt(view.plan.spec.consumers, sideNamed(view.pair, move.to)).map(
    ({ workload }) => workload,
  );
  return {
    ...record,
    move,
    serving: move.to,
    promoted: move.epoch,
    suspendedGrants: owingCarried(record, move.to),
    scaleUp: Object.fromEntries(
      consumers.map((it) => [objectKey(it), it.replicas ?? (record.scales[objectKey(it)] || 1)]),
    ),
    restart: view.pair.map((side) => side.name),
  };
}

function owingCarried({ suspendedGrants, mirroredGrants }: PlanRecord, cluster: string): PlanRecord["suspendedGrants"] {
  return withItemsOn(
    suspendedGrants,
    cluster,
    grantsExcept([...itemsOn(suspendedGrants, cluster), ...mirroredGrants], []),
  );
}

/** The last chance to see them, since the fence takes them away. */
function runningScales({ plan, pair }: PlanView, { serving }: PlanRecord): PlanRecord["scales"] {
  const running = workloadsAt(plan.spec.consumers, sideNamed(pair, serving)).flatMap(({ workload, object }) =>
    object?.spec?.replicas ? [[objectKey(workload), object.spec.replicas] as const] : [],
  );
  return Object.fromEntries(running);
}

/** Ending a move before Promote undoes it: the old side is no longer held, so it gets back its rights and scales. */
function end(view: PlanView, outcome: PastMove["outcome"]): PlanRecord {
  const { record } = view;
  const { move } = record;
  if (!move) return record;
  // A forced move goes on without the old side's journal, which may be the only one to know what was taken there.
  const undoesForced = move.kind === "forced" && move.from === record.serving && hasReached(move, "Fence");
  return {
    ...record,
    move: undefined,
    suspendedGrants: undoesForced ? owingCarried(record, move.from) : record.suspendedGrants,
    scaleUp: scalesOwed(record),
    history: [pastMove(view, move, outcome), ...record.history].slice(0, MAX_HISTORY),
  };
}

/** The lag was measured before the move, and the old side may have taken any number of records since. */
function leftBehind({ lagRecords, lagSeconds, dataAtRisk = "unknown" }: LinkStatus): string {
  if (lagRecords === undefined) return dataAtRisk;
  return `at least ${counted(lagRecords, "record")} (${lagSeconds}s) when last measured`;
}

function exposure({ links, now }: PlanView): Pick<Move, "dataAtRisk" | "strandedExpiryTime"> {
  const headrooms = links.flatMap(({ status }) => status.retentionHeadroom ?? []).map((text) => parseDuration(text));
  return {
    dataAtRisk: listed(links.map(({ seen, status }) => `${seen.link.metadata.name}: ${leftBehind(status)}`)),
    strandedExpiryTime:
      links.length > 0 && headrooms.length === links.length ? timeOf(now.ms + Math.min(...headrooms)) : undefined,
  };
}
