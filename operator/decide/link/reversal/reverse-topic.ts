import { partitionId } from "../../../../brokers/api/model/offsets.ts";
import type { Topic } from "../../../../brokers/api/model/topics.ts";
import { selects } from "../../../../common/topic-selection.ts";
import type { Flow, FlowTopic, Stranded } from "../../../../pod-contract/link-record.ts";
import type { Outcome } from "../../model/conditions.ts";
import { waiting } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import { withoutEmptyPartitionsPast, withTopic } from "../lifecycle/flow.ts";
import { withDivergence } from "../risks/repairs.ts";
import { strandedRange } from "../stranded/ranges.ts";
import { carriedNow } from "../topics/children.ts";
import { hasRecords, isAlreadyReplicated, specOf } from "../topics/identity.ts";
import type { ReversalInput } from "./input.ts";
import { changesDirection } from "./input.ts";
import { reversalStrategyOf } from "./strategy.ts";
import type { StandbySpan } from "./unreplicated.ts";
import { unlistedSpans, unrecoveredIn } from "./unreplicated.ts";

export interface ReversedTopic {
  flow: Flow;
  stranded: Stranded[];
  action?: Action;
  /** Set while the topic cannot be reversed yet. */
  problem?: Outcome;
}

/**
 * Adds one topic to the new flow, and lists as stranded what only the standby has of it. `before` is the topic in the
 * old flow. It is "untrusted" if the old checkpoints no longer describe the topic, and undefined if it was never linked.
 */
export function reverseTopic(
  input: ReversalInput,
  into: Flow,
  name: string,
  before: FlowTopic | "untrusted" | undefined,
): ReversedTopic {
  const { serving, standby, traits } = input;
  const unchanged = { flow: into, stranded: [] };
  const found = [serving, standby].map(({ facts }) => facts.topics.get(name));
  const family = input.record.flow.topics.find((it) => it.name === name)?.children ?? [];
  const foundChildren = family.flatMap((child) => [serving, standby].map(({ facts }) => facts.topics.get(child.name)));
  const unreadable = [...found, ...foundChildren].find((it) => it?.unknown)?.unknown;
  if (unreadable) return { ...unchanged, problem: waiting("TopicUnavailable", unreadable) };
  const [source, whole] = found.map((it) => it?.value);
  if (!whole) return unchanged;
  // A child's records are recovered through its parent.
  if (!before && whole.parent && selects(input.spec, whole.parent.name)) return unchanged;

  // The serving side grows only for partitions that were added to the link's source, or that contain records.
  const wasSource = before !== undefined && changesDirection(input);
  const target = source && !wasSource ? withoutEmptyPartitionsPast(whole, source.partitions) : whole;
  if (!source || source.partitions < target.partitions) {
    const topic = { ...specOf(source ?? target), partitions: target.partitions };
    const message = `Creating the partitions on ${serving.name} that ${name} has on ${standby.name}.`;
    const action: Action = { do: "ensureTopic", on: serving.name, topic };
    return { ...unchanged, action, problem: waiting("UpdatingTopics", message) };
  }

  const strategy = reversalStrategyOf(input);
  const trusted = before === "untrusted" ? undefined : before;
  const startPolicy = isAlreadyReplicated(source, standby.facts) ? "attach" : traits.defaultStart;
  const joined = withTopic(into, { ...source, partitions: target.partitions }, target, startPolicy, traits);
  const continued = trusted ? strategy.continueFrom(input, joined, { source, target }, trusted) : joined;
  const children = family.map(
    (it) =>
      (!it.leaving && carriedNow(name, it.name, serving.facts, standby.facts)) || { ...it, leaving: true as const },
  );
  const topics = continued.topics.map((it) => (it.name === name && children.length > 0 ? { ...it, children } : it));
  const flow = { ...continued, topics };

  // If the link never copied this topic and the serving side's has records, that one may be another application's.
  const policy = !before && hasRecords(source) ? "divert" : input.policy;
  const { partitions } = trusted ?? target;
  const stranded = (input.listsStranded ? onlyOnStandby(input, target, trusted) : [])
    .filter(({ from, to }) => from < to)
    .map((span) => ({
      ...strandedRange(flow, span, policy, serving.facts, partitions),
      ...span,
      maybeConsumed: strategy.mayBeConsumed,
    }));
  return { flow: withDivergence(input, flow, name, stranded), stranded };
}

/** The parts of the standby's topic that the serving side may lack. Without trusted checkpoints, that is all of it. */
function onlyOnStandby(input: ReversalInput, topic: Topic, trusted: FlowTopic | undefined): StandbySpan[] {
  const strategy = reversalStrategyOf(input);
  return topic.bounds.flatMap((bounds, index) => {
    const id = partitionId(topic.name, index);
    if (!trusted) return [{ partition: id, from: bounds.oldest, to: bounds.end }];
    if (changesDirection(input)) return strategy.uncopied(input, trusted, id, bounds);
    // The standby was the old flow's target, served for a while, and is the standby again.
    const relisted = unrecoveredIn(input, id).map((range) => ({
      ...strategy.continuing(input, trusted, range),
      partition: id,
      from: range.from,
      to: range.to,
    }));
    return [...relisted, ...unlistedSpans(input, id, bounds.end)];
  });
}
