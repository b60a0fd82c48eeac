/** The payload unpacks to more than it may. */
export class TooLarge extends Error {}

/** From a decoder that fails in the same way for a payload that unpacks to too much and for a malformed one. */
export class TooLargeOrCorrupt extends Error {}

/** For fewer bytes than this, a loop is quicker than a call into the runtime. */
const SHORT_BYTES = 64;
/** Short runs are copied a word at a time, which may write a little past their end. */
const WORD_BYTES = 4;
/** The output's first size, which is enough for most batches of one record. */
const FIRST_BYTES = 1536;

const viewOf = ({ buffer, byteOffset, length }: Buffer): DataView => new DataView(buffer, byteOffset, length);

/**
 * The buffer that a snappy or LZ4 decoder writes to. It grows with what is written, whatever size the input claims,
 * and throws `TooLarge` beyond `most` bytes.
 */
export class Output {
  readonly #input: Buffer;
  readonly #inputView: DataView;
  readonly #most: number;
  #bytes = Buffer.allocUnsafe(FIRST_BYTES + WORD_BYTES);
  #view = viewOf(this.#bytes);
  #room: number;
  #length = 0;

  constructor(input: Buffer, most: number) {
    this.#input = input;
    this.#inputView = viewOf(input);
    this.#most = most;
    this.#room = Math.min(most, FIRST_BYTES);
  }

  get length(): number {
    return this.#length;
  }

  get bytes(): Buffer {
    return this.#bytes.subarray(0, this.#length);
  }

  /** Copies `count` bytes of the input from `from`. They must lie before `end`. */
  literal(from: number, count: number, end: number): void {
    if (from + count > end) throw new RangeError("A literal is cut short.");
    const at = this.#extend(count);
    if (count > SHORT_BYTES || from + count + WORD_BYTES > this.#input.length)
      this.#input.copy(this.#bytes, at, from, from + count);
    else copyWords(this.#inputView, from, this.#view, at, count);
  }

  /** Repeats `count` bytes from `distance` bytes back, which must not be before `floor`. The two ranges may overlap. */
  repeat(distance: number, count: number, floor: number): void {
    const from = this.#length - distance;
    if (distance === 0 || from < floor) throw new RangeError("A match points outside the output.");
    const at = this.#extend(count);
    if (count <= SHORT_BYTES && distance >= WORD_BYTES) copyWords(this.#view, from, this.#view, at, count);
    else this.#repeatLong(from, at, count);
  }

  #repeatLong(from: number, at: number, count: number): void {
    const bytes = this.#bytes;
    if (count <= SHORT_BYTES)
      for (let index = 0; index < count; index++) bytes[at + index] = bytes[from + index] as number;
    else if (from + count <= at) bytes.copyWithin(at, from, from + count);
    else bytes.fill(bytes.subarray(from, at), at, at + count);
  }

  /** Makes room for `count` more bytes, and returns their position. */
  #extend(count: number): number {
    const at = this.#length;
    if (at + count > this.#room) this.#grow(at + count);
    this.#length = at + count;
    return at;
  }

  #grow(needed: number): void {
    if (needed > this.#most) throw new TooLarge();
    this.#room = Math.min(this.#most, 2 * needed);
    const grown = Buffer.allocUnsafe(this.#room + WORD_BYTES);
    grown.set(this.#bytes);
    [this.#bytes, this.#view] = [grown, viewOf(grown)];
  }
}

function copyWords(source: DataView, from: number, target: DataView, at: number, count: number): void {
  for (let index = 0; index < count; index += WORD_BYTES)
    target.setInt32(at + index, source.getInt32(from + index, true), true);
}
