import { createHash, randomInt } from "node:crypto";

/**
 * A writer's producer id follows from its name, so nothing needs journalling before its first write. The top byte
 * keeps it clear of the ids that brokers hand out, which count up from zero. The low bits tell a writer's parts apart.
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
 * An id for repairs, among those of the writer that has `producerId`. Its low bits are even and not zero, which no
 * other part's are. They are random, so that its sequence can start at zero.
 */
export function newRepairId(producerId: bigint): bigint {
  const family = (producerId >> PART_BITS) << PART_BITS;
  return family | BigInt(2 * randomInt(1, 2 ** (Number(PART_BITS) - 1)));
}

export function isRepairId(producerId: bigint): boolean {
  const part = BigInt.asUintN(Number(PART_BITS), producerId);
  return producerId >> 56n === PREFIX >> 56n && part !== 0n && part % 2n === 0n;
}

/** Tells whether a producer id is one of these writers', of any part. */
export function writtenByAny(writers: readonly string[]): (producerId: bigint) => boolean {
  const families = new Set(writers.map((writer) => producerIdOf(writer) >> PART_BITS));
  return (producerId) => producerId >= PREFIX && families.has(producerId >> PART_BITS);
}
