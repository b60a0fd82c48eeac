import { crc32c } from "@node-rs/crc32";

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

  /**
   * A new batch around encoded records, with offsets from 0. It has no numbering or checksum until `ready` is called.
   */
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
    return new Batch(bytes);
  }

  get offset(): number {
    return numberAt(this.bytes, 0);
  }

  /** The offset after the batch. Compaction does not change it, so it may be more than `count` past `offset`. */
  get next(): number {
    return this.offset + this.bytes.readInt32BE(AT.lastOffsetDelta) + 1;
  }

  get count(): number {
    return this.bytes.readInt32BE(AT.count);
  }

  get leaderEpoch(): number {
    return this.bytes.readInt32BE(AT.leaderEpoch);
  }

  get codec(): number {
    return this.bytes.readInt16BE(AT.attributes) & FLAGS.codec;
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
    return (this.bytes.readInt16BE(AT.attributes) & FLAGS[flag]) !== 0;
  }

  /**
   * Why the batch cannot be used, if it cannot. Check this before `ready`, whose new checksum would hide any damage.
   */
  flaw(): string | undefined {
    if (this.bytes[AT.magic] !== 2) return "is in a message format from before Kafka 0.11";
    const intact = this.bytes.length >= HEADER_BYTES && this.bytes.readUInt32BE(AT.crc) === this.#checksum();
    return intact ? undefined : "fails its checksum";
  }

  /** Rewrites the header in place, as a producer outside any transaction would send it. */
  ready({ producerId, epoch, sequence }: Numbering): Buffer {
    const { bytes } = this;
    bytes.writeInt32BE(0, bytes.writeInt32BE(0, 0));
    bytes.writeInt32BE(-1, AT.leaderEpoch);
    bytes.writeInt16BE(this.codec, AT.attributes);
    bytes.writeBigInt64BE(producerId, AT.producerId);
    bytes.writeInt16BE(epoch, AT.producerEpoch);
    bytes.writeInt32BE(sequence, AT.sequence);
    bytes.writeUInt32BE(this.#checksum(), AT.crc);
    return bytes;
  }

  #checksum(): number {
    return crc32c(this.bytes.subarray(AT.attributes));
  }
}

/** Reads a 64-bit integer as a number, without the cost of a bigint. */
export function numberAt(bytes: Buffer, position: number): number {
  return bytes.readInt32BE(position) * 2 ** 32 + bytes.readUInt32BE(position + 4);
}

/**
 * The size of the batch that starts at `position`. Undefined if `records` ends before the batch's length field does.
 */
export function batchSizeAt(records: Buffer, position: number): number | undefined {
  if (position + AT.leaderEpoch > records.length) return undefined;
  return AT.leaderEpoch + Math.max(0, records.readInt32BE(position + AT.length));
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
