// The producer ids that Understudy invents. They are stored on the batches in users' topics, so no derivation here may
// ever change. An id names its writer by a hash of the writer seed, so nothing needs journalling before a writer's
// first write, and the other side can recognise the link's own writes.
//
//   Top byte   Then                                 Used for
//   0x55       32 bits of writer, 24 bits of part   Layout 1. An odd part is a job's, and an even one a repair's
//   0x56       24 random bits, 32 bits of writer    Layout 2, repairs
//   0x57       24 bits of part, 32 bits of writer   Layout 2, copies
//   0x58       48 random bits, after a zero byte    Trials
//
// A broker hands out ids by counting up: from zero or, as a restored Redpanda does, from the highest id that it has
// stored. Counting up from an id of layout 1 gives 2^24 ids of the same writer. In layout 2 a writer's ids are 2^32
// apart, and repairs lie below the copies. A trial's id is above all the others, so a broker that has stored one
// counts from beyond both layouts.
import { createHash, randomInt } from "node:crypto";
import { required } from "../../../common/required.ts";
import type { Writing } from "../../api/pipe/sink.ts";

const KIND = { layout1: 0x55n, repair: 0x56n, copy: 0x57n, trial: 0x58n };
const KIND_AT = 56n;
const PART_BITS = 24;
const WRITER_BITS = 32;

function hashOf(text: string, bits: number): bigint {
  const digest = createHash("sha256").update(text).digest();
  return BigInt(digest.readUIntBE(0, bits / 8));
}

function inLayout1(writer: bigint, part: bigint): bigint {
  return (KIND.layout1 << KIND_AT) | (writer << BigInt(PART_BITS)) | part;
}

function inLayout2(kind: bigint, writer: bigint, part: bigint): bigint {
  return (kind << KIND_AT) | (part << BigInt(WRITER_BITS)) | writer;
}

/** The hash of the writer that an id names. Undefined for an id that is no writer's. */
function writerIn(producerId: bigint): bigint | undefined {
  const kind = producerId >> KIND_AT;
  if (kind === KIND.layout1) return BigInt.asUintN(WRITER_BITS, producerId >> BigInt(PART_BITS));
  return kind === KIND.copy || kind === KIND.repair ? BigInt.asUintN(WRITER_BITS, producerId) : undefined;
}

export function producerIdOf({ writer, part, idLayout }: Pick<Writing, "writer" | "part" | "idLayout">): bigint {
  const [ofWriter, ofPart] = [hashOf(writer, WRITER_BITS), part === undefined ? 0n : hashOf(part, PART_BITS) | 1n];
  return idLayout === 2 ? inLayout2(KIND.copy, ofWriter, ofPart) : inLayout1(ofWriter, ofPart);
}

/**
 * A new id for repairs, among the ids of the writer that has `producerId`, and in the same layout. Its part is random,
 * so that the broker is unlikely to know the id, and its sequence can start at zero.
 */
export function newRepairId(producerId: bigint): bigint {
  const writer = required(writerIn(producerId), "the writer of a repair");
  const part = BigInt(2 * randomInt(1, 2 ** (PART_BITS - 1)));
  return producerId >> KIND_AT === KIND.layout1 ? inLayout1(writer, part) : inLayout2(KIND.repair, writer, part);
}

export function isRepairId(producerId: bigint): boolean {
  const [kind, part] = [producerId >> KIND_AT, BigInt.asUintN(PART_BITS, producerId)];
  return kind === KIND.repair || (kind === KIND.layout1 && part !== 0n && part % 2n === 0n);
}

/** An id that the broker is unlikely to know, and that belongs to no writer. */
export function newTrialId(): bigint {
  return (KIND.trial << KIND_AT) | BigInt(randomInt(2 ** 48 - 1));
}

/**
 * Returns a test of whether a producer id belongs to one of these writers, or to any of their parts or repairs. Either
 * layout counts, since an active-active link that is made again has the same writers as before.
 */
export function writtenByAny(writers: readonly string[]): (producerId: bigint) => boolean {
  const hashes = new Set<bigint | undefined>(writers.map((writer) => hashOf(writer, WRITER_BITS)));
  // Every batch is tested, bigint arithmetic is slow, and most batches have the producer of the one before.
  let last: { producerId: bigint; isWritten: boolean } | undefined;
  return (producerId) => {
    if (last?.producerId !== producerId) last = { producerId, isWritten: hashes.has(writerIn(producerId)) };
    return last.isWritten;
  };
}
