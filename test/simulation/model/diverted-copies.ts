import { divertedTopic } from "../../../brokers/api/model/diverted-topics.ts";
import { type FlowTopic, type LinkRecord, partitionsOf, topicIdsOf } from "../../../pod-contract/link-record.ts";
import type { Snapshot } from "../../../pod-contract/progress.ts";
import { flowWriting, topicRef } from "../../../replicator/copy/writers.ts";
import { podOf } from "../../../replicator/sharding.ts";
import { TOPIC } from "./cluster.ts";
import type { Copier } from "./copier.ts";
import { copyChunk } from "./copy-chunk.ts";
import type { World } from "./world.ts";

/** One copier's share of the topic of diverted records, in which no consumer has a position to sync. */
export class DivertedCopies {
  readonly partitions: Snapshot["partitions"] = {};
  readonly #world: World;
  readonly #copier: Copier;
  readonly #record: LinkRecord;
  readonly #topic: FlowTopic | undefined;

  constructor(world: World, copier: Copier, record: LinkRecord, saved: Snapshot["partitions"]) {
    const { flow, settings } = record;
    const topic = flow.topics.find(({ name }) => name === divertedTopic(TOPIC));
    this.#world = world;
    this.#copier = copier;
    this.#record = record;
    this.#topic = topic;
    if (!topic) return;
    for (const id of partitionsOf(topic).filter((it) => podOf(it, settings.replicas) === copier.ordinal)) {
      const standby = { checked: flow.targetStartOffsets[id] ?? 0, unreplicated: [], expired: 0 };
      const fresh = {
        topicIds: topicIdsOf(topic),
        next: flow.sourceStartOffsets[id] ?? 0,
        copied: 0,
        dropped: 0,
        skipped: 0,
        standby,
      };
      this.partitions[id] = saved[id] ?? fresh;
    }
  }

  get isAtEnd(): boolean {
    const { source } = this.#copier;
    return Object.entries(this.partitions).every(([id, { next }]) => next >= (source.partition(id)?.bounds.end ?? 0));
  }

  copy(): void {
    const [copier, topic] = [this.#copier, this.#topic];
    const { source, target } = copier;
    if (!topic || !copier.may(source, "read", topic.name) || !copier.may(target, "write", topic.name)) return;
    const { ownWriters = [] } = topicRef(this.#record, topic, "source");
    for (const [id, before] of Object.entries(this.partitions)) {
      const [from, into] = [source.partition(id), target.partition(id)];
      if (!from || !into || before.next >= from.bounds.end) continue;
      const writing = flowWriting(this.#record, topic, id);
      const { cursor } = copyChunk(
        this.#world,
        { from, into, original: into, to: from.bounds.end, ownWriters, writing },
        before,
      );
      this.partitions[id] = { ...before, ...cursor, standby: { ...before.standby, checked: into.bounds.end } };
    }
  }
}
