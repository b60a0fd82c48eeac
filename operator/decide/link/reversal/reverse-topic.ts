import type { Bounds, Topic } from "../../../../brokers/api/broker.ts";
import { type PartitionId, partitionId, type Span } from "../../../../brokers/api/offsets.ts";
import { groupBy, mapValues } from "../../../../common/collections.ts";
import { memoize } from "../../../../common/memoize.ts";
import type { Flow, FlowTopic, LinkRecord, Stranded } from "../../../../pod-contract/link-record.ts";
import type { FlowProgress } from "../../../../pod-contract/progress.ts";
import { type Outcome, waiting } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import { endsOf, withoutEmptyPartitionsPast, withTopic } from "../lifecycle/flow.ts";
import { withDivergence } from "../risks/repairs.ts";
import { strandedRange, unclaimed, undelivered } from "../stranded/ranges.ts";
import { holdsRecords, specOf } from "../topics/decide.ts";
import { isUnderWay } from "../topics/joining.ts";
import type { ReversalInput } from "./reverse.ts";

type Owed = Span & Pick<Stranded, "partition" | "resumes">;

export interface ReversedTopic {
  flow: Flow;
  stranded: Stranded[];
  action?: Action;
  /** Set while it cannot be turned yet. */
  problem?: Outcome;
}

/** Adds one topic to the new flow, and lists what only the standby holds of it. `before` is its stay in the old flow, if it had one. */
export function reverseTopic(
  input: ReversalInput,
  into: Flow,
  name: string,
  before: FlowTopic | "untrusted" | undefined,
): ReversedTopic {
  const { serving, standby } = input;
  const unchanged = { flow: into, stranded: [] };
  const found = [serving, standby].map(({ facts }) => facts.topics.get(name));
  const unreadable = found.find((it) => it?.unknown)?.unknown;
  if (unreadable) return { ...unchanged, problem: waiting("TopicUnavailable", unreadable) };
  const [source, whole] = found.map((it) => it?.value);
  if (!whole) return unchanged;
  // Only partitions that were added to the link's source, or that hold records, are a reason to grow the other side.
  const wasSource = before !== undefined && standby.name === input.record.flow.from;
  const target = source && !wasSource ? withoutEmptyPartitionsPast(whole, source.partitions) : whole;
  if (!source || source.partitions < target.partitions) {
    const topic = { ...specOf(source ?? target), partitions: target.partitions };
    const message = `Making room on ${serving.name} for what ${name} holds on ${standby.name}.`;
    const action: Action = { do: "ensureTopic", on: serving.name, topic };
    return { ...unchanged, action, problem: waiting("UpdatingTopics", message) };
  }
  const { flow, spans } = join(input, into, { source, target }, before === "untrusted" ? undefined : before);
  // Records that the link never wrote are on the serving side's topic, which may be someone else's.
  const policy = !before && holdsRecords(source) ? "divert" : input.policy;
  const partitions = before && before !== "untrusted" ? before.partitions : target.partitions;
  const stranded = (input.listsStranded ? spans : [])
    .filter(({ from, to }) => from < to)
    .map(({ resumes, ...span }) => ({
      ...strandedRange(flow, span, policy, serving.facts, partitions),
      maybeConsumed: !input.traits.log,
      resumes,
    }));
  return { flow: withDivergence(input, flow, name, stranded), stranded };
}

/** A queue copies back whatever is unconsumed. A log carries on from where the two sides part, so nothing is copied twice. */
function join(
  input: ReversalInput,
  into: Flow,
  { source, target }: { source: Topic; target: Topic },
  before: FlowTopic | undefined,
): { flow: Flow; spans: Owed[] } {
  const { record, progress, traits, standby } = input;
  const partitions = target.bounds.map((bounds, index) => ({ id: partitionId(target.name, index), bounds }));
  const spans = partitions.flatMap(({ id, bounds }) =>
    before ? onlyOnStandby(input, id, bounds) : [{ partition: id, from: bounds.oldest, to: bounds.end }],
  );
  const from = isUnderWay(source, standby.facts) ? "attach" : traits.defaultStart;
  const flow = withTopic(into, { ...source, partitions: target.partitions }, target, from, traits);
  if (!traits.log || !before) return { flow, spans };

  const reversed = standby.name === record.flow.from;
  // Copied alone, a key's stranded value would land after its newer one. So what follows it is copied again.
  const reorders = reversed && source.compacted && partitions.some(({ id }) => onlyOnTarget(input, id, 0).length > 1);
  const earlier = { generation: before.generation, reversed, copyBack: reorders || undefined };
  const mirroredGrants = partitions.map(({ id }) => [
    id,
    { targetStartOffset: record.flow.targetStartOffsets[id] ?? 0, driverState: progress.partitions[id]?.driverState },
  ]);
  return {
    spans,
    flow: {
      ...flow,
      topics: flow.topics.map((topic) =>
        topic.name === source.name ? { ...topic, startPolicy: "attach", earlier } : topic,
      ),
      sourceStartOffsets: {
        ...flow.sourceStartOffsets,
        ...mapValues(endsOf(source), (_, id) => partingOnServing(input, id)),
      },
      earlier: { ...flow.earlier, ...Object.fromEntries(mirroredGrants) },
    },
  };
}

const listedOnTarget = memoize((record: LinkRecord) =>
  memoize((progress: FlowProgress) =>
    groupBy([...undelivered(record, progress), ...unclaimed(record, progress)], ({ partition }) => partition),
  ),
);

/** What the old flow's target holds that it did not get from the flow, as far as is journalled. */
function onlyOnTarget({ record, progress }: ReversalInput, id: PartitionId, end: number): Owed[] {
  const listed = listedOnTarget(record)(progress).get(id) ?? [];
  const unchecked = {
    from: progress.partitions[id]?.standby.checked ?? record.flow.targetStartOffsets[id] ?? 0,
    to: end,
  };
  return [...listed, unchecked].map(({ from, to }) => ({ partition: id, from, to }));
}

/** The parts of one of the standby's partitions that the serving side may lack. */
function onlyOnStandby(input: ReversalInput, id: PartitionId, { oldest, end }: Bounds): Owed[] {
  const { record, progress, standby, traits } = input;
  // It was the target, served for a while, and is the standby again before the link ever turned.
  if (standby.name !== record.flow.from) return onlyOnTarget(input, id, end);
  const checkpoint = progress.partitions[id];
  const start = record.flow.sourceStartOffsets[id];
  const uncopied = { partition: id, from: checkpoint?.next ?? start ?? oldest, to: end };
  // A queue's cut would mark what came before `attach` as consumed. On a log it stays where it is.
  if (traits.log) return [{ ...uncopied, resumes: { logVersion: checkpoint?.logVersion } }];
  return [{ partition: id, from: oldest, to: start ?? 0 }, uncopied];
}

/** The first offset on the serving side that the standby may lack. */
function partingOnServing(input: ReversalInput, id: PartitionId): number {
  const { record, progress, serving } = input;
  if (serving.name === record.flow.from)
    return progress.partitions[id]?.next ?? record.flow.sourceStartOffsets[id] ?? 0;
  return Math.min(...onlyOnTarget(input, id, 0).map(({ from }) => from));
}
