import type { Committed } from "../api/pipe/source.ts";
import { decodeDocument, encodeDocument, type Manifest, positionsSchema } from "./format/documents.ts";
import { positionsFolder, positionsKey } from "./format/keys.ts";
import type { Partition } from "./partition.ts";

/** Each group's position in one partition, in the bucket's offsets. */
export type Positions = Map<string, Committed>;

/**
 * The bucket's offset for a group that is at `position` on the origin. No record that the group has yet to read lies
 * below the answer: there are at most as many of those in a segment as the origin has offsets from `position` to the
 * segment's end. So a group repeats a record for each of those offsets that held none, such as a transaction's marker.
 */
export async function archivedOffset(partition: Partition, manifest: Manifest, position: number): Promise<number> {
  const { oldest, end, writers } = manifest;
  // Segments that an earlier release stored do not say where they end on the origin, but their writer's entry does.
  const afterLast = { from: end, next: end, originNext: writers.at(-1)?.next };
  const unread = (await partition.first(manifest, ({ originNext = 0 }) => originNext > position)) ?? afterLast;
  const counted = unread.next - Math.max(0, (unread.originNext ?? 0) - position);
  if (counted >= unread.from) return counted;
  const before = await partition.first(manifest, ({ next }) => next >= unread.from);
  const isBeforeRead = before?.next === unread.from && before.originNext !== undefined;
  return Math.max(oldest, isBeforeRead ? unread.from : counted);
}

export function storePositions({ store, folder }: Partition, atMs: number, positions: Positions): Promise<void> {
  const groups = [...positions].map(([name, { offset, metadata }]) => ({ name, offset, metadata }));
  return store.put(positionsKey(folder, atMs), encodeDocument({ groups }));
}

/** The newest positions that were stored by `timeMs`, or the newest of all. */
export async function positionsAt({ store, folder }: Partition, timeMs?: number): Promise<Positions> {
  const after = timeMs === undefined ? undefined : positionsKey(folder, timeMs + 1);
  // Google's and Azure's listings begin at `after` itself, so a page of one could be empty.
  for await (const [newest] of store.list(positionsFolder(folder), { after, pageSize: 2 })) {
    const found = newest && (await store.get(newest.key));
    if (!found) continue;
    const { groups } = decodeDocument(found.bytes, positionsSchema, store.urlOf(newest.key));
    return new Map(groups.map(({ name, ...committed }) => [name, committed]));
  }
  return new Map();
}

/** Deletes the positions that had been replaced by `timeMs`. */
export async function expirePositions({ store, folder }: Partition, timeMs: number): Promise<void> {
  let inForce: string | undefined;
  for await (const page of store.list(positionsFolder(folder), { after: positionsKey(folder, timeMs + 1) })) {
    inForce ??= page[0]?.key;
    for (const { key } of page) if (key !== inForce) await store.delete(key);
  }
}
