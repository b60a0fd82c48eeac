import type { LinkRecord } from "./link-record.ts";

type Phased = Pick<LinkRecord, "sealedBy" | "reversalPending" | "drainFor" | "restore">;

/** Whether the link's pods may copy: the link is running or draining. */
export function mayCopy(record: Phased): boolean {
  return !isSealed(record) && !isRestored(record);
}

/** Whether a move has stopped the flow, whether or not that move can still be called off. */
export function isSealed(record: Phased | undefined): boolean {
  return sealEpochOf(record) !== undefined;
}

/** Whether only a reversal can lift the seal, whatever becomes of the plan. */
export function isReversalPending(record: Phased | undefined): boolean {
  return record?.reversalPending === true;
}

/** Whether the link is a restore that has finished. */
export function isRestored(record: Phased | undefined): boolean {
  return record?.restore?.done === true;
}

/** The epoch of the move that stopped the flow, if one has. */
export function sealEpochOf(record: Phased | undefined): number | undefined {
  return record?.sealedBy;
}

/** The epoch of the move that asks for a drain, if one does. */
export function drainEpochOf(record: Phased | undefined): number | undefined {
  return record?.drainFor;
}
