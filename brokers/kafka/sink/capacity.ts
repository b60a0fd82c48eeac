import { type Chunk, contentOf } from "../../api/model/chunk.ts";
import type { PartitionId } from "../../api/model/offsets.ts";
import { blend, Spread } from "../../net/round-trips.ts";
import type { Producer } from "../client/producer.ts";
import { MERGED_BYTES, MERGED_RECORDS, mergingPays } from "./merge.ts";

/** Roughly how much a replicator reads ahead: for each lane of a partition, and in all. */
const AHEAD_BYTES = { perLane: 512 * 1024, inAll: 32 * 1024 * 1024 };

/**
 * Estimates how many records a second a backlog would be copied at, if it were made of batches like the recent ones.
 */
export class CapacityModel {
  readonly #producer: Producer;
  readonly #lanes: number;
  readonly #maxInFlight: number;
  readonly #spread = new Spread();
  #batchRecords: number | undefined;

  constructor(producer: Producer, lanes: number, maxInFlight: number) {
    this.#producer = producer;
    this.#lanes = lanes;
    this.#maxInFlight = maxInFlight;
  }

  note(partition: PartitionId, chunk: Chunk): void {
    if (chunk.records === 0) return;
    this.#spread.note(partition, chunk.records);
    this.#batchRecords = blend(this.#batchRecords, chunk.records / contentOf(chunk, "kafkaBatches").batches.length);
  }

  capacity(bytesPerSecond: number | undefined): number | undefined {
    const { roundTrips, requestBytes } = this.#producer;
    const batches = this.#spread.streams * Math.min(this.#lanes, this.#maxInFlight);
    const mostBytes = Math.min(AHEAD_BYTES.inAll, this.#maxInFlight * requestBytes.bytes);
    const recordsEach = (recordBytes: number): number =>
      Math.min(this.#recordsAsSent(recordBytes), mostBytes / recordBytes / batches);
    return roundTrips.capacity(batches, recordsEach, bytesPerSecond);
  }

  /** How many records a batch would have when it is sent, allowing for the merging that a backlog brings about. */
  #recordsAsSent(recordBytes: number): number {
    const records = this.#batchRecords ?? 1;
    const bytes = records * recordBytes;
    const path = { msPerBatch: this.#producer.quickestMs / this.#lanes, partitions: this.#spread.streams };
    if (!mergingPays(bytes, (this.#lanes * AHEAD_BYTES.perLane) / bytes, path)) return records;
    const mergedBytes = Math.min(MERGED_BYTES, this.#producer.requestBytes.bytes / 2);
    return records * Math.max(1, Math.floor(Math.min(mergedBytes / bytes, MERGED_RECORDS / records)));
  }
}
