import type { LimitFunction } from "p-limit";
import type { Source } from "../../api/copying.ts";
import type { PartitionId } from "../../api/offsets.ts";
import type { CopiedPartition } from "./copied-partition.ts";
import { locate } from "./locate.ts";

/** Translates one reader's source offsets, such as a group's, to the target's. */
export class OffsetTranslator {
  readonly #source: Source;
  readonly #fewSearches: LimitFunction;
  /** By partition, what the brokers last told of an offset that the map was unsure of. */
  readonly #located = new Map<PartitionId, { source: number; target: number }>();

  constructor(source: Source, fewSearches: LimitFunction) {
    this.#source = source;
    this.#fewSearches = fewSearches;
  }

  /** The lowest offset on the target of any record at or past `source`, or the end of the copies if there is none yet. */
  async translate({ state, logs }: CopiedPartition, source: number): Promise<number> {
    const { target, unsure } = state.map.lookUp(source);
    const known = Math.min(target, state.mappedBelow);
    if (unsure.length === 0) return known;
    let located = this.#located.get(logs.into.id);
    if (located?.source !== source) {
      located = { source, target: Number.POSITIVE_INFINITY };
      for (const segment of unsure) {
        const found = await this.#fewSearches(() => locate(this.#source, logs.into, segment, source));
        if (found?.exact) state.map.split(segment, source, found.target);
        located.target = Math.min(located.target, found?.target ?? segment.target);
      }
      this.#located.set(logs.into.id, located);
    }
    return Math.min(known, located.target);
  }
}
