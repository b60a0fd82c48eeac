import pLimit from "p-limit";
import { z } from "zod";
import { allOf } from "../../../common/all-of.ts";
import { isDefined, sum } from "../../../common/collections.ts";
import { sameJson } from "../../../common/json.ts";
import type { TopicRef } from "../../api/model/topics.ts";
import {
  type Offsets,
  offsetSchema,
  type PartitionId,
  partitionId,
  type Span,
  spansFrom,
  splitPartitionId,
} from "../../api/offsets.ts";
import type {
  AckSyncer,
  PositionSyncer,
  PositionSyncStart,
  StandbyPosition,
  StandbyState,
} from "../../api/pipe/position-sync.ts";
import type { Consumed } from "../../api/pipe/source.ts";
import { readTopic } from "../topics.ts";
import { Acker } from "./acker.ts";
import { Audit, type AuditIo, auditMemoSchema } from "./audit.ts";
import { type Gap, gapSchema, lastPassed, type Mark, markSchema, resolveGap, thinned, watchGap } from "./marks.ts";

/** Over all topics, counted in partitions times marks. */
const MARK_BUDGET = { inMemory: 200_000, journalled: 400 };

/** Over all partitions, so that the checkpoints fit in one journal entry. The audit waits until some are claimed. */
const MAX_FOREIGN_SPANS = 10_000;

/** Why records are being kept now. */
const keptSchema = z.object({ unconsumed: offsetSchema, unverified: offsetSchema });
type Kept = z.infer<typeof keptSchema>;

const partitionMemoSchema = auditMemoSchema.extend({ gap: gapSchema, kept: keptSchema.optional() });
const memoSchema = z.array(z.object({ topic: z.string(), id: z.string().optional(), marks: z.array(markSchema) }));

interface Followed {
  audit: Audit;
  acker: Acker;
  gap: Gap;
  expired: number;
  kept: Kept | undefined;
}

function isKeeping({ audit, gap }: Followed): boolean {
  return gap.unresolved !== undefined || gap.keepBelow > audit.oldest || audit.unverified !== undefined;
}

/** One expiry usually shows both ways, so only the larger of the two counts is reported. */
function countKept(followed: Followed, why: keyof Kept, records: number): void {
  const before = followed.kept ?? { unconsumed: 0, unverified: 0 };
  const after = { ...before, [why]: before[why] + records };
  followed.expired += Math.max(after.unconsumed, after.unverified) - Math.max(before.unconsumed, before.unverified);
  followed.kept = isKeeping(followed) ? after : undefined;
}

/** Follows acks: consumes and acks on the standby what is certainly acked on the source. */
export class NaradPositionSyncer implements PositionSyncer, AckSyncer {
  readonly #io: AuditIo;
  readonly #targetStartOffsets: Offsets;
  readonly #topics: { ref: TopicRef; marks: Mark[] }[];
  readonly #partitions = new Map<PartitionId, Followed>();
  readonly #fewAtOnce = pLimit(4);
  #copiedBefore: Offsets = {};

  constructor(io: AuditIo & { topics: readonly TopicRef[] }, start: PositionSyncStart) {
    this.#io = io;
    this.#targetStartOffsets = start.targetStartOffsets;
    for (const [id, { next, standby }] of Object.entries(start.partitions)) {
      const driverState = partitionMemoSchema.safeParse(standby.driverState).data;
      const { gap = { acked: next, keepBelow: 0 }, kept } = driverState ?? {};
      const audit = new Audit(io, id, { settled: start.sourceStartOffsets[id], ...driverState, ...standby, next });
      this.#partitions.set(id, { audit, acker: new Acker(io.client, id), gap, expired: standby.expired, kept });
    }
    const saved = memoSchema.safeParse(start.driverState).data ?? [];
    const own = new Set([...this.#partitions.keys()].map((id) => splitPartitionId(id).topic));
    this.#topics = io.topics
      .filter((ref) => own.has(ref.name))
      .map((ref) => ({ ref, marks: saved.find((it) => it.topic === ref.name && it.id === ref.id)?.marks ?? [] }));
  }

  async survey(copied: Offsets): Promise<boolean> {
    let more = false;
    let spans = sum([...this.#partitions.values()].map(({ audit }) => audit.unreplicated.length));
    for (const topic of this.#topics) {
      const { name } = topic.ref;
      const target = (await readTopic(this.#io.client, topic.ref)).bounds;
      const source = Object.values(await this.#io.source.bounds(name));
      const mark = {
        copied: target.map((_, index) => this.#copiedBefore[partitionId(name, index)] ?? 0),
        target: target.map(({ end }) => end),
        source: source.map(({ end }) => end),
      };
      if (!sameJson(mark, topic.marks.at(-1))) topic.marks.push(mark);
      const most = this.#marksEach(MARK_BUDGET.inMemory);
      if (topic.marks.length > most) topic.marks = thinned(topic.marks, Math.ceil(most / 2));

      const audits = target.map((bounds, index) => async () => {
        const followed = this.#partitions.get(partitionId(name, index));
        if (!followed) return false;
        const before = followed.audit.unreplicated.length;
        const block = await followed.audit.advance(bounds, mark.copied[index] ?? 0, spans < MAX_FOREIGN_SPANS);
        spans += followed.audit.unreplicated.length - before;
        countKept(followed, "unverified", block.unverified);
        return block.more;
      });
      if ((await allOf(this.#fewAtOnce, audits, (audit) => audit())).includes(true)) more = true;
    }
    this.#copiedBefore = copied;
    return more;
  }

  /** What the target held before the flow is finished with too: whatever of it is still wanted has been copied again. */
  position(consumed: Consumed | undefined): StandbyPosition {
    const followed = consumed ? this.#translate(consumed) : {};
    return { apply: (keep) => this.#apply(followed, keep) };
  }

  #translate(consumed: Consumed): Offsets {
    const position: Offsets = {};
    for (const topic of this.#topics) {
      const ids = (topic.marks.at(-1)?.source ?? []).map((_, index) => partitionId(topic.ref.name, index));
      const frontier = ids.map((id) => consumed.offsets[id] ?? 0);
      const passed = lastPassed(topic.marks, frontier);
      for (const [index, id] of ids.entries()) {
        const followed = this.#partitions.get(id);
        const bounds = consumed.bounds[id];
        if (!followed || !bounds) continue;
        const reading = { ...bounds, frontier: frontier[index] ?? 0, corrupt: consumed.unreadable?.[id] ?? 0 };
        const { gap, gone } = watchGap(followed.gap, reading);
        followed.gap = resolveGap(gap, topic.marks, index);
        countKept(followed, "unconsumed", gone);
        // What is unchecked may prove foreign, and be released before this is applied.
        position[id] = Math.min(topic.marks[passed]?.target[index] ?? 0, followed.audit.checked);
      }
      topic.marks = topic.marks.slice(Math.max(0, passed));
    }
    return position;
  }

  async #apply(position: Offsets, keep: Record<PartitionId, Span[]>): Promise<boolean> {
    const acks = [...this.#partitions].map(([id, { audit, acker, gap }]) => async () => {
      const wanted = gap.unresolved === undefined ? Math.max(position[id] ?? 0, this.#targetStartOffsets[id] ?? 0) : 0;
      const spared = [...(keep[id] ?? []), ...audit.unreplicated, audit.unverified, { from: 0, to: gap.keepBelow }];
      return acker.ackBelow(Math.min(wanted, audit.checked), spared.filter(isDefined));
    });
    return !(await allOf(this.#fewAtOnce, acks, (ack) => ack())).includes(false);
  }

  behind(): number {
    return sum([...this.#partitions.values()].map(({ audit, acker }) => audit.remaining + acker.remaining));
  }

  release(offsets: Offsets): void {
    for (const [id, { audit }] of this.#partitions)
      audit.unreplicated = spansFrom(audit.unreplicated, offsets[id] ?? 0);
  }

  state(partition: PartitionId): StandbyState | undefined {
    const followed = this.#partitions.get(partition);
    if (!followed) return undefined;
    const { audit, gap, expired, kept } = followed;
    const keeping = isKeeping(followed) || undefined;
    return {
      checked: audit.checked,
      unreplicated: audit.unreplicated,
      expired,
      keeping,
      driverState: { ...audit.driverState(), gap, kept },
    };
  }

  driverState(): z.infer<typeof memoSchema> {
    const most = Math.min(16, this.#marksEach(MARK_BUDGET.journalled));
    return this.#topics.map(({ ref, marks }) => ({ topic: ref.name, id: ref.id, marks: thinned(marks, most) }));
  }

  #marksEach(budget: number): number {
    const partitions = this.#topics.reduce((count, { marks }) => count + (marks.at(-1)?.source.length ?? 0), 1);
    return Math.max(3, Math.min(4096, Math.floor(budget / partitions)));
  }
}
