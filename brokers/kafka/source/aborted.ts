import type { Batch } from "../../records/batch.ts";
import type { Fetched } from "../client/fetcher.ts";

/**
 * Returns a test of whether a batch of one fetch belongs to an aborted transaction, as a `read_committed` consumer
 * decides it. The test must be called once for each of the fetch's batches, in order, since a transaction lasts from
 * its first offset to its marker.
 */
export function abortedBatches(aborted: Fetched["aborted"]): (batch: Batch) => boolean {
  const upcoming = aborted.toSorted((left, right) => right.firstOffset - left.firstOffset);
  const aborting = new Set<bigint>();
  return (batch) => {
    for (let it = upcoming.at(-1); it && it.firstOffset < batch.next; it = upcoming.at(-1)) {
      aborting.add(it.producerId);
      upcoming.pop();
    }
    if (batch.is("control")) aborting.delete(batch.producerId);
    return batch.is("transactional") && aborting.has(batch.producerId);
  };
}
