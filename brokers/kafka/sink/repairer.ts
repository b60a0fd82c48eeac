import { type Chunk, contentOf, type KafkaBatch } from "../../api/model/chunk.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { Repairer } from "../../api/pipe/repairing.ts";
import { Batch, type Numbering } from "../../records/batch.ts";
import { batchOf, codecOf, countOf, firstOffset, halvesOf, recordsOf } from "../../records/batches.ts";
import { bodyOf, CODEC } from "../../records/records.ts";
import { isKafkaError, WRONG_CODEC } from "../protocol/errors.ts";
import { newRepairId } from "../protocol/producer-ids.ts";
import { MERGED_BYTES, mergeAt } from "./merge.ts";
import type { PartitionWriter, PartitionWriterIo } from "./partition-writer.ts";

const TOO_LARGE = ["MESSAGE_TOO_LARGE", "RECORD_LIST_TOO_LARGE"];

/**
 * Appends repairs to a compacted partition of the target: source records that are written again, and tombstones.
 * Repairs have producer ids of their own, so that a scan takes them neither for copies nor for unreplicated writes.
 */
export class KafkaRepairer implements Repairer {
  readonly #io: Pick<PartitionWriterIo, "client" | "producer">;
  readonly #writer: PartitionWriter;
  /** Absent after a failure, which leaves the broker's count of this producer's records unknown. */
  #numbering: Numbering | undefined;

  constructor(io: Pick<PartitionWriterIo, "client" | "producer">, writer: PartitionWriter) {
    this.#io = io;
    this.#writer = writer;
  }

  async restore(chunk: Chunk): Promise<void> {
    const batches = [...contentOf(chunk, "kafkaBatches").batches];
    for (let index = 0; index < batches.length; index++) {
      await mergeAt(batches, index, MERGED_BYTES);
      await this.#write(batches[index] as KafkaBatch, (offset) => `the record at offset ${offset} of the source`);
    }
  }

  async erase(keys: readonly Buffer[]): Promise<void> {
    if (keys.length === 0) return;
    const timestamp = BigInt(Date.now());
    const tombstones = keys.map((key, offset) => ({ offset, timestamp, body: bodyOf(key, null) }));
    await this.#write(await batchOf(tombstones, CODEC.none), () => "a tombstone");
  }

  found(): number {
    return this.#writer.state.repairs;
  }

  intrusions(): number {
    return this.#writer.intrusions;
  }

  firstCopyFrom(source: number): number {
    return this.#writer.state.map.lookUp(source).target;
  }

  /**
   * Splits or decompresses the batch until the target takes it. `describe` names a record that is too large by
   * itself.
   */
  async #write(batch: KafkaBatch, describe: (offset: number) => string): Promise<void> {
    try {
      await this.#send(batch);
    } catch (error) {
      if (isKafkaError(error, ...WRONG_CODEC) && codecOf(batch) !== CODEC.none)
        return this.#write(await batchOf(await recordsOf(batch), CODEC.none), describe);
      if (!isKafkaError(error, ...TOO_LARGE)) throw error;
      if (countOf(batch) === 1) {
        const cause = `${this.#writer.logs.into.id} cannot be repaired: ${describe(firstOffset(batch))} is too large for it.`;
        throw new BrokerError("refused", `${cause} Raise its max.message.bytes.`);
      }
      for (const half of await halvesOf(batch)) await this.#write(half, describe);
    }
  }

  async #send(batch: KafkaBatch): Promise<void> {
    const { client, producer } = this.#io;
    const { logs, state } = this.#writer;
    const { topic, index, id } = logs.into;
    const numbering = this.#numbering ?? { producerId: newRepairId(state.producerId), epoch: 0, sequence: 0 };
    this.#numbering = undefined;
    await client.topic(topic);
    const leader = await client.leader(topic, index);
    const { targetNext } = state;
    const offset = await producer
      .send(leader, id, new Batch(batch.bytes).ready(numbering), countOf(batch))
      .finally(() => this.#writer.readBackFirst());
    // Either the log was truncated, or the producer id had been used before and the broker took the batch for a
    // repeat.
    if (offset < targetNext) throw new BrokerError("unavailable", `A repair of ${id} was not appended to its end.`);
    this.#numbering = { ...numbering, sequence: numbering.sequence + countOf(batch) };
  }
}
