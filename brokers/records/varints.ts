// Kafka's variable-length integers: zigzag encoded, with seven bits to a byte. Every record has several, so those
// that fit in a number are spared the cost of a bigint.

export const MAX_VARINT_BYTES = 10;
/** What seven bytes can encode, which is well within a number's exact range. */
const NUMBER_LIMIT = 2 ** 49;
/** Below this, a value's zigzag form fits the 32 bits of JavaScript's shifts, which are quicker than its division. */
const SMALL_LIMIT = 2 ** 30;

export class VarintReader {
  at = 0;
  readonly #bytes: Buffer;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  read(): number | bigint {
    const from = this.at;
    // Most take one or two bytes. Past the end, both comparisons fail.
    const first = this.#bytes[from] as number;
    if (first < 128) return this.#short(first, 1);
    const second = this.#bytes[from + 1] as number;
    if (second < 128 && from >= 0) return this.#short((first & 127) | (second << 7), 2);
    for (let zigzag = 0, weight = 1; weight < NUMBER_LIMIT; weight *= 128) {
      const byte = this.#bytes.readUInt8(this.at++);
      zigzag += (byte & 127) * weight;
      if (byte < 128) return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
    }
    this.at = from;
    return this.#readLong();
  }

  #short(zigzag: number, bytes: number): number {
    this.at += bytes;
    return (zigzag >> 1) ^ -(zigzag & 1);
  }

  #readLong(): bigint {
    let zigzag = 0n;
    for (let shift = 0n; shift < 64n; shift += 7n) {
      const byte = this.#bytes.readUInt8(this.at++);
      zigzag |= BigInt(byte & 127) << shift;
      if (byte < 128) return (zigzag >> 1n) ^ -(zigzag & 1n);
    }
    throw new RangeError("A number does not end.");
  }
}

/** Writes `value` at `from`, and returns the position after it. A bigint is taken as 64 bits. */
export function writeVarint(bytes: Buffer, from: number, value: number | bigint): number {
  const near = Number(value);
  if (near >= 0 && near < SMALL_LIMIT) return writeSmall(bytes, from, near << 1);
  if (Math.abs(near) >= NUMBER_LIMIT) return writeLong(bytes, from, BigInt.asIntN(64, BigInt(value)));
  let at = from;
  let rest = near < 0 ? -2 * near - 1 : 2 * near;
  for (; rest > 127; rest = Math.floor(rest / 128)) bytes[at++] = (rest % 128) + 128;
  bytes[at] = rest;
  return at + 1;
}

/** How many bytes `writeVarint` takes for this value. */
export function varintBytes(value: number): number {
  let bytes = 1;
  for (let limit = 64; value >= limit || value < -limit; limit *= 128) bytes++;
  return bytes;
}

function writeSmall(bytes: Buffer, from: number, zigzag: number): number {
  let at = from;
  let rest = zigzag;
  for (; rest > 127; rest >>= 7) bytes[at++] = (rest & 127) | 128;
  bytes[at] = rest;
  return at + 1;
}

function writeLong(bytes: Buffer, from: number, value: bigint): number {
  let at = from;
  let rest = BigInt.asUintN(64, (value << 1n) ^ (value >> 63n));
  for (; rest > 127n; rest >>= 7n) bytes[at++] = Number(rest & 127n) | 128;
  bytes[at] = Number(rest);
  return at + 1;
}
