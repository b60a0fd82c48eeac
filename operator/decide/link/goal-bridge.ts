import type { Plan } from "../../../crds/schema/plan.ts";
import type { Pair } from "../model/side.ts";
import { ordersOf } from "../plan/link-goal.ts";
import {
  asksForNewEpoch,
  forcesStay,
  hasReached,
  lostSide,
  type PlanRecord,
  planJournal,
  producersHaveMoved,
} from "../plan/record.ts";
import type { LinkGoal, MoveOrders } from "./goal.ts";

/** A producer that has been scaled to zero may still be flushing. */
const WORKLOADS_QUIET_MS = 5000;

/** All that the plan tells its links. */
export function linkGoal(pair: Pair, plan: Plan): LinkGoal {
  const { metadata, spec } = plan;
  const { record, agreed, current } = planJournal(pair, plan);
  const byWorkloads = spec.fence === "workloads";
  return {
    plan: { name: metadata.name, uid: metadata.uid },
    orders: record && agreed ? currentOrders(pair, plan, record) : undefined,
    waivers: spec.waive ?? [],
    strandedRecords: spec.strandedRecords,
    presumedLost: spec.presumeLost,
    lostSide: lostSide(plan, record),
    isMoveOpen: record?.move !== undefined,
    fencesStandby: record !== undefined && !record.released,
    checkPassedMs: record && checkPassedMs(record),
    observedSince: current,
    quietMs: byWorkloads ? WORKLOADS_QUIET_MS : undefined,
    producersMoved: byWorkloads && record ? producersHaveMoved(record) : undefined,
    resumingSinceMs: record && resumingSinceMs(record),
  };
}

function currentOrders(pair: Pair, plan: Plan, record: PlanRecord): MoveOrders {
  // Links go on without the lost journal as soon as the manifest says so, which is before the move is journalled.
  const stays = asksForNewEpoch(plan, record.epoch) && !record.released && forcesStay(pair, plan, record);
  return stays ? { ...ordersOf(record), step: "seal", stays } : ordersOf(record);
}

function checkPassedMs({ move }: PlanRecord): number | undefined {
  if (move?.kind !== "planned" || !hasReached(move, "Positions") || hasReached(move, "Seal")) return undefined;
  const [check, fence] = move.steps;
  return check?.name === "Check" && fence ? Date.parse(fence.time) : undefined;
}

function resumingSinceMs({ move }: PlanRecord): number | undefined {
  if (hasReached(move, "Protect")) return undefined;
  const promote = move?.steps.find(({ name }) => name === "Promote");
  return promote && Date.parse(promote.time);
}
