import { Output } from "./output.ts";

export const MAGIC = 0x184d2204;
const SKIPPABLE_MAGIC = 0x184d2a5;
export const FLAGS = { dictionary: 1, contentChecksum: 4, contentSize: 8, blockChecksum: 16 };
export const STORED = 2 ** 31;

/**
 * Decodes LZ4 frames into at most `most` bytes, a limit that the Kafka library's decoder lacks. The frames' checksums
 * are not verified, since the batch's checksum covers them.
 */
export function unlz4(input: Buffer, most: number): Buffer {
  const output = new Output(input, most);
  for (let at = 0; at < input.length; ) {
    const magic = input.readUInt32LE(at);
    if (magic === MAGIC) at = readFrame(input, at + 4, output);
    else if (magic >>> 4 === SKIPPABLE_MAGIC) at += 8 + input.readUInt32LE(at + 4);
    else throw new RangeError("This is no frame.");
    if (at > input.length) throw new RangeError("A frame is cut short.");
  }
  return output.bytes;
}

/** Decodes the frame whose descriptor is at `from`, and returns the position after the frame. */
function readFrame(input: Buffer, from: number, output: Output): number {
  const flags = input.readUInt8(from);
  if (flags >> 6 !== 1 || flags & FLAGS.dictionary) throw new RangeError("This kind of frame is unknown.");
  const start = output.length;
  for (let at = from + (flags & FLAGS.contentSize ? 11 : 3); ; ) {
    const header = input.readUInt32LE(at);
    const size = header & 0x7fff_ffff;
    at += 4;
    if (header === 0) return at + (flags & FLAGS.contentChecksum ? 4 : 0);
    if (at + size > input.length) throw new RangeError("A block is cut short.");
    if (header >= STORED) output.literal(at, size, input.length);
    else readBlock(input, at, at + size, output, start);
    at += size + (flags & FLAGS.blockChecksum ? 4 : 0);
  }
}

/**
 * Decodes one block. It indexes the input directly, for speed: this is most of the work of merging batches. A read
 * past the input's end gives 0, and the bounds checks that follow reject the block.
 */
function readBlock(input: Buffer, from: number, end: number, output: Output, floor: number): void {
  for (let at = from; at < end; ) {
    const token = input[at++] as number;
    let literals = token >> 4;
    for (let byte = literals === 15 ? 255 : 0; byte === 255; literals += byte) byte = input[at++] ?? 0;
    output.literal(at, literals, end);
    at += literals;
    if (at === end) return;
    const distance = (input[at++] as number) | ((input[at++] ?? 0) << 8);
    let matched = token & 15;
    for (let byte = matched === 15 ? 255 : 0; byte === 255; matched += byte) byte = input[at++] ?? 0;
    if (at < end) output.repeat(distance, 4 + matched, floor);
  }
  throw new RangeError("A block is cut short.");
}
