// CRC-32C is linear: changing some bytes changes the checksum by an amount that depends only on that change and on how
// many bytes follow it. So a batch's header can be rewritten without reading its records again.
// The numbers here are polynomials over GF(2), with the coefficient of x⁰ in the highest of 32 bits.

const POLYNOMIAL = 0x82f63b78 | 0;
const ONE = 1 << 31;
const DIGITS = 256;

function multiply(left: number, right: number): number {
  let product = 0;
  for (let rest = left, term = right; rest !== 0; rest <<= 1) {
    product ^= term & (rest >> 31);
    term = (term >>> 1) ^ (POLYNOMIAL & -(term & 1));
  }
  return product;
}

/** Multiplying by this moves a remainder past one byte. */
const ONE_BYTE = ONE >>> 8;
const BY_BYTE = Int32Array.from({ length: DIGITS }, (_, byte) => multiply(byte, ONE_BYTE));

/** For each of a length's four base-256 digits, and each value of it, what moves a remainder past that many bytes. */
const FACTORS = new Int32Array(4 * DIGITS);
for (let at = 0, step = ONE_BYTE; at < FACTORS.length; at += DIGITS) {
  let factor = ONE;
  for (let digit = 0; digit < DIGITS; digit++) {
    FACTORS[at + digit] = factor;
    factor = multiply(factor, step);
  }
  step = factor;
}

/** What the bytes from `from` up to `to` would add to a checksum that ended with them. */
export function remainderOf(bytes: Buffer, from: number, to: number): number {
  let remainder = 0;
  for (let at = from; at < to; at++)
    remainder = (remainder >>> 8) ^ (BY_BYTE[(remainder ^ (bytes[at] as number)) & 255] as number);
  return remainder;
}

/** The checksum once a stretch with the remainder `before` has the remainder `after`, and `following` bytes follow it. */
export function amendChecksum(checksum: number, before: number, after: number, following: number): number {
  let change = before ^ after;
  for (let at = 0, rest = following; rest > 0; at += DIGITS, rest >>>= 8)
    change = multiply(change, FACTORS[at + (rest & 255)] as number);
  return (checksum ^ change) >>> 0;
}
