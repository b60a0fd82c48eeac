import { hash } from "node:crypto";
import type { KeyedRecord } from "../../brokers/records/chunks.ts";

/** A key's position is the first 32 bits of its hash. */
export const POSITIONS = 2 ** 32;
/** A table of this many slots takes about 19 MiB. */
export const MAX_SLOTS = 2 ** 19;
const MAX_LOAD = 0.75;
/** 96 bits tell keys apart, and 64 bits the values of one key. */
const KEY_WORDS = 3;
const WORDS = KEY_WORDS + 2;

const USED = 1;
const LIVE_ON_SOURCE = 2;
const LIVE_ON_TARGET = 4;
const SAME_VALUE = 8;
const REWRITTEN = 16;

/** A key that the sides disagree on, as the offset of its last record on each. Undefined where it has no value. */
export interface Difference {
  source: number | undefined;
  target: number | undefined;
}

interface Slots {
  flags: Uint8Array;
  /** The key's hash, then that of its value on the source. */
  words: Uint32Array;
  /** The offset of the key's last record on the source, then that of its last record on the target. */
  offsets: Float64Array;
}

function digestOf(bytes: Buffer): Buffer {
  return hash("sha256", bytes, "buffer");
}

function emptySlots(count: number): Slots {
  return { flags: new Uint8Array(count), words: new Uint32Array(count * WORDS), offsets: new Float64Array(count * 2) };
}

/**
 * The last record of each key on both sides, as hashes, in fixed memory. It covers the keys at the positions `from` to
 * `to`. When it fills up it lowers `to` and forgets the keys past that, which then need another table.
 * Give it all of the source's records, in order, before the target's.
 */
export class KeyTable {
  readonly from: number;
  #to: number;
  #slots: Slots;
  #used = 0;

  constructor({ from, to }: { from: number; to: number }, slots: number) {
    this.from = from;
    this.#to = to;
    this.#slots = emptySlots(slots);
  }

  get to(): number {
    return this.#to;
  }

  noteSource({ key, value, offset }: KeyedRecord): void {
    const slot = this.#claim(key);
    if (slot === undefined) return;
    const { words, offsets } = this.#slots;
    offsets[2 * slot] = offset;
    this.#set(slot, LIVE_ON_SOURCE, value !== null);
    if (value === null) return;
    const digest = digestOf(value);
    words[slot * WORDS + KEY_WORDS] = digest.readUInt32BE(0);
    words[slot * WORDS + KEY_WORDS + 1] = digest.readUInt32BE(4);
  }

  noteTarget({ key, value, offset }: KeyedRecord): void {
    const slot = this.#claim(key);
    if (slot === undefined) return;
    const { words, offsets } = this.#slots;
    const digest = value !== null && this.#has(slot, LIVE_ON_SOURCE) ? digestOf(value) : undefined;
    const isSame =
      digest !== undefined &&
      digest.readUInt32BE(0) === words[slot * WORDS + KEY_WORDS] &&
      digest.readUInt32BE(4) === words[slot * WORDS + KEY_WORDS + 1];
    offsets[2 * slot + 1] = offset;
    this.#set(slot, LIVE_ON_TARGET, value !== null);
    this.#set(slot, SAME_VALUE, isSame);
  }

  /** Notes that the flow is copying a newer record of this key, so that the key needs no repair. */
  noteRewritten({ key }: KeyedRecord): void {
    const slot = this.#claim(key);
    if (slot !== undefined) this.#set(slot, REWRITTEN, true);
  }

  /** Whether the table covers the key, and nothing newer has been copied for it. */
  mayRepair(key: Buffer): boolean {
    const digest = digestOf(key);
    return this.#covers(digest.readUInt32BE(0)) && !this.#has(this.#slotOf(digest), REWRITTEN);
  }

  *differences(): Generator<Difference> {
    const { flags, offsets } = this.#slots;
    for (let slot = 0; slot < flags.length; slot++) {
      if (!this.#has(slot, LIVE_ON_SOURCE | LIVE_ON_TARGET) || this.#has(slot, SAME_VALUE | REWRITTEN)) continue;
      yield {
        source: this.#has(slot, LIVE_ON_SOURCE) ? offsets[2 * slot] : undefined,
        target: this.#has(slot, LIVE_ON_TARGET) ? offsets[2 * slot + 1] : undefined,
      };
    }
  }

  #covers(position: number): boolean {
    return position >= this.from && position < this.#to;
  }

  #has(slot: number, anyOf: number): boolean {
    return ((this.#slots.flags[slot] as number) & anyOf) !== 0;
  }

  #set(slot: number, flag: number, on: boolean): void {
    const { flags } = this.#slots;
    flags[slot] = on ? (flags[slot] as number) | flag : (flags[slot] as number) & ~flag;
  }

  /** The key's slot, which is taken for the key if need be. Undefined if the table does not cover the key. */
  #claim(key: Buffer | null): number | undefined {
    if (key === null) return undefined;
    const digest = digestOf(key);
    while (this.#covers(digest.readUInt32BE(0))) {
      const slot = this.#slotOf(digest);
      if (this.#has(slot, USED)) return slot;
      if (this.#used + 1 > MAX_LOAD * this.#slots.flags.length) {
        this.#narrow();
        continue;
      }
      for (let word = 0; word < KEY_WORDS; word++)
        this.#slots.words[slot * WORDS + word] = digest.readUInt32BE(4 * word);
      this.#set(slot, USED, true);
      this.#used++;
      return slot;
    }
    return undefined;
  }

  /** Where the key is, or would go. The search starts from the hash's second word, as the first is not spread evenly. */
  #slotOf(digest: Buffer): number {
    const { flags, words } = this.#slots;
    const [first, second, third] = [digest.readUInt32BE(0), digest.readUInt32BE(4), digest.readUInt32BE(8)];
    for (let slot = second % flags.length; ; slot = (slot + 1) % flags.length) {
      const at = slot * WORDS;
      if (flags[slot] === 0 || (words[at] === first && words[at + 1] === second && words[at + 2] === third))
        return slot;
    }
  }

  #narrow(): void {
    if (this.#to - this.from <= 1) throw new Error("More keys share one hash position than the table has slots.");
    this.#to = this.from + Math.floor((this.#to - this.from) * MAX_LOAD);
    const old = this.#slots;
    const count = old.flags.length;
    const { flags, words, offsets } = emptySlots(count);
    this.#used = 0;
    for (const [index, flag] of old.flags.entries()) {
      if (flag === 0 || !this.#covers(old.words[index * WORDS] as number)) continue;
      let slot = (old.words[index * WORDS + 1] as number) % count;
      while (flags[slot] !== 0) slot = (slot + 1) % count;
      flags[slot] = flag;
      words.set(old.words.subarray(index * WORDS, (index + 1) * WORDS), slot * WORDS);
      offsets.set(old.offsets.subarray(index * 2, (index + 1) * 2), slot * 2);
      this.#used++;
    }
    this.#slots = { flags, words, offsets };
  }
}
