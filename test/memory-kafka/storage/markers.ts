// The control batches that end transactions.
import { type Batch, NO_HEADERS, newBatch, type StoredBatch } from "./batch-format.ts";

const TYPES = ["abort", "commit"] as const;
export type Ending = (typeof TYPES)[number];

export function newMarker(producerId: bigint, producerEpoch: number, ending: Ending, timestampMs: number): StoredBatch {
  // The key is a version and the type. The value is a version and the coordinator's epoch.
  const [key, value] = [Buffer.from([0, 0, 0, TYPES.indexOf(ending)]), Buffer.alloc(6)];
  const header = { producerId, producerEpoch, isTransactional: true, isControl: true };
  return newBatch([{ timestampMs, key, value, headers: NO_HEADERS }], header);
}

/** Undefined for a batch of data, and for a control batch that the cleaner has emptied. */
export function endingIn({ isControl, records }: Batch): Ending | undefined {
  const key = isControl ? records[0]?.key : undefined;
  return key ? TYPES[key.readInt16BE(2)] : undefined;
}
