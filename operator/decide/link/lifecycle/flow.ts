import { versionAt } from "../../../../brokers/api/model/log-versions.ts";
import {
  type Offsets,
  type PartitionId,
  partitionId,
  splitPartitionId,
} from "../../../../brokers/api/model/offsets.ts";
import type { Settings, Topic } from "../../../../brokers/api/model/topics.ts";
import type { Traits } from "../../../../brokers/api/traits.ts";
import { sameJson } from "../../../../common/json.ts";
import { memoizePair } from "../../../../common/memoize.ts";
import type { Flow, FlowTopic } from "../../../../pod-contract/link-record.ts";
import type { FlowProgress } from "../../../../pod-contract/progress.ts";

function offsetsOf({ name, bounds }: Pick<Topic, "name" | "bounds">, which: "oldest" | "end"): Offsets {
  return Object.fromEntries(bounds.map((it, index) => [partitionId(name, index), it[which]]));
}

export function endsOf(topic: Pick<Topic, "name" | "bounds">): Offsets {
  return offsetsOf(topic, "end");
}

/** Whether every partition's checkpoint has reached the end that the source's topic has here. */
export function isCopiedToEnds({ partitions }: FlowProgress, { name, bounds }: Topic): boolean {
  return bounds.every(({ end }, index) => (partitions[partitionId(name, index)]?.next ?? 0) >= end);
}

/** The topic as if it had only `count` partitions, provided that the others have no records. */
export function withoutEmptyPartitionsPast(topic: Topic, count: number): Topic {
  const extra = topic.bounds.slice(count);
  if (extra.length === 0 || extra.some(({ oldest, end }) => end > oldest)) return topic;
  return { ...topic, partitions: count, bounds: topic.bounds.slice(0, count) };
}

/** The facts about its source topic that a flow keeps up to date in the link record. */
export function traitsOf(
  source: Topic,
  traits: Traits,
): Pick<FlowTopic, "partitions" | "compacted" | "deleteRetentionMs" | "deferredSettings"> {
  return {
    partitions: source.partitions,
    compacted: source.compacted || undefined,
    deleteRetentionMs: source.deleteRetentionMs,
    deferredSettings: settingsNotIn(traits.standbySettings(source.settings, undefined), source.settings),
  };
}

const settingsNotIn = memoizePair((standby: Settings, source: Settings): Settings | undefined => {
  const differing = Object.entries(source).filter(([name, value]) => !sameJson(value, standby[name]));
  return differing.length > 0 ? Object.fromEntries(differing) : undefined;
});

/**
 * A flow that attaches skips what the source has, so it must be able to tell if the source later loses some of that.
 * `starts` are given where it does not start at the logs' ends.
 */
export function startOf(
  source: Topic,
  startPolicy: FlowTopic["startPolicy"],
  starts: Offsets = {},
): Pick<FlowTopic, "startPolicy" | "startVersions"> {
  const logs = startPolicy === "attach" ? source.logVersions : undefined;
  const startVersions = logs?.map((versions, index) => {
    const start = starts[partitionId(source.name, index)];
    return start === undefined ? versions.current : versionAt(start, versions);
  });
  return { startPolicy, ...(startVersions && { startVersions }) };
}

export function emptyFlow(id: number, from: string, to: string, lastGeneration: number): Flow {
  return {
    id,
    from,
    to,
    topics: [],
    lastGeneration,
    sourceStartOffsets: {},
    targetStartOffsets: {},
    strandedListedUpTo: {},
  };
}

/** The flow with a new generation of this topic, which starts where `from` says and writes after the target's ends. */
export function withTopic(
  before: Flow,
  source: Topic,
  target: Topic,
  from: FlowTopic["startPolicy"],
  traits: Traits,
): Flow {
  const flow = withoutTopics(before, new Set([source.name]));
  const generation = flow.lastGeneration + 1;
  const topic = {
    name: source.name,
    generation,
    sourceId: source.id,
    targetId: target.id,
    ...startOf(source, from),
    ...traitsOf(source, traits),
  };
  return {
    ...flow,
    topics: [...flow.topics, topic],
    lastGeneration: generation,
    sourceStartOffsets: { ...flow.sourceStartOffsets, ...offsetsOf(source, from === "attach" ? "end" : "oldest") },
    targetStartOffsets: { ...flow.targetStartOffsets, ...endsOf(target) },
  };
}

export function withoutTopics(flow: Flow, names: ReadonlySet<string>): Flow {
  if (names.size === 0) return flow;
  const others = <T>(byPartition: Record<PartitionId, T>): Record<PartitionId, T> =>
    Object.fromEntries(Object.entries(byPartition).filter(([id]) => !names.has(splitPartitionId(id).topic)));
  return {
    ...flow,
    topics: flow.topics.filter((topic) => !names.has(topic.name)),
    sourceStartOffsets: others(flow.sourceStartOffsets),
    targetStartOffsets: others(flow.targetStartOffsets),
    strandedListedUpTo: others(flow.strandedListedUpTo),
    earlier: flow.earlier && others(flow.earlier),
    diverged: flow.diverged && others(flow.diverged),
  };
}

/**
 * An empty flow for one more topic to join. `withParts` merges these once, because copying the whole flow for each of
 * thousands of topics would take seconds.
 */
export function nextPart({ id, from, to, lastGeneration }: Flow, parts: Flow[]): Flow {
  return emptyFlow(id, from, to, parts.at(-1)?.lastGeneration ?? lastGeneration);
}

export function withParts(flow: Flow, parts: Flow[]): Flow {
  if (parts.length === 0) return flow;
  const all = [flow, ...parts];
  const merged = <T>(of: (part: Flow) => Record<PartitionId, T> | undefined): Record<PartitionId, T> =>
    Object.fromEntries(all.flatMap((part) => Object.entries(of(part) ?? {})));
  return {
    ...flow,
    topics: all.flatMap(({ topics }) => topics),
    lastGeneration: nextPart(flow, parts).lastGeneration,
    sourceStartOffsets: merged(({ sourceStartOffsets }) => sourceStartOffsets),
    targetStartOffsets: merged(({ targetStartOffsets }) => targetStartOffsets),
    earlier: all.some(({ earlier }) => earlier) ? merged(({ earlier }) => earlier) : undefined,
    diverged: all.some(({ diverged }) => diverged) ? merged(({ diverged }) => diverged) : undefined,
  };
}

/** A partition that was added after its topic joined has no start offset in the flow, and starts at its beginning. */
export function startOffset(offsets: Offsets, id: PartitionId): number {
  return offsets[id] ?? 0;
}
