import { z } from "zod";
import { offsetSchema } from "../brokers/api/model/offsets.ts";
import { linkPhaseSchema } from "./link-phase.ts";

const settingsSchema = z.object({
  /** Patterns for the groups whose positions are synced. */
  groups: z.array(z.string()),
  /** Set on a log while a plan fences the standby. The pods then put back any position that advances there. */
  standbyFenced: z.literal(true).optional(),
  replicas: z.int(),
  lanes: z.int(),
  maxInFlight: z.int(),
  compression: z.enum(["none", "zstd"]),
  maxBytesPerSecond: z.int().optional(),
  /** How soon a side forgets a writer's sequence, if that is sooner than usual. */
  writerExpiryMs: z.number().optional(),
  paused: z.object({ until: z.string().optional() }).optional(),
  /** The records that a person has given up. */
  skip: z.array(z.object({ partition: z.string(), offset: offsetSchema })),
});

/**
 * The part of a link record that says what the link is to do. It follows from the specs and from the plan's goal, and
 * is computed by `nextOrders` in the operator. None of it grows with the link's topics, so the orders can be
 * journalled even when the rest of the record has outgrown its entry.
 */
export const linkOrdersSchema = z.object({
  /** The epoch of the last move that sealed the link, or 0 if none has. */
  epoch: z.int(),
  serving: z.string(),
  phase: linkPhaseSchema,
  /** Set while a planned move is fencing the source. The pods then look for the order to drain more often. */
  drainIsNear: z.literal(true).optional(),
  /** How long the source must be quiet for a drain, where the fence cannot stop its writers at once. */
  quietMs: z.number().optional(),
  /** The public keys whose progress entries count. */
  signers: z.array(z.string()),
  settings: settingsSchema,
});
export type LinkOrders = z.infer<typeof linkOrdersSchema>;

export function isPaused(paused: LinkOrders["settings"]["paused"], nowMs: number): boolean {
  return paused !== undefined && (paused.until === undefined || nowMs < Date.parse(paused.until));
}
