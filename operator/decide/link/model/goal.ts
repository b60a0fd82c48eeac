import type { Grant } from "../../../../brokers/api/access.ts";
import type { PlanSpec, Waiver } from "../../../../crds/schema/plan.ts";

/** What the state of a move asks of each link. It follows from the plan record alone. */
export interface MoveOrders {
  step: "run" | "drain" | "seal";
  /** The highest epoch that the plan has taken up. */
  epoch: number;
  serving: string;
  /** The epoch of the last move that reached Promote, or 0. */
  promoted: number;
  /** The names of the links that have joined the plan. */
  links: string[];
  /** Set while a forced move keeps the serving side, in case the other side has served meanwhile. */
  stays: boolean | undefined;
}

/**
 * All that a link is told of the FailoverPlan that governs it. The plan's code computes the goal, and it arrives as
 * part of the link's input, so no code of a link reads a plan or a plan record.
 */
export interface LinkGoal {
  /** Identifies the plan, for messages and for the plan to recognize its own links. */
  plan: { name: string; uid: string };
  /** Undefined while the plan record is in doubt. The link then stays in its phase. */
  orders: MoveOrders | undefined;
  /** The findings and losses that a person has accepted. */
  waivers: Waiver[];
  strandedRecords: PlanSpec["strandedRecords"];
  /** The side that the manifest presumes lost. Reads of that side are not waited for. */
  presumedLost: string | undefined;
  /** The side whose journal is not waited for. It is `presumedLost`, unless the manifest is stale. */
  lostSide: string | undefined;
  /** Whether a move has begun and has not ended. */
  isMoveOpen: boolean;
  /** Whether a move has begun and has not finished Promote, so that an application waits on the brokers. */
  awaitsPromote?: boolean;
  /** Whether a planned move is in Fence, so that the order to drain comes next. */
  drainIsNear?: boolean;
  /** Whether the plan keeps the application off the standby. */
  fencesStandby: boolean;
  /** The grants that a forced move would give a side. Absent unless the plan moves rights. */
  grantsAtPromote?: ((side: string) => Grant[]) | undefined;
  /** When the planned move passed Check. Set only while that move is drained and about to seal the link. */
  checkPassedMs: number | undefined;
  /** The sides that have been observed since the plan record was written there. */
  observedSince: ReadonlySet<string>;
  /**
   * Set after a forced move while the plan has still to list the old side's consumer groups. A reversed flow would
   * overwrite that evidence, so the link waits. The plan bounds the wait.
   */
  reversalBlocked?: boolean;
  /** How long the source must be quiet for a drain, where no broker keeps writers out. */
  quietMs: number | undefined;
  /** With a fence by workloads, whether the producers have left the standby. Undefined where its grants tell. */
  producersMoved: boolean | undefined;
  /** When Promote began, for as long as writes are still paused. */
  resumingSinceMs: number | undefined;
}
