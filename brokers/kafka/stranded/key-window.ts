import pLimit from "p-limit";
import { allOf } from "../../../common/all-of.ts";
import { groupBy } from "../../../common/collections.ts";
import { splitPartitionId } from "../../api/model/offsets.ts";
import type { RangeToSort } from "../../api/pipe/sorting.ts";
import type { Source } from "../../api/pipe/source.ts";
import { recordsIn } from "../../records/chunks.ts";
import { hashOfKey, inPartition, KeySet } from "./key-set.ts";

/** The keys of this many records take about 9 MB. The serving side's history is read once for each window. */
export const WINDOW_RECORDS = 500_000;
const READ_BYTES = 1024 * 1024;
const PARTITIONS_AT_ONCE = 8;

/** The stranded records that are judged together, which are as many as there is memory for the keys of. */
export interface KeyWindow {
  /** Undefined if none of the records has a key. */
  keys: KeySet | undefined;
  /** Where the window ends in each range. */
  ends: Map<RangeToSort, number>;
}

/** Reads the keys at the start of these ranges, until it has those of about `most` records. */
export async function readWindow(source: Source, ranges: RangeToSort[], most: number): Promise<KeyWindow> {
  const hashes: number[] = [];
  const ends = new Map(ranges.map((range) => [range, range.from]));
  // Each record has two hashes: its key's in the topic, and its key's in its partition.
  const isFull = (): boolean => hashes.length >= 2 * most;

  async function readRange({ partition, from, to }: RangeToSort): Promise<number> {
    const { index } = splitPartitionId(partition);
    let next = from;
    while (next < to && !isFull()) {
      const chunk = await source.read(partition, next, { to, bytes: READ_BYTES });
      // An open transaction blocks the rest of the range.
      if (chunk.next === next) break;
      for await (const records of recordsIn(chunk)) {
        for (const { key, offset } of records) {
          if (isFull()) return offset;
          const hash = key && hashOfKey(key);
          if (hash !== null) hashes.push(hash, inPartition(hash, index));
        }
      }
      next = chunk.next;
      chunk.free?.();
    }
    return next;
  }

  const byPartition = groupBy(ranges, ({ partition }) => partition).values();
  await allOf(pLimit(PARTITIONS_AT_ONCE), byPartition, async (oneAtATime) => {
    for (const range of oneAtATime) {
      const end = range.inOrder ? await readRange(range) : range.to;
      ends.set(range, end);
      if (end < range.to) return;
    }
  });
  return { keys: hashes.length > 0 ? new KeySet(hashes) : undefined, ends };
}
