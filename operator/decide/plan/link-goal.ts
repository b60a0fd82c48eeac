import type { Plan } from "../../../crds/schema/plan.ts";
import type { LinkGoal, MoveOrders } from "../link/model/goal.ts";
import type { Pair } from "../model/side.ts";
import {
  asksForNewEpoch,
  forcesStay,
  hasReached,
  itemsOn,
  lostSide,
  ordersOf,
  type PlanRecord,
  planJournal,
  producersHaveMoved,
  stepOf,
} from "./record.ts";

/** How long a drain waits for quiet under `fence: workloads`. A producer that is scaled to zero may still flush. */
const WORKLOADS_QUIET_MS = 5000;

/**
 * All that a plan tells its links. The runtime puts the goal in each link's input, which is the only way in which a
 * plan reaches a link's decision. What comes back is a `LinkReport`.
 */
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
    awaitsPromote: record?.move !== undefined && !hasReached(record.move, "Redirect"),
    drainIsNear: record?.move?.kind === "planned" && stepOf(record.move) === "Fence",
    fencesStandby: record !== undefined && !record.released,
    grantsAtPromote:
      record && !byWorkloads
        ? (side) => [...record.mirroredGrants, ...itemsOn(record.suspendedGrants, side)]
        : undefined,
    checkPassedMs: record && checkPassedMs(record),
    observedSince: current,
    quietMs: byWorkloads ? WORKLOADS_QUIET_MS : undefined,
    producersMoved: byWorkloads && record ? producersHaveMoved(record) : undefined,
    resumingSinceMs: record && resumingSinceMs(record),
    reversalBlocked: record?.lateGroupCheck !== undefined,
  };
}

/**
 * A link goes on without the lost side's journal as soon as the manifest presumes that side lost, which is before the
 * move is journalled. A forced move that keeps the serving side must therefore seal the links from that moment.
 */
function currentOrders(pair: Pair, plan: Plan, record: PlanRecord): MoveOrders {
  const stays = asksForNewEpoch(plan, record.epoch) && !record.released && forcesStay(pair, plan, record);
  return stays ? { ...ordersOf(record), step: "seal", stays } : ordersOf(record);
}

function checkPassedMs({ move }: PlanRecord): number | undefined {
  if (move?.kind !== "planned" || stepOf(move) !== "Positions") return undefined;
  const [check, fence] = move.steps;
  return check?.name === "Check" && fence ? Date.parse(fence.time) : undefined;
}

function resumingSinceMs({ move }: PlanRecord): number | undefined {
  if (hasReached(move, "Protect")) return undefined;
  const promote = move?.steps.find(({ name }) => name === "Promote");
  return promote && Date.parse(promote.time);
}
