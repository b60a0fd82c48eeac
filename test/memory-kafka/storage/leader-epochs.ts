interface EpochStart {
  epoch: number;
  offset: number;
}

/** Where each leader epoch begins in one log, by the rules of Kafka's `LeaderEpochFileCache`. */
export class LeaderEpochs {
  #starts: EpochStart[] = [];

  /** An earlier epoch that took no write is forgotten. */
  begin(epoch: number, offset: number): void {
    this.dropFrom(offset);
    this.#starts.push({ epoch, offset });
  }

  dropFrom(end: number): void {
    this.#starts = this.#starts.filter(({ offset }) => offset < end);
  }

  dropBefore(start: number): void {
    const covering = this.#starts.findLast(({ offset }) => offset <= start);
    if (covering)
      this.#starts = [{ ...covering, offset: start }, ...this.#starts.filter(({ offset }) => offset > start)];
  }

  /** The epoch at the log's start. */
  get earliest(): number {
    return this.#starts[0]?.epoch ?? -1;
  }

  /** The latest epoch that is no later than `asked`, and where it ends. Both are -1 for an epoch still to come. */
  endOf(asked: number, logEnd: number): EpochStart {
    if (asked === this.#starts.at(-1)?.epoch) return { epoch: asked, offset: logEnd };
    const later = this.#starts.find(({ epoch }) => epoch > asked);
    if (asked < 0 || !later) return { epoch: -1, offset: -1 };
    return { epoch: this.#starts.findLast(({ epoch }) => epoch <= asked)?.epoch ?? asked, offset: later.offset };
  }
}
