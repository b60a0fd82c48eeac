import type { RestoreResult } from "../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Outcome } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import type { MoveOrders } from "../model/goal.ts";
import type { PairedLink } from "../model/input.ts";

/** Something that can change a link's phase, with what the new phase needs to know. */
export interface LinkEvent {
  /** `promote` means that the target may have taken writes. `newFlow` is a reversal, or a fresh start after a rebuild. */
  name: MoveOrders["step"] | "promote" | "newFlow" | "restoreFinished";
  sealEpoch?: number;
  drainEpoch?: number | undefined;
  result?: RestoreResult;
}

export interface PhaseInput {
  input: PairedLink;
  /** The journalled record, with its new orders and its upkeep applied. */
  record: LinkRecord;
  /** Whether both sides have been observed since the journalled record was written to them. */
  isOnBothSides: boolean;
  /** Whether `isOnBothSides` is true, and neither the orders nor the upkeep have anything to change. */
  isSettled: boolean;
}

export interface PhaseResult {
  /** Only the state of the flow and the history may differ from the input's. The phase changes through `event`. */
  record: LinkRecord;
  event?: LinkEvent;
  actions: Action[];
  problems: Outcome[];
}

/** What a link does in one decision, in one phase. */
export type PhaseWork = (phase: PhaseInput) => PhaseResult;

/** What one decision makes of a link's record. */
export interface Advance {
  /** What the record should become. Undefined while the link cannot start. */
  next: LinkRecord | undefined;
  /** What `next` would be, if that fitted in a journal entry. */
  tooLarge?: LinkRecord;
  /** Changes to the brokers. If there is a `next`, they are made only once it is journalled. */
  actions: Action[];
  problems: Outcome[];
}

/** Changes nothing, and reports `problems`. */
export function rest({ record }: PhaseInput, problems: Outcome[] = []): PhaseResult {
  return { record, actions: [], problems };
}

/** A plan that is behind the link has missed a move, and its orders would undo that move. */
export function isCurrent(orders: MoveOrders | undefined, record: LinkRecord): orders is MoveOrders {
  return orders !== undefined && orders.epoch >= record.epoch;
}
