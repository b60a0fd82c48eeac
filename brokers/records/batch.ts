import { crc32c } from "@node-rs/crc32";
import { amendChecksum, remainderOf } from "./checksum.ts";

/** Byte positions in the header of a record batch of format 2. */
const AT = {
  length: 8,
  leaderEpoch: 12,
  magic: 16,
  crc: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  baseTimestamp: 27,
  maxTimestamp: 35,
  producerId: 43,
  producerEpoch: 51,
  sequence: 53,
  count: 57,
};
const HEADER_BYTES = 61;
const FLAGS = { codec: 7, appendTime: 8, transactional: 16, control: 32 };

/**
 * The producer that wrote a batch, and the sequence number of the batch's first record within that producer's epoch.
 */
export interface Numbering {
  producerId: bigint;
  epoch: number;
  sequence: number;
}

/** The numbering of a producer that is not idempotent. */
export const UNNUMBERED: Numbering = { producerId: -1n, epoch: -1, sequence: -1 };

/** A view of one Kafka record batch, which reads and rewrites its header. Nothing here decompresses its records. */
export class Batch {
  static readonly HEADER_BYTES = HEADER_BYTES;
  readonly bytes: Buffer;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  /** A new batch around encoded records, with offsets from 0. It has no numbering until `ready` is called. */
  static of(
    payload: Buffer,
    header: { codec: number; count: number; baseTimestamp: bigint; maxTimestamp: bigint },
  ): Batch {
    const bytes = Buffer.concat([Buffer.alloc(HEADER_BYTES), payload]);
    bytes.writeInt32BE(bytes.length - AT.leaderEpoch, AT.length);
    bytes.writeInt8(2, AT.magic);
    bytes.writeInt16BE(header.codec, AT.attributes);
    bytes.writeInt32BE(header.count - 1, AT.lastOffsetDelta);
    bytes.writeBigInt64BE(header.baseTimestamp, AT.baseTimestamp);
    bytes.writeBigInt64BE(header.maxTimestamp, AT.maxTimestamp);
    bytes.writeInt32BE(header.count, AT.count);
    bytes.writeUInt32BE(checksumOf(bytes), AT.crc);
    return new Batch(bytes);
  }

  get offset(): number {
    return numberAt(this.bytes, 0);
  }

  /** The offset after the batch. Compaction does not change it, so it may be more than `count` past `offset`. */
  get next(): number {
    return this.offset + int32At(this.bytes, AT.lastOffsetDelta) + 1;
  }

  get count(): number {
    return int32At(this.bytes, AT.count);
  }

  get leaderEpoch(): number {
    return int32At(this.bytes, AT.leaderEpoch);
  }

  get codec(): number {
    return this.#flags & FLAGS.codec;
  }

  get baseTimestamp(): bigint {
    return this.bytes.readBigInt64BE(AT.baseTimestamp);
  }

  /** Inexact beyond 2⁵³. */
  get baseTimestampMs(): number {
    return numberAt(this.bytes, AT.baseTimestamp);
  }

  get maxTimestamp(): bigint {
    return this.bytes.readBigInt64BE(AT.maxTimestamp);
  }

  /** Inexact beyond 2⁵³. */
  get maxTimestampMs(): number {
    return numberAt(this.bytes, AT.maxTimestamp);
  }

  get producerId(): bigint {
    return this.bytes.readBigInt64BE(AT.producerId);
  }

  get numbering(): Numbering {
    const { bytes } = this;
    return {
      producerId: this.producerId,
      epoch: bytes.readInt16BE(AT.producerEpoch),
      sequence: bytes.readInt32BE(AT.sequence),
    };
  }

  get payload(): Buffer {
    return this.bytes.subarray(HEADER_BYTES);
  }

  is(flag: Exclude<keyof typeof FLAGS, "codec">): boolean {
    return (this.#flags & FLAGS[flag]) !== 0;
  }

  /** Why the batch cannot be used, if it cannot. */
  flaw(): string | undefined {
    if (this.bytes[AT.magic] !== 2) return "is in a message format from before Kafka 0.11";
    const intact = this.bytes.length >= HEADER_BYTES && int32At(this.bytes, AT.crc) >>> 0 === checksumOf(this.bytes);
    return intact ? undefined : "fails its checksum";
  }

  /** Rewrites the header in place, as a producer outside any transaction would send it. A damaged batch stays so. */
  ready({ producerId, epoch, sequence }: Numbering): Buffer {
    const { bytes } = this;
    const before = remainderOf(bytes, AT.attributes, AT.count);
    bytes.writeInt32BE(0, bytes.writeInt32BE(0, 0));
    bytes.writeInt32BE(-1, AT.leaderEpoch);
    bytes.writeInt16BE(this.codec, AT.attributes);
    bytes.writeBigInt64BE(producerId, AT.producerId);
    bytes.writeInt16BE(epoch, AT.producerEpoch);
    bytes.writeInt32BE(sequence, AT.sequence);
    const after = remainderOf(bytes, AT.attributes, AT.count);
    bytes.writeUInt32BE(amendChecksum(bytes.readUInt32BE(AT.crc), before, after, bytes.length - AT.count), AT.crc);
    return bytes;
  }

  /** The 32 bits that end with the attributes. */
  get #flags(): number {
    return int32At(this.bytes, AT.lastOffsetDelta - 4);
  }
}

/** As `readInt32BE`, which takes several times as long. A header is read a dozen times for each batch. */
function int32At(bytes: Buffer, at: number): number {
  const first = bytes[at];
  const last = bytes[at + 3];
  if (first === undefined || last === undefined) throw new RangeError("A number is cut short.");
  return (first << 24) | ((bytes[at + 1] as number) << 16) | ((bytes[at + 2] as number) << 8) | last;
}

function checksumOf(batch: Buffer): number {
  return crc32c(batch.subarray(AT.attributes));
}

/** Reads a 64-bit integer as a number, without the cost of a bigint. */
export function numberAt(bytes: Buffer, position: number): number {
  return int32At(bytes, position) * 2 ** 32 + (int32At(bytes, position + 4) >>> 0);
}

/**
 * The size of the batch that starts at `position`. Undefined if `records` ends before the batch's length field does.
 */
export function batchSizeAt(records: Buffer, position: number): number | undefined {
  if (position + AT.leaderEpoch > records.length) return undefined;
  return AT.leaderEpoch + Math.max(0, int32At(records, position + AT.length));
}

/** The whole batches of a fetch, which may end in a partial one. */
export function splitBatches(records: Buffer): Batch[] {
  const batches: Batch[] = [];
  for (let position = 0; ; ) {
    const size = batchSizeAt(records, position);
    if (size === undefined || position + size > records.length) return batches;
    batches.push(new Batch(records.subarray(position, position + size)));
    position += size;
  }
}
