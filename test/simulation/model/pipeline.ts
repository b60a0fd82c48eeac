import { type Offsets, type PartitionId, partitionId, splitPartitionId } from "../../../brokers/api/model/offsets.ts";
import { drainEpochOf } from "../../../pod-contract/link-phase.ts";
import { type FlowTopic, type LinkRecord, type Stranded, topicIdsOf } from "../../../pod-contract/link-record.ts";
import {
  type Cursor,
  checkpointsOf,
  type Measures,
  mergeProgress,
  type Snapshot,
} from "../../../pod-contract/progress.ts";
import { divertedTo } from "../../../pod-contract/stranded-ranges.ts";
import { flowWriting, recoveryWriting, topicOf, topicRef } from "../../../replicator/copy/writers.ts";
import { PendingCommits } from "../../../replicator/positions/pending-commits.ts";
import { podOf } from "../../../replicator/sharding.ts";
import { unrecovered } from "../../../replicator/stranded/recovery.ts";
import type { Author } from "../events.ts";
import { type Cluster, PARTITIONS, TOPIC } from "./cluster.ts";
import type { Copier } from "./copier.ts";
import { copyChunk } from "./copy-chunk.ts";
import { DivertedCopies } from "./diverted-copies.ts";
import { type LinkedPartition, PositionSyncer } from "./position-syncer.ts";
import type { World } from "./world.ts";

/** All that one copier does for one flow: copy, recover, sync positions and measure. */
export class Pipeline {
  record: LinkRecord;
  readonly #world: World;
  readonly #copier: Copier;
  readonly #topic: FlowTopic | undefined;
  readonly #own: PartitionId[];
  readonly #resumed: Snapshot["partitions"];
  readonly #recoveries: Record<string, Cursor>;
  readonly #diverted: DivertedCopies;
  readonly #positions = new PendingCommits();
  #snapshots: Snapshot[];
  #working: { linked: LinkedPartition[]; positionSyncer: PositionSyncer } | undefined;
  #report: Pick<Snapshot, "positionSync" | "drained" | "positioned"> = {};

  constructor(world: World, copier: Copier, record: LinkRecord, snapshots: Snapshot[]) {
    const saved = mergeProgress(record.flow, snapshots);
    this.#world = world;
    this.#copier = copier;
    this.record = record;
    this.#snapshots = snapshots;
    this.#topic = record.flow.topics.find(({ name }) => name === TOPIC);
    this.#own = this.#topic ? PARTITIONS.filter((id) => podOf(id, record.settings.replicas) === copier.ordinal) : [];
    this.#resumed = Object.fromEntries(Object.entries(saved.partitions).filter(([id]) => this.#own.includes(id)));
    this.#recoveries = saved.recoveries;
    this.#diverted = new DivertedCopies(world, copier, record, saved.partitions);
  }

  update(record: LinkRecord, snapshots: Snapshot[]): void {
    this.record = record;
    this.#snapshots = snapshots;
  }

  /** True if a drain has got a step further. */
  act(): boolean {
    const topic = this.#topic;
    this.#working ??= topic && this.#start(topic);
    if (!topic || !this.#working) return false;
    const { random } = this.#world;
    const { linked, positionSyncer } = this.#working;
    if (!this.record.settings.paused) {
      for (const copy of linked)
        if (copy.cursor.next < copy.from.bounds.end && random.chance(0.7)) this.#copy(topic, copy);
      this.#diverted.copy();
      for (const range of this.#ranges()) if (random.chance(0.6)) this.#recover(range);
    }
    const { drained, positioned } = this.#report;
    if (drainEpochOf(this.record) !== undefined || random.chance(0.5)) this.#syncPositions(linked, positionSyncer);
    return drained !== this.#report.drained || positioned !== this.#report.positioned;
  }

  snapshot(): Snapshot {
    const { access, ordinal, source } = this.#copier;
    const readable = this.#can(source, "read");
    const partitions = { ...this.#resumed, ...this.#diverted.partitions };
    for (const { from, cursor, standby } of this.#working?.linked ?? [])
      partitions[from.id] = { ...cursor, topicIds: this.#topic ? topicIdsOf(this.#topic) : "", standby };
    const recoveries: Snapshot["recoveries"] = {};
    for (const { id } of this.#ranges()) if (this.#recoveries[id]) recoveries[id] = this.#recoveries[id];
    return {
      flow: this.record.flow.id,
      ordinal,
      user: access.target.login.username,
      sourceUser: access.source.login.username,
      partitions,
      recoveries,
      trouble: readable ? undefined : { side: "source", code: "unavailable", message: "It cannot be read." },
      measures: readable && this.#working ? this.#measure(this.#working.linked) : undefined,
      ...this.#report,
    };
  }

  get #author(): Author {
    return { name: this.#copier.name, flow: this.record.flow.id, zombie: this.#copier.zombie };
  }

  /** A topic that was replaced is refused, whatever the rights. */
  #can(on: Cluster, right: "read" | "write"): boolean {
    const linkedId = on === this.#copier.source ? this.#topic?.sourceId : this.#topic?.targetId;
    return on.topics.get(TOPIC)?.id === linkedId && this.#copier.may(on, right, TOPIC);
  }

  #ranges(): Stranded[] {
    const { stranded, settings } = this.record;
    return stranded.filter(({ partition }) => podOf(partition, settings.replicas) === this.#copier.ordinal);
  }

  #start(topic: FlowTopic): { linked: LinkedPartition[]; positionSyncer: PositionSyncer } | undefined {
    const { source, target } = this.#copier;
    const { flow } = this.record;
    if (this.#own.some((id) => !this.#resumed[id]) && !this.#can(source, "read")) return undefined;
    const linked = this.#own.flatMap((id): LinkedPartition[] => {
      const [from, into] = [source.partition(id), target.partition(id)];
      if (!from || !into) return [];
      const next = { attach: flow.sourceStartOffsets[id], unconsumed: from.head, earliest: undefined }[
        topic.startPolicy
      ];
      const { standby, ...cursor } = this.#resumed[id] ?? {
        ...{ next: next ?? from.bounds.oldest, copied: 0, dropped: 0, skipped: 0 },
        standby: { checked: flow.targetStartOffsets[id] ?? 0, unreplicated: [], expired: 0 },
      };
      return [{ from, into, cursor, standby, writing: flowWriting(this.record, topic, id) }];
    });
    return { linked, positionSyncer: new PositionSyncer(this.#world.kind, source, target, linked) };
  }

  #copy(topic: FlowTopic, copy: LinkedPartition): void {
    const { source, target } = this.#copier;
    if (!this.#can(source, "read")) return;
    if (!this.#can(target, "write")) {
      if (this.#copier.reaches(target)) this.#world.tell({ is: "refused", by: this.#author, on: target });
      return;
    }
    const { from, into, writing } = copy;
    const { ownWriters = [] } = topicRef(this.record, topic, "source");
    const route = { from, into, original: into, to: from.bounds.end, ownWriters, writing };
    const { cursor, written: records } = copyChunk(this.#world, route, copy.cursor);
    copy.cursor = cursor;
    if (records.length > 0) this.#world.tell({ is: "copied", by: this.#author, on: target, partition: into, records });
  }

  #recover(range: Stranded): void {
    const { source, target, access } = this.#copier;
    const { id, partition, to } = range;
    const [from, original] = [target.partition(partition), source.partition(partition)];
    const topic = topicOf(this.record, partition);
    if (!topic || !access.recovery || !from || !original || !this.#can(target, "read")) return;
    const { oldest } = from.bounds;
    const cursor = this.#recoveries[id] ?? {
      next: Math.min(to, Math.max(range.from, oldest, range.maybeConsumed ? from.position : 0)),
      ...{ copied: 0, dropped: Math.max(0, Math.min(to, oldest) - range.from), skipped: 0 },
    };
    this.#recoveries[id] = cursor;
    // These records have no keys, so a range stands for one key, which may have been written since the move.
    const name = range.inOrder && range.from % 2 === 0 ? topic.name : range.into;
    if (cursor.next < to && name !== topic.name && !divertedTo(this.record, range)) {
      this.#recoveries[id] = { ...cursor, needsTopic: true };
      return;
    }
    const into = source.partition(partitionId(name, splitPartitionId(partition).index));
    if (cursor.next >= to || !into || !this.#copier.may(source, "write", name, access.recovery)) return;
    const { ownWriters = [] } = topicRef(this.record, topic, "target");
    const route = { from, into, original, to, ownWriters, writing: recoveryWriting(this.record, topic, range) };
    const { cursor: after, written: records } = copyChunk(this.#world, route, cursor);
    this.#recoveries[id] = { ...after, diverted: into === original ? 0 : after.copied };
    if (into !== original) this.#world.application.takeDiverted(records);
    if (records.length > 0)
      this.#world.tell({ is: "recovered", by: this.#author, on: source, partition: into, records });
  }

  #syncPositions(linked: LinkedPartition[], positionSyncer: PositionSyncer): void {
    const copier = this.#copier;
    const { source, target } = copier;
    const { flow, settings } = this.record;
    const drainEpoch = drainEpochOf(this.record);
    const atGroups =
      this.#world.kind === "queue" || [source, target].every((it) => it.letsAtGroups(copier.loginOn(it)));
    if (!this.#can(source, "read") || !this.#can(target, "read") || !atGroups) {
      this.#report.positionSync = { ok: false, failed: true, problem: "A side cannot be read." };
      return;
    }
    const copied = settings.replicas > 1 ? checkpointsOf(mergeProgress(flow, this.#snapshots)) : {};
    for (const { from, cursor } of linked) copied[from.id] = cursor.next;
    const endsAfter: Offsets = {};
    for (const id of PARTITIONS) endsAfter[id] = source.partition(id)?.bounds.end ?? 0;
    const atEnd = this.#diverted.isAtEnd && linked.every(({ from, cursor }) => cursor.next >= from.bounds.end);
    if (drainEpoch !== undefined && atEnd) this.#report.drained = drainEpoch;

    positionSyncer.survey(copied);
    const keep = unrecovered(this.#ranges(), this.#recoveries);
    const finalFor = this.#report.drained === drainEpoch ? drainEpoch : undefined;
    const position = positionSyncer.position(flow.targetStartOffsets, (partition, from) =>
      this.#world.tell({ is: "positioned", by: this.#author, on: target, partition, from }),
    );
    // An unreplicated write may be listed and delivered while this position is still the one that is due.
    const onlyOnTarget = Object.fromEntries(
      linked.map(({ into: { id }, standby }) => [id, [...(keep[id] ?? []), ...standby.unreplicated]]),
    );
    this.#positions.offer({ position, keep: onlyOnTarget, endsAfter, finalFor, atMs: 0 });
    const due = this.#positions.due(copied);
    positionSyncer.release(flow.strandedListedUpTo);
    const spared = Object.fromEntries(this.#own.map((id) => [id, [...(due?.keep[id] ?? []), ...(keep[id] ?? [])]]));
    void due?.position.apply(spared, due.finalFor !== undefined);
    if (due?.finalFor !== undefined) this.#report.positioned = due.finalFor;
    this.#report.positionSync = { ok: true };
  }

  #measure(linked: LinkedPartition[]): Measures {
    const { nowMs } = this.#world;
    const measures = { lagRecords: 0, lagSeconds: 0 };
    let ageSeconds = 0;
    for (const { from, cursor } of linked) {
      const ageAt = (offset: number): number => (nowMs - (from.records[offset]?.atMs ?? nowMs)) / 1000;
      measures.lagRecords += from.bounds.end - cursor.next;
      measures.lagSeconds = Math.max(measures.lagSeconds, ageAt(Math.max(cursor.next, from.bounds.oldest)));
      ageSeconds = Math.max(ageSeconds, ageAt(from.head));
    }
    const capacity = { recordsPerSecond: 10, measured: false };
    return { ...measures, capacity, unconsumed: [{ topic: TOPIC, ageSeconds }], backlog: { records: 0, nodes: 1 } };
  }
}
