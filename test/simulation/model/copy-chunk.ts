import type { Writing } from "../../../brokers/api/pipe/sink.ts";
import type { Cursor } from "../../../pod-contract/progress.ts";
import type { Partition, Stored } from "./partition.ts";
import type { World } from "./world.ts";

export interface ChunkRoute {
  from: Partition;
  into: Partition;
  /** Where the earlier flow wrote. It differs from `into` when stranded records are diverted. */
  original: Partition;
  to: number;
  ownWriters: string[];
  writing: Omit<Writing, "from" | "driverState">;
}

function contains(partition: Partition, id: number, writer: string, part: string | undefined): boolean {
  return (
    partition.lastOffsetOf(id) >= 0 &&
    partition.records.some((it) => it.id === id && it.writer === writer && it.part === part)
  );
}

/**
 * Copies one chunk. A queue and a native copier write whatever is past the cursor, so a lost reply repeats records.
 * A log's sink first looks for its own records on the target.
 */
export function copyChunk(world: World, route: ChunkRoute, cursor: Cursor): { cursor: Cursor; written: Stored[] } {
  const { kind, nowMs } = world;
  const { from, into, original, ownWriters } = route;
  const { writer, part, earlier } = route.writing;
  const first = Math.min(route.to, Math.max(cursor.next, from.bounds.oldest));
  const next = Math.min(route.to, from.bounds.end, first + 1 + world.random.below(12));
  const written: Stored[] = [];
  let emptyOffsets = 0;
  for (const { id, atMs, writer: by } of from.records.slice(first, next)) {
    const isOwnWrite = kind !== "queue" && by !== undefined && ownWriters.includes(by);
    const copiedEarlier =
      kind === "log" && earlier && !earlier.reversed && contains(original, id, earlier.writer, undefined);
    if (isOwnWrite || copiedEarlier) emptyOffsets++;
    else if (kind !== "log" || !contains(into, id, writer, part))
      written.push({ id, atMs: kind === "queue" ? nowMs : atMs, writer, part });
  }
  for (const record of written) into.append(record);
  if (written.length > 0 && world.strikes("copy's reply lost", into.id)) return { cursor, written };
  return {
    written,
    cursor: {
      next,
      copied: cursor.copied + next - first - emptyOffsets,
      dropped: cursor.dropped + first - cursor.next,
      skipped: 0,
      emptyOffsets: (cursor.emptyOffsets ?? 0) + emptyOffsets,
    },
  };
}
