import { Output } from "./output.ts";

const XERIAL_MAGIC = Buffer.from("\x82SNAPPY\0", "latin1");
const XERIAL_HEADER_BYTES = 16;

/**
 * Decodes snappy into at most `most` bytes, a limit that the Kafka library's decoder lacks. Java clients write blocks
 * in Xerial's framing, and other clients write one bare block.
 */
export function unsnappy(input: Buffer, most: number): Buffer {
  const output = new Output(input, most);
  if (!input.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) readBlock(input, 0, output);
  else
    for (let at = XERIAL_HEADER_BYTES; at < input.length; ) {
      const end = at + 4 + input.readUInt32BE(at);
      if (end > input.length) throw new RangeError("A block is cut short.");
      readBlock(input.subarray(0, end), at + 4, output);
      at = end;
    }
  return output.bytes;
}

/** Decodes the block that runs from `from` to the end of `input`. */
function readBlock(input: Buffer, from: number, output: Output): void {
  const start = output.length;
  let [at, size] = [from, 0];
  const read = (bytes: number): number => {
    at += bytes;
    return input.readUIntLE(at - bytes, bytes);
  };
  for (let byte = 128, scale = 1; byte >= 128; scale *= 128) {
    byte = read(1);
    size += (byte & 127) * scale;
  }
  while (at < input.length) {
    const tag = read(1);
    const [kind, rest] = [tag & 3, tag >> 2];
    if (kind === 0) {
      const count = 1 + (rest < 60 ? rest : read(rest - 59));
      output.literal(at, count, input.length);
      at += count;
    } else if (kind === 1) output.repeat(((rest >> 3) << 8) | read(1), 4 + (rest & 7), start);
    else output.repeat(read(kind === 2 ? 2 : 4), 1 + rest, start);
  }
  if (output.length - start !== size) throw new RangeError("A block is not of the size that it claims.");
}
