import { z } from "zod";
import { memoizeByText } from "../../../common/memoize.ts";

/** An index comes from a broker's reply, so it must not decide how much is remembered. */
const REMEMBERED_INDEXES = 256;

/** `topic/index`. */
export type PartitionId = string;

export const offsetSchema = z.int().nonnegative();
export const offsetsSchema = z.record(z.string(), offsetSchema);
export type Offsets = Record<PartitionId, number>;

/** The offsets from `from` up to, not including, `to`. */
export const spanSchema = z.object({ from: offsetSchema, to: offsetSchema });
export type Span = z.infer<typeof spanSchema>;

const idsOf = memoizeByText((): PartitionId[] => []);

/** Gives the same string each time, because looking a new string up in a large record costs several times as much. */
export function partitionId(topic: string, index: number): PartitionId {
  if (!(index >= 0 && index < REMEMBERED_INDEXES)) return `${topic}/${index}`;
  const ids = idsOf(topic);
  ids[index] ??= `${topic}/${index}`;
  return ids[index];
}

export function splitPartitionId(id: PartitionId): { topic: string; index: number } {
  const slash = id.lastIndexOf("/");
  return { topic: id.slice(0, slash), index: Number(id.slice(slash + 1)) };
}

/** Whether `offsets` is at or past `goal` on every partition of `goal`. */
export function reaches(offsets: Offsets, goal: Offsets): boolean {
  return Object.entries(goal).every(([id, offset]) => (offsets[id] ?? 0) >= offset);
}

/** The parts of these spans at or past `offset`. */
export function spansFrom(spans: readonly Span[], offset: number): Span[] {
  return spans.filter(({ to }) => to > offset).map(({ from, to }) => ({ from: Math.max(from, offset), to }));
}
