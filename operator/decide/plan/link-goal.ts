import type { Plan, StepName } from "../../../crds/schema/plan.ts";
import type { Pair } from "../model/side.ts";
import {
  asksForNewEpoch,
  forcesStay,
  hasReached,
  type PlanRecord,
  planJournal,
  producersHaveMoved,
  stepOf,
} from "./record.ts";

/** What a plan's record asks of its links. */
export interface LinkOrders {
  step: "run" | "drain" | "seal";
  epoch: number;
  serving: string;
  promoted: number;
  links: string[];
  /** Set while a forced move keeps the serving side, in case the other has served meanwhile. */
  stays: boolean | undefined;
}

/** All that a plan asks of its links. */
export interface LinkGoal extends LinkOrders {
  strandedRecords: Plan["spec"]["strandedRecords"];
  /** The sides that have been observed since the plan's record was written there. */
  observedSince: Set<string>;
  /** How long the source must be quiet for a drain, where no broker keeps writers out. */
  quietMs: number | undefined;
  /** With a fence by workloads, whether they have left the standby. Undefined where its rights tell. */
  producersMoved: boolean | undefined;
  /** When Promote began, for as long as writes are still paused. */
  resumingSinceMs: number | undefined;
}

/** A producer that has been scaled to zero may still be flushing. */
const WORKLOADS_QUIET_MS = 5000;

const GOALS: Partial<Record<StepName, LinkGoal["step"]>> = { Drain: "drain", Positions: "drain", Seal: "seal" };

export function ordersOf({ epoch, serving, promoted, move, links }: PlanRecord): LinkOrders {
  const stays = move?.stays && !hasReached(move, "Promote");
  const step = stays ? "seal" : ((move && GOALS[stepOf(move)]) ?? "run");
  return { step, epoch, serving, promoted, links, stays };
}

/** Undefined while the plan's own record is in doubt: the links then stay as they are. */
export function linkGoal(pair: Pair, plan: Plan): LinkGoal | undefined {
  const { record, agreed, current } = planJournal(pair, plan);
  if (!record || !agreed) return undefined;
  const byWorkloads = plan.spec.fence === "workloads";
  const promote = hasReached(record.move, "Protect")
    ? undefined
    : record.move?.steps.find(({ name }) => name === "Promote");
  // Links go on without the lost journal as soon as the manifest says so, which is before the move is journalled.
  const stays = asksForNewEpoch(plan, record.epoch) && !record.released && forcesStay(pair, plan, record);
  return {
    ...ordersOf(record),
    ...(stays && { step: "seal", stays: true }),
    resumingSinceMs: promote && Date.parse(promote.time),
    strandedRecords: plan.spec.strandedRecords,
    observedSince: current,
    quietMs: byWorkloads ? WORKLOADS_QUIET_MS : undefined,
    producersMoved: byWorkloads ? producersHaveMoved(record) : undefined,
  };
}
