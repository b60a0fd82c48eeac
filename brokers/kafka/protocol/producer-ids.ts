import { createHash, randomInt } from "node:crypto";

/**
 * The top byte of every producer id that Understudy uses. It keeps them clear of the ids that brokers hand out, which
 * count up from zero.
 *
 * The next 32 bits are a hash of the writer seed, so nothing needs journalling before a writer's first write, and the
 * other side can recognise the link's own writes. The low 24 bits are zero for the flow itself, odd for a part (a
 * stranded range), and otherwise even for repairs.
 *
 * These ids are stored on the batches in users' topics, so their derivation must never change.
 */
const PREFIX = 0x55n << 56n;
const PART_BITS = 24n;

function hashOf(text: string, bytes: number): bigint {
  return BigInt(createHash("sha256").update(text).digest().readUIntBE(0, bytes));
}

export function producerIdOf(writer: string, part?: string): bigint {
  return PREFIX | (hashOf(writer, 4) << PART_BITS) | (part === undefined ? 0n : hashOf(part, 3) | 1n);
}

/**
 * A new id for repairs, among the ids of the writer that has `producerId`. The low bits are random, so that the
 * broker is unlikely to know the id, and its sequence can start at zero.
 */
export function newRepairId(producerId: bigint): bigint {
  const family = (producerId >> PART_BITS) << PART_BITS;
  return family | BigInt(2 * randomInt(1, 2 ** (Number(PART_BITS) - 1)));
}

export function isRepairId(producerId: bigint): boolean {
  const part = BigInt.asUintN(Number(PART_BITS), producerId);
  return producerId >> 56n === PREFIX >> 56n && part !== 0n && part % 2n === 0n;
}

/** Returns a test of whether a producer id belongs to one of these writers, or to any of their parts or repairs. */
export function writtenByAny(writers: readonly string[]): (producerId: bigint) => boolean {
  const families = new Set(writers.map((writer) => producerIdOf(writer) >> PART_BITS));
  return (producerId) => producerId >= PREFIX && families.has(producerId >> PART_BITS);
}
