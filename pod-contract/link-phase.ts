import { z } from "zod";

const restoreResultSchema = z.object({
  copied: z.int().optional(),
  /** How many records arrived in the archive after `restore.until`. */
  leftOut: z.int().optional(),
  /** What else a person should know of the result, in sentences. */
  notes: z.array(z.string()).optional(),
});
export type RestoreResult = z.infer<typeof restoreResultSchema>;

/**
 * `sealEpoch` is the epoch of the move that stopped the flow. A later move can ask a link for a drain while it is still
 * sealed, so a sealed phase can have a `drainEpoch` too.
 */
const sealShape = { sealEpoch: z.int(), drainEpoch: z.int().optional() };

export const linkPhaseSchema = z.discriminatedUnion("name", [
  /** The flow copies. */
  z.object({ name: z.literal("running") }),
  /** The source is fenced, and the move of `drainEpoch` waits for the flow to copy the last records. */
  z.object({ name: z.literal("draining"), drainEpoch: z.int() }),
  /** A move has stopped the flow. If that move is called off before it has opened the target, the flow goes on. */
  z.object({ name: z.literal("sealed"), ...sealShape }),
  /** The target may have taken writes. Only a new flow lifts the seal, whatever becomes of the plan. */
  z.object({ name: z.literal("reversalPending"), ...sealShape }),
  /** A restore has copied all that it was to copy. */
  z.object({ name: z.literal("restored"), ...restoreResultSchema.shape }),
]);
/** Where a link is in its life. The transitions are in operator/decide/link/advance.ts. */
export type LinkPhase = z.infer<typeof linkPhaseSchema>;

type Phased = { phase: LinkPhase };

/** Whether the link's pods may copy: the link is running or draining. */
export function mayCopy({ phase }: Phased): boolean {
  return phase.name === "running" || phase.name === "draining";
}

/** Whether a move has stopped the flow, whether or not that move can still be called off. */
export function isSealed(record: Phased | undefined): boolean {
  return sealEpochOf(record) !== undefined;
}

/** Whether only a reversal can lift the seal, whatever becomes of the plan. */
export function isReversalPending(record: Phased | undefined): boolean {
  return record?.phase.name === "reversalPending";
}

/** Whether the link is a restore that has finished. */
export function isRestored(record: Phased | undefined): boolean {
  return record?.phase.name === "restored";
}

/** Whether any move has ever sealed the link, including a move that was then called off. */
export function hasBeenMoved({ epoch }: { epoch: number }): boolean {
  return epoch > 0;
}

/** The epoch of the move that stopped the flow, if one has. */
export function sealEpochOf(record: Phased | undefined): number | undefined {
  return record && "sealEpoch" in record.phase ? record.phase.sealEpoch : undefined;
}

/** The epoch of the move that asks for a drain, if one does. */
export function drainEpochOf(record: Phased | undefined): number | undefined {
  return record && "drainEpoch" in record.phase ? record.phase.drainEpoch : undefined;
}

/**
 * Format 1 stores the phase as these flags. No release writes the two combinations that are refused: `turnOwed` is set
 * and cleared together with `sealedBy`, and a restore is a read replica, which no plan governs.
 */
const storedFlagsSchema = z
  .looseObject({
    sealedBy: z.int().optional(),
    turnOwed: z.literal(true).optional(),
    drainFor: z.int().optional(),
    restore: z.looseObject({ done: z.literal(true).optional(), ...restoreResultSchema.shape }).optional(),
  })
  .refine(({ turnOwed, sealedBy }) => !turnOwed || sealedBy !== undefined, "Only a sealed link can await a reversal.")
  .refine(
    ({ restore, sealedBy, drainFor }) => !restore?.done || (sealedBy ?? drainFor) === undefined,
    "No move drains or seals a restore.",
  );
type StoredFlags = z.infer<typeof storedFlagsSchema>;
type Fields = Record<string, unknown>;

/** The schema of a record with a `phase`, which is read from the stored flags and written back as those flags. */
export function withStoredPhase<T extends Phased>(schema: z.ZodType<T, Fields>): z.ZodType<T, Fields> {
  return z.codec(storedFlagsSchema, schema, {
    decode: (stored) => ({ ...stored, phase: phaseOf(stored) }),
    encode: ({ phase, ...fields }) => withFlags(fields, phase as LinkPhase),
  });
}

function phaseOf({ sealedBy, turnOwed, drainFor, restore }: StoredFlags): LinkPhase {
  if (restore?.done) return { name: "restored", ...restoreResultSchema.parse(restore) };
  if (sealedBy === undefined)
    return drainFor === undefined ? { name: "running" } : { name: "draining", drainEpoch: drainFor };
  const seal = { name: turnOwed ? "reversalPending" : "sealed", sealEpoch: sealedBy } as const;
  return drainFor === undefined ? seal : { ...seal, drainEpoch: drainFor };
}

function withFlags(stored: StoredFlags, phase: LinkPhase): StoredFlags {
  switch (phase.name) {
    case "running":
      return stored;
    case "draining":
      return { ...stored, drainFor: phase.drainEpoch };
    case "sealed":
      return { ...stored, sealedBy: phase.sealEpoch, drainFor: phase.drainEpoch };
    case "reversalPending":
      return { ...stored, sealedBy: phase.sealEpoch, drainFor: phase.drainEpoch, turnOwed: true };
    case "restored": {
      const { name: _, ...result } = phase;
      return { ...stored, restore: { ...stored.restore, ...result, done: true } };
    }
  }
}
