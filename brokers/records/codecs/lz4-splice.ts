// Builds an LZ4 frame from the blocks of other frames, and replaces the first bytes of each without unpacking it.
// A block is a series of sequences. Each has literal bytes, then a match that repeats earlier output. A match is
// addressed backwards from its own position, so the bytes before all that any match repeats can be changed freely.
import { FLAGS, MAGIC, STORED } from "./lz4.ts";

/** The magic number, then "independent blocks of at most 64 KiB, and no checksums", then that descriptor's checksum. */
const FRAME_HEADER = Buffer.from("04224d18604082", "hex");
/** Leaves room within 64 KiB for a longer beginning. */
const MAX_BLOCK_BYTES = 63 * 1024;
/** A token has four bits for each of its two lengths. This value says that bytes follow which add to the length. */
const LONG = 15;
const MIN_MATCH_BYTES = 4;

export interface Lz4Block {
  input: Buffer;
  /** The token of the first sequence. Undefined for a block that is stored uncompressed. */
  token: number | undefined;
  /** Where in `input` the first sequence's literals are, and how many there are. */
  literalsStart: number;
  literals: number;
  end: number;
  unpackedBytes: number;
  /** How many of the first literals no match repeats. */
  replaceableBytes: number;
}

/** The block of the frame that runs from `from` to the end of `input`, if it has just one, which is small and sound. */
export function loneBlockIn(input: Buffer, from: number): Lz4Block | undefined {
  const flags = input.readUInt8(from + 4);
  if (input.readUInt32LE(from) !== MAGIC || flags >> 6 !== 1 || flags & FLAGS.dictionary) return undefined;
  const start = from + (flags & FLAGS.contentSize ? 19 : 11);
  const header = input.readUInt32LE(start - 4);
  const size = header & 0x7fff_ffff;
  const end = start + size;
  const endMark = end + (flags & FLAGS.blockChecksum ? 4 : 0);
  const frameEnd = endMark + (flags & FLAGS.contentChecksum ? 8 : 4);
  if (size > MAX_BLOCK_BYTES || frameEnd !== input.length || input.readUInt32LE(endMark) !== 0) return undefined;
  if (header < STORED) return measure(input, start, end);
  return {
    input,
    token: undefined,
    literalsStart: start,
    literals: size,
    end,
    unpackedBytes: size,
    replaceableBytes: size,
  };
}

/** Walks a compressed block's sequences, and copies nothing. The frame's end mark, all zeros, stops any overrun. */
function measure(input: Buffer, start: number, end: number): Lz4Block | undefined {
  let literalsStart = 0;
  let firstLiterals = 0;
  let unpackedBytes = 0;
  let replaceableBytes = 0;
  for (let at = start; at < end; ) {
    const token = input[at++] as number;
    let literals = token >> 4;
    for (let byte = literals === LONG ? 255 : 0; byte === 255; literals += byte) byte = input[at++] as number;
    if (literalsStart === 0) {
      literalsStart = at;
      firstLiterals = literals;
      replaceableBytes = literals;
    }
    at += literals;
    unpackedBytes += literals;
    if (at === end && unpackedBytes <= MAX_BLOCK_BYTES)
      return {
        input,
        token: input[start],
        literalsStart,
        literals: firstLiterals,
        end,
        unpackedBytes,
        replaceableBytes,
      };
    if (at + 2 > end) return undefined;
    const distance = (input[at++] as number) | ((input[at++] as number) << 8);
    if (distance === 0) return undefined;
    replaceableBytes = Math.min(replaceableBytes, unpackedBytes - distance);
    let matched = token & LONG;
    for (let byte = matched === LONG ? 255 : 0; byte === 255; matched += byte) byte = input[at++] as number;
    unpackedBytes += MIN_MATCH_BYTES + matched;
  }
  return undefined;
}

/** Like the other functions that write, returns the position after what it wrote. */
export function beginFrame(output: Buffer): number {
  return FRAME_HEADER.copy(output);
}

export function endFrame(output: Buffer, at: number): number {
  return output.writeUInt32LE(0, at);
}

/** Writes the block at `from`, with its first `oldBytes` replaced by the first `newBytes` of `beginning`. */
export function appendBlock(
  output: Buffer,
  from: number,
  { input, token, literalsStart, literals, end }: Lz4Block,
  oldBytes: number,
  beginning: Buffer,
  newBytes: number,
): number {
  const start = from + 4;
  let at = start;
  if (token !== undefined) {
    const length = literals - oldBytes + newBytes;
    output[at++] = (Math.min(length, LONG) << 4) | (token & LONG);
    for (let rest = length - LONG; rest >= 0; rest -= 255) output[at++] = Math.min(rest, 255);
  }
  for (let index = 0; index < newBytes; index++) output[at++] = beginning[index] as number;
  at += input.copy(output, at, literalsStart + oldBytes, end);
  output.writeUInt32LE(at - start + (token === undefined ? STORED : 0), from);
  return at;
}
