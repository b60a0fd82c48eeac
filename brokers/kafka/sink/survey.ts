import pLimit from "p-limit";
import { allOf } from "../../../common/all-of.ts";
import { sharingNext } from "../../../common/sharing-next.ts";
import type { PartitionId } from "../../api/model/offsets.ts";
import type { Bounds } from "../../api/model/topics.ts";
import type { KafkaClient } from "../client/client.ts";
import { findCuts } from "../client/epoch-ends.ts";
import { boundsIn } from "../client/offsets.ts";
import { BoundsWatch } from "../client/watch/bounds-watch.ts";
import type { PartitionWriter } from "./partition-writer.ts";

/**
 * Has every writer account for what has happened to its target partition, so that none has far to read back after a
 * failure, and forgets what the target has deleted.
 */
export class TargetSurvey {
  /** Resolves with the target's bounds. */
  readonly run = sharingNext(() => this.#runAlone());
  readonly #client: KafkaClient;
  readonly #writers: ReadonlyMap<PartitionId, PartitionWriter>;
  readonly #watch: BoundsWatch;
  /** The bounds that each writer has wholly accounted for. It needs no survey while they stand. */
  readonly #settled = new WeakMap<PartitionWriter, Bounds>();

  constructor(client: KafkaClient, writers: ReadonlyMap<PartitionId, PartitionWriter>) {
    this.#client = client;
    this.#writers = writers;
    this.#watch = new BoundsWatch(client, () => {
      const refs = new Map([...writers.values()].map(({ logs }) => [logs.into.topic.name, logs.into.topic]));
      return Promise.all([...refs.values()].map((ref) => client.topic(ref)));
    });
  }

  /** Call when a writer has been added or removed. */
  reset(): void {
    this.#watch.reset();
  }

  async #runAlone(): Promise<Record<PartitionId, Bounds>> {
    // Taken before the ends are read, so that an end below one of these offsets can only mean a truncated log.
    const all = Array.from(this.#writers, ([id, writer]) => ({ id, writer, offset: writer.state.targetNext }));
    const { topics, bounds, epochs } = await this.#watch.read();
    const unsettled = all.filter(({ id, writer, offset }) => {
      const settled = this.#settled.get(writer);
      return settled?.end !== offset || settled !== bounds[id];
    });
    // The layout may be from just before a partition was added, which would pass for empty until the next listing.
    if (unsettled.some(({ id }) => !bounds[id])) this.#watch.reset();
    // A new leader may lack records although its log is long enough, because others have been written in their place.
    const outdated = unsettled.flatMap(({ id, writer: { state } }) =>
      state.mark && state.mark.version < (epochs[id] ?? -1) ? [[id, state.mark]] : [],
    );
    const cuts = outdated.length > 0 ? await findCuts(this.#client, topics, Object.fromEntries(outdated)) : {};
    await allOf(pLimit(16), unsettled, async ({ id, writer, offset }) => {
      const [log, version] = [boundsIn(bounds, id), epochs[id]];
      writer.state.map.forgetBelow(log.oldest);
      writer.state.unreplicated = writer.state.unreplicated.filter(({ to }) => to > log.oldest);
      await writer.survey(cuts[id] ?? log.end, offset);
      if (version !== undefined) writer.state.mark = { version, offset };
      if (log.end === offset && writer.state.mappedBelow >= offset) this.#settled.set(writer, log);
    });
    return bounds;
  }
}
