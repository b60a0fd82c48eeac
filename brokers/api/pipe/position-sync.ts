import { z } from "zod";
import { withStoredKeys } from "../../../common/stored-keys.ts";
import { logMarkSchema } from "../model/log-versions.ts";
import { type Offsets, offsetSchema, type PartitionId, type Span, spanSchema } from "../model/offsets.ts";
import type { Consumed, GroupReading } from "./source.ts";

/**
 * Keeps the positions of the standby's consumers in step with the source's. In each round the replicator calls `survey`
 * and then `position`, and applies that position once every record that the source had by then has been copied.
 */
export interface PositionSyncer extends Partial<GroupSyncer>, Partial<AckSyncer> {
  /** Checks what has arrived on the target. `copied` is the checkpoint. Returns true if there is more to check. */
  survey(copied: Offsets): Promise<boolean>;
  /** Where the standby's consumers should be, given what the source's have consumed. Pass undefined if that is unknown. */
  position(consumed: Consumed | undefined): StandbyPosition;
  /** Forgets the unreplicated writes below `offsets`. They are listed as stranded now, and reach `apply` in `keep`. */
  release(offsets: Offsets): void;
  /** Undefined for a partition that this process does not copy. */
  state(partition: PartitionId): SyncerState | undefined;
  /** The state to journal, and to pass back as `PositionSyncStart.driverState`. */
  driverState(): unknown;
}

/** A position syncer that commits an offset for each consumer group. */
export interface GroupSyncer {
  /** The groups whose positions are being synced. */
  groups(): string[];
  /** For a round in which no position is due: gives every group a position from which it would skip no record. */
  keepSafe(keep: Record<PartitionId, Span[]>, reading?: GroupReading): Promise<void>;
  /** Learns where a stranded range of this partition was delivered, from the driver state of its delivery. */
  recovered(partition: PartitionId, driverState: unknown): void;
}

/** A position syncer that acknowledges the standby's records one by one, and so can fall behind. */
export interface AckSyncer {
  /** How many target records the last `survey` left unchecked and the last `apply` left unacknowledged. */
  behind(): number;
}

export interface StandbyPosition {
  /** Moves the standby's consumers here, leaving `keep` unconsumed. Returns false if it stopped with more to do. */
  apply(keep: Record<PartitionId, Span[]>, final: boolean): Promise<boolean>;
}

/**
 * A queue's flow marks all that its target already has as consumed, because the source has whatever is still wanted of
 * that. This says where in one partition of the source those records were, so that the flow can see that they still are.
 */
export const inheritanceSchema = z.object({
  from: offsetSchema,
  /** Absent if they may be anywhere from there on. */
  to: offsetSchema.optional(),
  /** Set if the source is already known to have lost some. */
  isBroken: z.literal(true).optional(),
});
export type Inheritance = z.infer<typeof inheritanceSchema>;

export interface PositionSyncStart {
  /** The partitions that this process copies. `next` is the source offset at which the copy resumes. */
  partitions: Record<PartitionId, { next: number; standby: StandbyState; inheritance?: Inheritance | undefined }>;
  /** The flow copies nothing below these source offsets. */
  sourceStartOffsets: Offsets;
  /** The target's ends before the flow first wrote to it. */
  targetStartOffsets: Offsets;
  driverState: unknown;
  /** The patterns of the groups whose positions are synced. */
  groups?: readonly string[];
  /** Whether a plan has fenced the application out of the target at this moment. */
  isStandbyFenced?(): boolean;
}

/** What a position syncer knows of one target partition, in the form that is stored with the checkpoint. */
export const standbyStateSchema = withStoredKeys(
  z.object({
    /** Every record below this offset is known to be a copy, is listed in `unreplicated`, or is kept unconsumed. */
    checked: offsetSchema,
    /** How far the log had been accounted for at the last survey, on a broker whose logs have versions. */
    mark: logMarkSchema.optional(),
    /** Records that another writer put on the target. They exist nowhere else, so they are never marked as consumed. */
    unreplicated: z.array(spanSchema),
    /**
     * How many records may have expired on the source unconsumed, or before their copies were checked. An `AckSyncer`
     * keeps those copies unconsumed.
     */
    expired: offsetSchema,
    /** Whether an `AckSyncer` is blocked by such copies now. */
    keeping: z.boolean().optional(),
    /** From an `AckSyncer`: where the records are that both sides have, and that may be unconsumed. */
    shared: z.object({ sourceFrom: offsetSchema, onTarget: spanSchema }).optional(),
    driverState: z.unknown().optional(),
  }),
  { unreplicated: "foreign", driverState: "memo" },
);
export type StandbyState = z.infer<typeof standbyStateSchema>;

/** The part of `StandbyState` that a syncer reports. Only an `AckSyncer` counts expired records. */
export type SyncerState = Omit<StandbyState, "expired"> & { expired?: number };

/** The stored form always has `expired`, because earlier releases require it. */
export function standbyStateOf(state: SyncerState = { checked: 0, unreplicated: [] }): StandbyState {
  return { ...state, expired: state.expired ?? 0 };
}
