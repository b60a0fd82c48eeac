import { z } from "zod";
import { getOrCreate, sum } from "../../../common/collections.ts";
import { offsetSchema, partitionId } from "../../api/model/offsets.ts";
import type { ChildRef, TopicRef } from "../../api/model/topics.ts";
import type { Consumed } from "../../api/pipe/source.ts";
import type { NaradClient } from "../client.ts";
import { readTopic, trueEnd } from "../topics.ts";
import { Acker } from "./acker.ts";
import { Marks } from "./child-marks.ts";
import { FanOut } from "./fan-out.ts";
import { gapSchema, watchGap } from "./gaps.ts";

export const standbyChildStateSchema = z.object({
  /** By partition of the source's child, what is known of records that left it unconsumed. */
  gaps: z.array(gapSchema),
  /** The records below these offsets may be the only ones left, so they stay unconsumed. */
  keepBelow: z.array(offsetSchema),
});
type StandbyChildState = z.infer<typeof standbyChildStateSchema>;

/**
 * Moves the consumers' position in one child on the standby, which Narad feeds from the parent's copies. Each mark says
 * that the child's records below `child` all came from the parent's below `parent`.
 */
export class StandbyChild {
  readonly ref: ChildRef;
  readonly state: StandbyChildState;
  readonly #client: NaradClient;
  readonly #parent: TopicRef;
  readonly #fanOut: FanOut;
  readonly #marks = new Marks();
  readonly #ackers = new Map<number, Acker>();
  #oldest: number[] = [];

  /** `parentStart` has the parent's ends on the standby when it joined the flow. */
  constructor(
    client: NaradClient,
    parent: TopicRef,
    ref: ChildRef,
    start: { parentStart: number[]; saved: StandbyChildState | undefined },
  ) {
    this.ref = ref;
    this.state = start.saved ?? { gaps: [], keepBelow: [] };
    this.#client = client;
    this.#parent = parent;
    this.#fanOut = new FanOut(client, parent.name, ref);
    this.#marks.add({ parent: start.parentStart, child: ref.targetStartOffsets });
  }

  async mark(): Promise<void> {
    const child = (await readTopic(this.#client, { name: this.ref.name })).bounds;
    const { bounds } = await readTopic(this.#client, this.#parent);
    const upper = await this.#fanOut.upperBounds(bounds);
    const parent = bounds.map((it, index) => (upper[index] === it.end ? trueEnd(it) : (upper[index] ?? 0)));
    const ends = child.map(({ end }) => end);
    this.#marks.add({ parent, child: ends });
    this.#oldest = child.map(({ oldest }) => oldest);
    if (!this.#hasNewGap()) return;
    this.state.keepBelow = ends;
    this.state.gaps = this.state.gaps.map((gap) => ({ ...gap, unresolved: undefined }));
  }

  /** Returns how many records have left the source's child unconsumed since the last call. */
  watchGaps({ offsets, bounds, unreadable }: Consumed): number {
    let gone = 0;
    for (let index = 0; ; index++) {
      const id = partitionId(this.ref.name, index);
      const [frontier, found] = [offsets[id], bounds[id]];
      if (frontier === undefined || !found) return gone;
      const before = this.state.gaps[index] ?? { acked: frontier, keepBelow: 0 };
      const watched = watchGap(before, { ...found, frontier, corrupt: unreadable?.[id] ?? 0 });
      this.state.gaps[index] = watched.gap;
      gone += watched.gone;
    }
  }

  isKeeping(): boolean {
    return this.#hasNewGap() || this.state.keepBelow.some((offset, index) => offset > (this.#oldest[index] ?? 0));
  }

  /** Acknowledges what came from the parent's records below `position`. Returns false if it stopped with more to do. */
  async ackFedBelow(position: readonly number[]): Promise<boolean> {
    const limits = this.#hasNewGap() ? [] : (this.#marks.lastWithin("parent", position)?.child ?? []);
    let isDone = true;
    for (const [index, limit] of limits.entries()) {
      const acker = getOrCreate(this.#ackers, index, () => new Acker(this.#client, partitionId(this.ref.name, index)));
      if (!(await acker.ackBelow(limit, [{ from: 0, to: this.state.keepBelow[index] ?? 0 }]))) isDone = false;
    }
    return isDone;
  }

  /** How many records the last call of `ackFedBelow` left unacknowledged. */
  remaining(): number {
    return sum([...this.#ackers.values()].map(({ remaining }) => remaining));
  }

  #hasNewGap(): boolean {
    return this.state.gaps.some(({ unresolved }) => unresolved !== undefined);
  }
}
