import pLimit from "p-limit";
import { allOf } from "../../../common/all-of.ts";
import type { Manifest } from "../format/documents.ts";
import { logFolder, logPosition, nextOf } from "../format/keys.ts";
import { tidied } from "../format/manifest.ts";
import type { Partition } from "../partition.ts";
import { expirePositions } from "../positions.ts";
import { MAX_SWAPS } from "../topics.ts";

const DELETES_AT_ONCE = 8;

/**
 * Applies retention to one partition, and deletes the orphans that crashed writers left. A segment or page enters the
 * manifest only by moving the manifest's end up to the object's own end. So if the manifest's end has reached an object
 * without naming it, the object will never be named, however slow its writer is, and no grace period is needed.
 */
export class Upkeep {
  /** This process has deleted every object that ends at or below this offset. An earlier process may have left some. */
  #deletedTo = 0;

  async run(partition: Partition, retentionMs: number | undefined): Promise<void> {
    const { value: manifest } = await partition.manifest(0);
    const { end, swept } = manifest;
    await sweep(partition, swept, end, async (key, next) => {
      // Objects below the manifest's oldest offset are left to the second sweep.
      return next > manifest.oldest && !(await partition.mayName(manifest, key, next));
    });
    const oldest = await trim(partition, await firstKept(partition, manifest, retentionMs), end);
    if (oldest > this.#deletedTo) {
      await sweep(partition, 0, oldest, async () => true);
      if (retentionMs !== undefined) await expirePositions(partition, partition.store.nowMs() - retentionMs);
    }
    this.#deletedTo = oldest;
  }
}

async function firstKept(partition: Partition, manifest: Manifest, retentionMs: number | undefined): Promise<number> {
  if (retentionMs === undefined) return manifest.oldest;
  const sinceMs = partition.store.nowMs() - retentionMs;
  return (await partition.first(manifest, ({ storedAtMs }) => storedAtMs > sinceMs))?.from ?? manifest.end;
}

/**
 * Raises the manifest's oldest offset, and returns the value that is now stored. If uploads keep winning the race for
 * the manifest, the next round tries again.
 */
async function trim(partition: Partition, oldest: number, swept: number): Promise<number> {
  for (let swaps = 0; ; swaps++) {
    const before = await partition.manifest(Number.POSITIVE_INFINITY);
    const done = before.value.oldest >= oldest && before.value.swept >= swept;
    if (done || swaps === MAX_SWAPS) return before.value.oldest;
    await partition.swap(before, tidied(before.value, oldest, swept));
  }
}

/** Deletes the garbage among the segments and pages that end after `after`, and no later than `upTo`. */
async function sweep(
  { store, folder }: Partition,
  after: number,
  upTo: number,
  isGarbage: (key: string, next: number) => Promise<boolean>,
): Promise<void> {
  if (upTo <= after) return;
  for await (const page of store.list(logFolder(folder), { after: logPosition(folder, after + 1) })) {
    const garbage: string[] = [];
    for (const { key } of page) {
      const next = nextOf(folder, key);
      if (next !== undefined && next <= upTo && (await isGarbage(key, next))) garbage.push(key);
    }
    await allOf(pLimit(DELETES_AT_ONCE), garbage, (key) => store.delete(key));
    if (page.some(({ key }) => (nextOf(folder, key) ?? 0) > upTo)) return;
  }
}
