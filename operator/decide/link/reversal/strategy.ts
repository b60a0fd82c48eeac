import type { PartitionId } from "../../../../brokers/api/model/offsets.ts";
import { partitionId } from "../../../../brokers/api/model/offsets.ts";
import type { Bounds } from "../../../../brokers/api/model/topics.ts";
import type { Inheritance } from "../../../../brokers/api/pipe/position-sync.ts";
import { mapValues, unlessEmpty } from "../../../../common/collections.ts";
import type { Flow, FlowTopic, Predecessor, Stranded } from "../../../../pod-contract/link-record.ts";
import { endsOf, startOf, startOffset } from "../lifecycle/flow.ts";
import { oldestOn, unrecoveredRanges } from "../stranded/ranges.ts";
import { oldestUnconsumedMs, outlasts } from "../topics/retention.ts";
import type { ReversalInput, TopicOnBothSides } from "./input.ts";
import { changesDirection } from "./input.ts";
import { beforeOldFlow, continuing, deliverersOf, olderGenerations } from "./predecessors.ts";
import type { StandbySpan } from "./unreplicated.ts";
import { knownUnreplicated, uncheckedFrom, unrecoveredIn } from "./unreplicated.ts";

/** What a reversal does differently on a log and on a queue. */
export interface ReversalStrategy {
  /** Whether the standby's own consumers may have finished with stranded records, which then need no delivery. */
  mayBeConsumed: boolean;
  /** The parts of a partition of the old flow's source that the old flow had not copied. */
  uncopied(input: ReversalInput, before: FlowTopic, id: PartitionId, bounds: Bounds): StandbySpan[];
  /** What a new range needs in order to go on with the unrecovered part of one of the old flow's. */
  continuing(input: ReversalInput, before: FlowTopic, range: Stranded): Partial<StandbySpan>;
  /** Sets where the new flow starts on a topic that it has just linked, and that was `before` in the old flow. */
  continueFrom(input: ReversalInput, flow: Flow, topic: TopicOnBothSides, before: FlowTopic): Flow;
  /** The stranded records that were on the side that now serves, and that expired there. They count as dropped. */
  expiredOnServing(input: ReversalInput): Stranded[];
  /** Whether unconsumed records on the standby may have outlived their copies. No checkpoint is then trusted. */
  copiesMayHaveExpired(input: ReversalInput, name: string): boolean;
}

/** A log's new flow continues from where the two sides diverge, so nothing is copied twice. */
const ON_A_LOG: ReversalStrategy = {
  mayBeConsumed: false,

  // What the source had before the old flow's start offset was left behind on purpose, and stays where it is.
  uncopied: (input, before, id, bounds) => [
    {
      ...pastCheckpoint(input, id, bounds),
      resumes: { logVersion: input.progress.partitions[id]?.logVersion },
      predecessors: beforeOldFlow(input, before, id),
    },
  ],

  continuing,

  continueFrom(input, flow, { source, target }, before) {
    const { record, progress } = input;
    const ids = target.bounds.map((_, index) => partitionId(target.name, index));
    const reversed = changesDirection(input);
    // If a key's unreplicated value were copied alone, it would land after the newer value that the old flow wrote
    // behind it. So the old flow's own writes that follow it are copied back too. A flow that goes on in the
    // same direction may not have got past them.
    const reorders = source.compacted && ids.some((id) => knownUnreplicated(input, id).length > 0);
    const older = olderGenerations(input, before);
    const copyBack = (reversed ? reorders : before.earlier?.copyBack) || undefined;
    const earlier = { generation: before.generation, reversed, copyBack, older };
    // A compacted topic's stranded records are only ever diverted, so their writers stored none in the topic itself.
    const recoverers = (id: PartitionId): Predecessor[] | undefined => {
      const ranges = source.compacted ? [] : unrecoveredIn(input, id);
      return unlessEmpty(ranges.flatMap((range) => deliverersOf(input, before, range)));
    };
    const earlierPartitions = ids.map((id) => {
      const targetStartOffset = startOffset(record.flow.targetStartOffsets, id);
      const predecessors = reversed ? recoverers(id) : beforeOldFlow(input, before, id);
      return [id, { targetStartOffset, driverState: progress.partitions[id]?.driverState, predecessors }];
    });
    const starts = mapValues(endsOf(source), (_, id) => divergenceOnServing(input, id));
    const start = startOf(source, "attach", starts);
    return {
      ...flow,
      topics: flow.topics.map((it) => (it.name === source.name ? { ...it, ...start, earlier } : it)),
      sourceStartOffsets: { ...flow.sourceStartOffsets, ...starts },
      earlier: { ...flow.earlier, ...Object.fromEntries(earlierPartitions) },
    };
  },

  // The new flow starts at those records, and itself counts the ones that are gone.
  expiredOnServing: () => [],
  copiesMayHaveExpired: () => false,
};

/** A queue's new flow copies back whatever is unconsumed, as a new link would. */
const ON_A_QUEUE: ReversalStrategy = {
  mayBeConsumed: true,

  // The new flow marks all that is below its target's start offsets as consumed. That would include the records that
  // the old flow skipped because it started from `attach`, so those are recovered too.
  uncopied: (input, _, id, bounds) => [
    { partition: id, from: bounds.oldest, to: startOffset(input.record.flow.sourceStartOffsets, id) },
    pastCheckpoint(input, id, bounds),
  ],

  continuing: () => ({}),
  continueFrom(input, flow, { source, target }, before) {
    const inheritance = target.bounds.map((_, index) => inheritanceOf(input, before, index) ?? null);
    return { ...flow, topics: flow.topics.map((it) => (it.name === source.name ? { ...it, inheritance } : it)) };
  },

  expiredOnServing(input) {
    if (!changesDirection(input)) return [];
    return unrecoveredRanges(input.record, input.progress).map((range) => {
      const oldest = oldestOn(input.serving.facts, range.partition);
      return { ...range, to: Math.max(range.from, Math.min(range.to, oldest)) };
    });
  },

  copiesMayHaveExpired(input, name) {
    const [copy, original] = [input.serving, input.standby].map(({ facts }) => facts.topics.get(name)?.value);
    if (!copy || !original || !changesDirection(input)) return false;
    // A retention that the broker does not reveal is taken as the shortest.
    const [copyMs = 0, originalMs = 0] = [copy.retentionMs, original.retentionMs];
    const hasExpiredNothing = copy.bounds.every(({ oldest }) => oldest === 0);
    if (copyMs >= originalMs || hasExpiredNothing) return false;
    const ageMs = oldestUnconsumedMs(input.progress.snapshots, name);
    return ageMs === undefined || !outlasts(copyMs, ageMs);
  },
};

export function reversalStrategyOf({ traits }: ReversalInput): ReversalStrategy {
  return traits.keepsConsumedRecords ? ON_A_LOG : ON_A_QUEUE;
}

/** Where the serving side has the standby's unconsumed records, other than the stranded ones. */
function inheritanceOf(input: ReversalInput, before: FlowTopic, index: number): Inheritance | undefined {
  const { shared, keeping } = input.progress.partitions[partitionId(before.name, index)]?.standby ?? {};
  if (changesDirection(input)) return shared?.onTarget;
  if (!shared) return before.inheritance?.[index] ?? undefined;
  return { from: shared.sourceFrom, isBroken: keeping || undefined };
}

/** A partition of the old flow's source, from its checkpoint on. Without a checkpoint, nothing of it was copied. */
function pastCheckpoint({ record, progress }: ReversalInput, id: PartitionId, { oldest, end }: Bounds): StandbySpan {
  const from = progress.partitions[id]?.next ?? record.flow.sourceStartOffsets[id] ?? oldest;
  return { partition: id, from, to: end };
}

/** The first offset on the serving side whose record the standby may lack. */
function divergenceOnServing(input: ReversalInput, id: PartitionId): number {
  const { record, progress } = input;
  if (!changesDirection(input)) return progress.partitions[id]?.next ?? startOffset(record.flow.sourceStartOffsets, id);
  return Math.min(uncheckedFrom(input, id), ...knownUnreplicated(input, id).map(({ from }) => from));
}
