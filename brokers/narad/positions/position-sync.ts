import pLimit from "p-limit";
import { z } from "zod";
import { allOf } from "../../../common/all-of.ts";
import { isDefined, sum } from "../../../common/collections.ts";
import { sameJson } from "../../../common/json.ts";
import { BrokerError } from "../../api/model/errors.ts";
import {
  type Offsets,
  offsetSchema,
  type PartitionId,
  partitionId,
  type Span,
  spansFrom,
  splitPartitionId,
} from "../../api/model/offsets.ts";
import type { TopicRef } from "../../api/model/topics.ts";
import type {
  AckSyncer,
  PositionSyncer,
  PositionSyncStart,
  StandbyPosition,
  StandbyState,
} from "../../api/pipe/position-sync.ts";
import type { Consumed } from "../../api/pipe/source.ts";
import { type PartitionStats, readTopic, trueEnd } from "../topics.ts";
import { Acker } from "./acker.ts";
import { Audit, type AuditIo, auditStateSchema, SEARCH_BYTES, SEARCH_RADIUS } from "./audit.ts";
import { offsetsOfTopic } from "./frontier.ts";
import {
  afterReading,
  firstGap,
  type Gap,
  gapSchema,
  isInDoubt,
  resolveGap,
  unread,
  watchGap,
  withGapBelow,
  withLateCopies,
  withUnwatched,
} from "./gaps.ts";
import { lastPassed, type OffsetSample, offsetSampleSchema, thinned } from "./offset-samples.ts";
import { StandbyChild, standbyChildStateSchema } from "./standby-child.ts";

/** The most offsets to keep in samples over all topics, counted as partitions times samples. */
const SAMPLE_BUDGET = { inMemory: 200_000, journalled: 400 };

/**
 * The most spans of unreplicated writes over all partitions, so that the checkpoints fit in one journal entry. At this
 * limit the audit waits until some spans are listed as stranded.
 */
const MAX_UNREPLICATED_SPANS = 10_000;

/** How many copies are being kept unconsumed now, by cause. */
const keptSchema = z.object({ unconsumed: offsetSchema, unverified: offsetSchema });
type Kept = z.infer<typeof keptSchema>;

const partitionStateSchema = auditStateSchema.extend({ gap: gapSchema, kept: keptSchema.optional() });
/** Each topic's offset samples. `marks` is their key in the journal, which earlier releases read too. */
const syncerStateSchema = z.array(
  z.object({
    topic: z.string(),
    id: z.string().optional(),
    marks: z.array(offsetSampleSchema),
    children: z.record(z.string(), standbyChildStateSchema).optional(),
  }),
);

interface SyncedTopic {
  ref: TopicRef;
  samples: OffsetSample[];
  children: StandbyChild[];
  /** The target's bounds when it was last known to have lost nothing. */
  intact?: PartitionStats[] | undefined;
}

interface SyncerIo extends AuditIo {
  topics: readonly TopicRef[];
  /** The source offset after the last record that this process has been given to write. */
  sentBelow(partition: PartitionId): number;
  /** Called while a topic on the target has lost records, and with no error once it turns out to have them. */
  onLoss(topic: string, error: BrokerError | undefined): void;
}

/** Where one child's consumers should be, as offsets in its parent on the standby. */
interface ChildPosition {
  child: StandbyChild;
  parent: PartitionId[];
  /** Undefined if the standby may lack a record that those consumers still want. */
  offsets: number[] | undefined;
}

interface SyncedPartition {
  audit: Audit;
  acker: Acker;
  gap: Gap;
  expired: number;
  kept: Kept | undefined;
  /** The source offset at which this process began to copy. */
  resumedAt: number;
  /** No target record below this offset is the flow's only copy of an unconsumed record. */
  passed: number;
}

function isKeeping({ audit, gap }: SyncedPartition): boolean {
  return gap.unresolved !== undefined || gap.keepBelow > audit.oldest || audit.unverified !== undefined;
}

/**
 * Adds to the count of expired records. One expiry usually shows under both causes, so only the larger count is
 * reported.
 */
function countKept(synced: SyncedPartition, why: keyof Kept, records: number): void {
  const before = synced.kept ?? { unconsumed: 0, unverified: 0 };
  const after = { ...before, [why]: before[why] + records };
  synced.expired += Math.max(after.unconsumed, after.unverified) - Math.max(before.unconsumed, before.unverified);
  synced.kept = isKeeping(synced) ? after : undefined;
}

/**
 * Syncs positions on Narad: consumes and acknowledges on the standby what has certainly been acknowledged on the
 * source. Offset samples translate the source's ack frontier into target offsets, an `Audit` makes sure that the
 * records there are copies, and an `Acker` acknowledges them.
 */
export class NaradPositionSyncer implements PositionSyncer, AckSyncer {
  readonly #io: SyncerIo;
  readonly #targetStartOffsets: Offsets;
  readonly #sourceStartOffsets: Offsets;
  readonly #topics: SyncedTopic[];
  readonly #partitions = new Map<PartitionId, SyncedPartition>();
  /** A topic's children are reported with its first partition. */
  readonly #childrenCountedIn: Map<PartitionId, StandbyChild[]>;
  readonly #fewAtOnce = pLimit(4);
  #copiedBefore: Offsets = {};

  constructor(io: SyncerIo, start: PositionSyncStart) {
    this.#io = io;
    this.#targetStartOffsets = start.targetStartOffsets;
    this.#sourceStartOffsets = start.sourceStartOffsets;
    for (const [id, { next, standby, inheritance }] of Object.entries(start.partitions)) {
      const driverState = partitionStateSchema.safeParse(standby.driverState).data;
      const targetStart = start.targetStartOffsets[id] ?? 0;
      const { gap = firstGap(next, targetStart, inheritance), kept } = driverState ?? {};
      const audit = new Audit(io, id, { settled: start.sourceStartOffsets[id], ...driverState, ...standby, next });
      const [acker, passed] = [new Acker(io.client, id), standby.shared?.onTarget.from ?? targetStart];
      this.#partitions.set(id, { audit, acker, gap, expired: standby.expired, kept, resumedAt: next, passed });
    }
    const saved = syncerStateSchema.safeParse(start.driverState).data ?? [];
    const own = new Set([...this.#partitions.keys()].map((id) => splitPartitionId(id).topic));
    this.#topics = io.topics
      .filter((ref) => own.has(ref.name))
      .map((ref) => {
        const { marks = [], children: states } = saved.find((it) => it.topic === ref.name && it.id === ref.id) ?? {};
        const parentStart = ref.children?.length ? offsetsOfTopic(start.targetStartOffsets, ref.name) : [];
        const children = (ref.children ?? []).map(
          (child) => new StandbyChild(io.client, ref, child, { parentStart, saved: states?.[child.name] }),
        );
        return { ref, samples: marks, children };
      });
    this.#childrenCountedIn = new Map(this.#topics.map(({ ref, children }) => [partitionId(ref.name, 0), children]));
  }

  async survey(copied: Offsets): Promise<boolean> {
    let more = false;
    let spans = sum([...this.#partitions.values()].map(({ audit }) => audit.unreplicated.length));
    for (const topic of this.#topics) {
      const { name } = topic.ref;
      await allOf(this.#fewAtOnce, topic.children, (child) => child.mark());
      const target = (await readTopic(this.#io.client, topic.ref)).bounds;
      await this.#requireIntact(topic, target);
      const source = Object.values(await this.#io.source.bounds(name));
      const sample = {
        copied: target.map((_, index) => this.#copiedBefore[partitionId(name, index)] ?? 0),
        target: target.map(({ end }) => end),
        source: source.map(trueEnd),
      };
      if (!sameJson(sample, topic.samples.at(-1))) topic.samples.push(sample);
      const most = this.#samplesEach(SAMPLE_BUDGET.inMemory);
      if (topic.samples.length > most) topic.samples = thinned(topic.samples, Math.ceil(most / 2));

      const audits = target.map((bounds, index) => async () => {
        const synced = this.#partitions.get(partitionId(name, index));
        if (!synced) return false;
        const { audit } = synced;
        const before = audit.unreplicated.length;
        const expected = topic.samples.findLast((it) => (it.target[index] ?? 0) <= audit.checked)?.copied[index] ?? 0;
        const block = await audit.advance(
          bounds,
          sample.copied[index] ?? 0,
          spans < MAX_UNREPLICATED_SPANS,
          Math.max(expected, synced.gap.end ?? 0),
        );
        spans += audit.unreplicated.length - before;
        countKept(synced, "unverified", block.unverified);
        return block.more;
      });
      if ((await allOf(this.#fewAtOnce, audits, (audit) => audit())).includes(true)) more = true;
    }
    this.#copiedBefore = copied;
    return more;
  }

  /** Is told that copying has found no record at some source offset below `end`. The target may have an older copy. */
  noteDropped(partition: PartitionId, end: number): void {
    const synced = this.#partitions.get(partition);
    if (synced && end > synced.gap.acked) synced.gap = withGapBelow(synced.gap, end);
  }

  /** Reads the next of the source's records that may have gone unnoticed. */
  async #readDoubted(id: PartitionId, synced: SyncedPartition): Promise<void> {
    for (const which of ["inherited", "unwatched"] as const) {
      const span = synced.gap[which];
      if (!span) continue;
      const chunk = await this.#io.source.read(id, span.from, { to: span.to, bytes: SEARCH_BYTES });
      synced.gap = afterReading(synced.gap, which, chunk, this.#targetStartOffsets[id] ?? 0);
    }
  }

  /** Checks at the start, and whenever a partition has another owner or a lower end than at the last check that passed. */
  async #requireIntact(topic: SyncedTopic, target: PartitionStats[]): Promise<void> {
    const { name } = topic.ref;
    const before = topic.intact;
    topic.intact = undefined;
    for (const [index, bounds] of target.entries()) {
      const id = partitionId(name, index);
      const was = before?.[index];
      if (was?.owner === bounds.owner && was.end <= bounds.end) continue;
      if ((await this.#partitions.get(id)?.audit.isIntact(bounds)) === false) {
        const error = new BrokerError("topicReplaced", `${id} has lost records that had been copied.`, undefined, name);
        this.#io.onLoss(name, error);
        throw error;
      }
    }
    topic.intact = target;
    if (!before) this.#io.onLoss(name, undefined);
  }

  /**
   * The position is never below the target's start offsets. Any earlier record that is still wanted has been copied
   * again by this flow.
   */
  position(consumed: Consumed | undefined): StandbyPosition {
    const children = consumed ? this.#topics.flatMap((topic) => this.#translateChildren(topic, consumed)) : [];
    const translated = consumed ? this.#translate(consumed) : {};
    return {
      apply: async (keep) => {
        const isApplied = await this.#apply(translated, keep);
        return (await this.#applyToChildren(children, keep)) && isApplied;
      },
    };
  }

  #translateChildren({ ref, samples, children }: SyncedTopic, consumed: Consumed): ChildPosition[] {
    return children.flatMap((child): ChildPosition[] => {
      const progress = consumed.children?.get(child.ref.name);
      const first = this.#partitions.get(partitionId(ref.name, 0));
      if (!progress || !first) return [];
      first.expired += child.watchGaps(consumed);
      const { inParent, outlivesParent } = progress;
      const parent = inParent.map((_, index) => partitionId(ref.name, index));
      const isBeforeFlow = parent.some((id, index) => (inParent[index] ?? 0) < (this.#sourceStartOffsets[id] ?? 0));
      if (outlivesParent && isBeforeFlow) return [{ child, parent, offsets: undefined }];
      const passed =
        samples[
          lastPassed(
            samples,
            inParent.map((offset) => Math.max(0, offset)),
          )
        ];
      const offsets = parent.map((id, index) => {
        const checked = Math.min(passed?.target[index] ?? 0, this.#partitions.get(id)?.audit.checked ?? 0);
        return Math.max(checked, this.#targetStartOffsets[id] ?? 0);
      });
      return [{ child, parent, offsets }];
    });
  }

  /** A record that only the standby's parent has is in its children too, and must stay unconsumed there as well. */
  async #applyToChildren(positions: ChildPosition[], keep: Record<PartitionId, Span[]>): Promise<boolean> {
    const firstKept = (id: PartitionId): number => {
      const audit = this.#partitions.get(id)?.audit;
      const spans = [...(keep[id] ?? []), ...(audit?.unreplicated ?? []), audit?.unverified];
      return Math.min(...spans.filter(isDefined).map(({ from }) => from));
    };
    const applied = await allOf(this.#fewAtOnce, positions, async ({ child, parent, offsets }) =>
      offsets ? child.ackFedBelow(parent.map((id, index) => Math.min(offsets[index] ?? 0, firstKept(id)))) : true,
    );
    const ahead = positions.find(({ offsets }) => !offsets)?.child.ref.name;
    if (ahead === undefined) return !applied.includes(false);
    const message = `${ahead} has unconsumed records that its parent does not have, so they cannot be copied. Let its consumers finish them, or list it in the link's spec.exclude.`;
    throw new BrokerError("refused", message);
  }

  #translate(consumed: Consumed): Offsets {
    const position: Offsets = {};
    for (const topic of this.#topics) {
      const ids = (topic.samples.at(-1)?.source ?? []).map((_, index) => partitionId(topic.ref.name, index));
      const frontier = ids.map((id) => consumed.ownOffsets?.[id] ?? consumed.offsets[id] ?? 0);
      const passed = lastPassed(topic.samples, frontier);
      for (const [index, id] of ids.entries()) {
        const synced = this.#partitions.get(id);
        const bounds = consumed.bounds[id];
        if (!synced || !bounds) continue;
        const [corrupt, countedSince] = [consumed.unreadable?.[id] ?? 0, consumed.countedSince?.[id]];
        const reading = { ...bounds, frontier: frontier[index] ?? 0, corrupt, countedSince };
        const sentBelow = Math.max(synced.resumedAt, this.#io.sentBelow(id));
        const { gap, gone } = watchGap(withUnwatched(synced.gap, reading, sentBelow), reading);
        synced.gap = withLateCopies(resolveGap(gap, topic.samples, index), synced.audit.late);
        countKept(synced, "unconsumed", gone);
        // An unchecked record may prove unreplicated and be released before this position is applied.
        position[id] = Math.min(topic.samples[passed]?.target[index] ?? 0, synced.audit.checked);
        synced.passed = Math.max(synced.passed, position[id]);
        if (!isInDoubt(synced.gap) && synced.passed >= (synced.audit.late?.below ?? 0)) synced.audit.late = undefined;
      }
      const slowest = ids.map((id) => consumed.offsets[id] ?? 0);
      topic.samples = topic.samples.slice(Math.max(0, lastPassed(topic.samples, slowest)));
    }
    return position;
  }

  async #apply(position: Offsets, keep: Record<PartitionId, Span[]>): Promise<boolean> {
    const acks = [...this.#partitions].map(([id, synced]) => async () => {
      await this.#readDoubted(id, synced);
      const { audit, acker, gap } = synced;
      const wanted = isInDoubt(gap) ? 0 : Math.max(position[id] ?? 0, this.#targetStartOffsets[id] ?? 0);
      const spared = [...(keep[id] ?? []), ...audit.unreplicated, audit.unverified, { from: 0, to: gap.keepBelow }];
      return (await acker.ackBelow(Math.min(wanted, audit.checked), spared.filter(isDefined))) && unread(gap) === 0;
    });
    return !(await allOf(this.#fewAtOnce, acks, (ack) => ack())).includes(false);
  }

  behind(): number {
    const inChildren = this.#topics.flatMap(({ children }) => children.map((child) => child.remaining()));
    const own = [...this.#partitions.values()].map(
      ({ audit, acker, gap }) => audit.remaining + acker.remaining + unread(gap),
    );
    return sum([...own, ...inChildren]);
  }

  release(offsets: Offsets): void {
    for (const [id, { audit }] of this.#partitions)
      audit.unreplicated = spansFrom(audit.unreplicated, offsets[id] ?? 0);
  }

  state(partition: PartitionId): StandbyState | undefined {
    const synced = this.#partitions.get(partition);
    if (!synced) return undefined;
    const { audit, gap, expired, kept, passed } = synced;
    const keeping =
      isKeeping(synced) || this.#childrenCountedIn.get(partition)?.some((it) => it.isKeeping()) || undefined;
    return {
      checked: audit.checked,
      unreplicated: audit.unreplicated,
      expired,
      keeping,
      shared: {
        sourceFrom: Math.min(gap.acked, ...[gap.inherited, gap.unwatched].filter(isDefined).map(({ from }) => from)),
        // Copies go on arriving between a survey and a checkpoint.
        onTarget: { from: passed, to: audit.checked + audit.remaining + SEARCH_RADIUS },
      },
      driverState: { ...audit.driverState(), gap, kept },
    };
  }

  driverState(): z.infer<typeof syncerStateSchema> {
    const most = Math.min(16, this.#samplesEach(SAMPLE_BUDGET.journalled));
    return this.#topics.map(({ ref, samples, children }) => ({
      topic: ref.name,
      id: ref.id,
      marks: thinned(samples, most),
      ...(children.length > 0 && { children: Object.fromEntries(children.map((it) => [it.ref.name, it.state])) }),
    }));
  }

  #samplesEach(budget: number): number {
    const partitions = this.#topics.reduce((count, { samples }) => count + (samples.at(-1)?.source.length ?? 0), 1);
    return Math.max(3, Math.min(4096, Math.floor(budget / partitions)));
  }
}
