import type { LimitFunction } from "p-limit";
import type { PartitionId } from "../../api/model/offsets.ts";
import type { Source } from "../../api/pipe/source.ts";
import type { CopiedPartition } from "./copied-partition.ts";
import { locate } from "./locate.ts";

/**
 * Translates one group's positions from source offsets to target offsets.
 *
 * The invariant is that a consumer never skips a record: the answer is at or below the copy of every record that the
 * group has not read. An answer that is too low only repeats records, so every doubt is resolved downwards:
 * - The answer is the lowest copy of any unread record, not the copy of the next one, because recovered stranded
 *   records are in another order on the two sides.
 * - The answer never passes the end of the mapped copies, since the group's next record may not be copied yet.
 * - Where the map has been thinned, the copy is searched for. If it is not found, the answer is its segment's start.
 *
 * Records that exist only on the target are not in the map. `KafkaPositionSyncer` lowers the answer for those.
 */
export class OffsetTranslator {
  readonly #source: Source;
  readonly #fewSearches: LimitFunction;
  /** By partition, the result of the last search, which serves again for as long as the group does not move. */
  readonly #located = new Map<PartitionId, { source: number; target: number }>();

  /** `fewSearches` limits how many searches read the logs at once, across all groups. */
  constructor(source: Source, fewSearches: LimitFunction) {
    this.#source = source;
    this.#fewSearches = fewSearches;
  }

  /**
   * The lowest target offset of any record at or past `source`, or the end of the copies if none has been copied yet.
   */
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
