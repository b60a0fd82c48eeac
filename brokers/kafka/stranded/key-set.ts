/**
 * A hash of 52 bits, which stays an exact number when a partition's index is added. If two keys share a hash, the
 * only cost is that a record is diverted.
 */
export function hashOfKey(key: Buffer): number {
  let [low, high] = [0x811c9dc5, key.length];
  for (const byte of key) {
    low = Math.imul(low ^ byte, 0x9e3779b1);
    low ^= low >>> 15;
    high = Math.imul(high + byte + 1, 0x85ebca6b);
    high ^= high >>> 13;
  }
  return (Math.imul(high ^ low, 0xc2b2ae35) >>> 12) * 2 ** 32 + (low >>> 0);
}

/** Stands for a key in one partition, as opposed to the key anywhere in its topic. */
export function inPartition(hash: number, index: number): number {
  return hash + index + 1;
}

const WRITTEN = 1;
const WRITTEN_ELSEWHERE = 2;

/**
 * A fixed set of the hashes of stranded keys, with what the serving side has done to each key since. It takes nine
 * bytes for each hash, however long the keys are.
 */
export class KeySet {
  readonly #hashes: Float64Array;
  readonly #flags: Uint8Array;

  constructor(hashes: readonly number[]) {
    this.#hashes = Float64Array.from(hashes).sort();
    this.#flags = new Uint8Array(hashes.length);
  }

  has(hash: number): boolean {
    return this.#find(hash) !== undefined;
  }

  /** Notes that the serving side has written the key. Does nothing for a hash that is not in the set. */
  noteWritten(hash: number): void {
    this.#set(hash, WRITTEN);
  }

  /**
   * Notes that the serving side has written the key to a partition in which the key is not stranded, as it may after
   * partitions are added. The key's newest value may then be outside the stranded record's own partition.
   */
  noteWrittenElsewhere(hash: number): void {
    this.#set(hash, WRITTEN_ELSEWHERE);
  }

  wasWrittenElsewhere(hash: number): boolean {
    return this.#isSet(hash, WRITTEN_ELSEWHERE);
  }

  /** False too for a hash that is not in the set, whose key nobody has looked for. Ask `has` to tell the two apart. */
  wasWritten(hash: number): boolean {
    return this.#isSet(hash, WRITTEN);
  }

  #set(hash: number, flag: number): void {
    const at = this.#find(hash);
    if (at !== undefined) this.#flags[at] = (this.#flags[at] as number) | flag;
  }

  #isSet(hash: number, flag: number): boolean {
    const at = this.#find(hash);
    return at !== undefined && ((this.#flags[at] as number) & flag) !== 0;
  }

  #find(hash: number): number | undefined {
    let [from, to] = [0, this.#hashes.length];
    while (from < to) {
      const middle = (from + to) >>> 1;
      if ((this.#hashes[middle] as number) < hash) from = middle + 1;
      else to = middle;
    }
    return this.#hashes[from] === hash ? from : undefined;
  }
}
