import { sum } from "../../../common/collections.ts";
import { FOREVER_MS } from "../../../common/duration.ts";
import type { ChildRef } from "../../api/model/topics.ts";
import type { ChildProgress } from "../../api/pipe/source.ts";
import type { NaradClient } from "../client.ts";
import { ageSecondsOf, firstOffset, type Replayed, replay } from "../replay.ts";
import { type NaradTopic, readTopic, trueEnd } from "../topics.ts";
import { type Mark, Marks } from "./child-marks.ts";
import { CLOCK_SLACK_MS, FanOut, lowerBounds } from "./fan-out.ts";

const ESTIMATE_EVERY_MS = 10_000;

/**
 * Works out which of a parent's records the consumers of one child have finished with. A child has offsets of its own,
 * so each mark says that the parent's records below `parent` are all in the child below `child`.
 */
export class SourceChild {
  readonly ref: ChildRef;
  readonly #client: NaradClient;
  readonly #fanOut: FanOut;
  readonly #marks = new Marks();
  #latest: { mark: Mark; parent: NaradTopic; child: NaradTopic } | undefined;
  #progress: ChildProgress = { inParent: [], outlivesParent: false };
  #estimatedAtMs = Number.NEGATIVE_INFINITY;

  constructor(client: NaradClient, parent: string, ref: ChildRef) {
    this.ref = ref;
    this.#client = client;
    this.#fanOut = new FanOut(client, parent, ref);
  }

  /** `pending` was read after `parent`. While it is unknown, nothing is taken to have reached the child. */
  async mark(parent: NaradTopic, pending: number | undefined): Promise<void> {
    const upper = await this.#fanOut.upperBounds(parent.bounds);
    const child = await readTopic(this.#client, { name: this.ref.name });
    const lower = pending === undefined ? upper.map(() => 0) : lowerBounds(parent.bounds, pending, upper);
    const fed = lower.map((offset, index) => Math.max(offset, this.#latest?.mark.parent[index] ?? 0));
    this.#latest = { mark: { parent: fed, child: child.bounds.map(trueEnd) }, parent, child };
    this.#marks.add(this.#latest.mark);
  }

  /** `frontier` is the child's own ack frontier. */
  async progress(frontier: readonly number[]): Promise<ChildProgress> {
    const passed = this.#marks.lastWithin("child", frontier);
    if (passed) this.#raise({ inParent: [...passed.parent], outlivesParent: false });
    else if (performance.now() - this.#estimatedAtMs > ESTIMATE_EVERY_MS) {
      this.#raise(await this.#estimate(frontier));
      this.#estimatedAtMs = performance.now();
    }
    return this.#progress;
  }

  #raise({ inParent, outlivesParent }: ChildProgress): void {
    const highest = inParent.map((offset, index) => Math.max(offset, this.#progress.inParent[index] ?? offset));
    this.#progress = { inParent: highest, outlivesParent };
  }

  /**
   * For consumers that are behind every mark. The records since their oldest unconsumed one are the last that the child
   * was fed, so none of them is further than their number from the latest mark. The result can be below zero.
   */
  async #estimate(frontier: readonly number[]): Promise<ChildProgress> {
    if (!this.#latest) return this.#progress;
    const { mark, parent, child } = this.#latest;
    // If a partition's oldest unconsumed record is hidden, nothing says when that was fed.
    if (child.bounds.some(({ end, hiddenEnd }, index) => hiddenEnd && end <= (frontier[index] ?? 0)))
      return this.#progress;
    const heads = await this.#recordsAt(child, frontier);
    const sinceMs = Math.min(...heads.map((head) => head?.timestampMs ?? 0)) - CLOCK_SLACK_MS;
    const counts = await Promise.all(
      child.bounds.map(async (bounds, index) => {
        const isSince = async (offset: number): Promise<boolean> =>
          ((await replay(this.#client, child.name, index, offset))?.timestampMs ?? sinceMs) >= sinceMs;
        return trueEnd(bounds) - (await firstOffset(bounds.oldest, bounds.end, isSince));
      }),
    );
    return {
      inParent: mark.parent.map((offset) => offset - sum(counts)),
      outlivesParent: await this.#outlives(parent, heads),
    };
  }

  /** Whether one of these records of the child is older than anything that the parent can have for it. */
  async #outlives(parent: NaradTopic, heads: (Replayed | undefined)[]): Promise<boolean> {
    const { delayMs } = this.ref;
    if (parent.bounds.some(({ oldest }) => oldest > 0))
      return heads.some((head) => head && 1000 * ageSecondsOf(head) + delayMs > (parent.retentionMs ?? FOREVER_MS));
    const firsts = await this.#recordsAt(parent, []);
    const firstFedMs = Math.min(...firsts.map((first) => first?.timestampMs ?? 0)) + delayMs;
    return heads.some((head) => head && head.timestampMs < firstFedMs - CLOCK_SLACK_MS);
  }

  /** The record at each of `offsets`, for the partitions that reach that far. An unreadable one is undefined. */
  #recordsAt({ name, bounds }: NaradTopic, offsets: readonly number[]): Promise<(Replayed | undefined)[]> {
    return Promise.all(
      bounds.flatMap(({ oldest, end }, index) => {
        const offset = Math.max(oldest, offsets[index] ?? 0);
        return offset < end ? [replay(this.#client, name, index, offset)] : [];
      }),
    );
  }
}
