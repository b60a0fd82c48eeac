import type { ClusterInfo, Topic, TopicSpec, Traits } from "../../../../brokers/api/broker.ts";
import type { Format } from "../../../../brokers/api/copying.ts";
import { isDivertedTopic, keptDivertedTopics } from "../../../../brokers/api/diverted-topics.ts";
import { splitPartitionId } from "../../../../brokers/api/offsets.ts";
import { unique } from "../../../../common/collections.ts";
import { FOREVER_MS, parseDuration } from "../../../../common/duration.ts";
import { sameJson } from "../../../../common/json.ts";
import { isPattern } from "../../../../common/patterns.ts";
import { selects } from "../../../../common/topic-selection.ts";
import type { LinkSpec } from "../../../../crds/schema/link.ts";
import type { Flow, FlowTopic, LinkRecord, Stranded } from "../../../../pod-contract/link-record.ts";
import { keepsRetention } from "../../../../pod-contract/purges.ts";
import { type Outcome, stalled, waiting } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import { namesSelected } from "../../model/observed-topics.ts";
import { type BrokerFacts, copiesNatively, type Side } from "../../model/side.ts";
import { archiveStep, meetsArchiveRules, withArchiveRules, withRestoredIncarnations } from "../archive/rules.ts";
import type { PairedLink } from "../input.ts";
import { nextPart, traitsOf, withoutTopics, withParts } from "../lifecycle/flow.ts";
import { leads } from "../modes/active-active.ts";
import { modeOf } from "../modes/modes.ts";
import { keptCap } from "../purges/settings.ts";
import { joinedPart } from "./joining.ts";
import { LinkLimits } from "./limits.ts";
import { topicProblem } from "./validate.ts";

export interface TopicsInput
  extends Pick<LinkRecord, "unlinkedTopics" | "blockedTopics" | "purges" | "diverted">,
    Partial<TopicRules> {
  spec: LinkSpec;
  flow: Flow;
  stranded: Stranded[];
  source: BrokerFacts;
  target: BrokerFacts;
  traits: Traits;
}

/** What a link's mode and drivers add to the rules for its topics. */
interface TopicRules {
  /** Of each side's records, where its broker has only one. */
  formats: { source: Format | undefined; target: Format | undefined };
  targetTraits: Traits | undefined;
  /** Set for one direction of two. `opposite` is the other's flow. */
  twoWay: { leads: boolean; opposite: Flow | undefined; needsIds: boolean } | undefined;
}

export function topicRules({ link, opposite }: PairedLink, source: Side, target: Side): TopicRules {
  return {
    formats: { source: source.broker?.traits.format, target: target.broker?.traits.format },
    targetTraits: target.broker?.traits,
    twoWay: modeOf(link).twoWay ? { leads: leads(link), opposite, needsIds: !copiesNatively(source) } : undefined,
  };
}

export function fillsArchive({ formats }: TopicsInput): boolean {
  return formats?.source !== undefined && !formats.target;
}

export function readsArchive({ formats }: TopicsInput): boolean {
  return formats?.target !== undefined && !formats.source;
}

export interface TopicsDecision {
  flow: Flow;
  actions: Action[];
  /** One bad topic does not stop the others. */
  problems: Outcome[];
}

export function holdsRecords(topic: Topic): boolean {
  return topic.bounds.some(({ oldest, end }) => end > oldest);
}

export function specOf({ name, partitions, retentionMs, settings, fixedSettings }: TopicSpec): TopicSpec {
  return { name, partitions, retentionMs, settings, fixedSettings };
}

export { hasLookedFor, namesMatching, namesSelected } from "../../model/observed-topics.ts";

/** How `spec.acceptReplaced` names a pair of topics. It matches once, so a leftover entry accepts nothing new. */
export function acceptanceOf({ name, sourceId, targetId, generation }: FlowTopic): string {
  return `${name}@${sourceId}-${targetId}-${generation}`;
}

/** Why a pinned topic is no longer the one on that side. */
export function identityProblem(
  linked: FlowTopic,
  side: "Source" | "Target",
  on: string,
  facts: BrokerFacts,
): Outcome | undefined {
  const found = facts.topics.get(linked.name);
  const id = side === "Source" ? linked.sourceId : linked.targetId;
  if (found && (!found.value || found.value.id === id)) return undefined;
  const what = found ? "was deleted and created again" : "is gone";
  return stalled(
    `${side}${found ? "Replaced" : "Missing"}`,
    `Topic ${linked.name} on ${on} ${what}. ${howToAccept(linked)}`,
  );
}

export function howToAccept(linked: FlowTopic): string {
  return `To give up what only it held and copy afresh, add "${acceptanceOf(linked)}" to spec.acceptReplaced. That adds to any copies that exist: if the topic was restored, first delete those.`;
}

/** A topic that has left the spec stays until what was stranded in it is delivered. */
export function isWanted(
  { spec, stranded, diverted }: Pick<TopicsInput, "spec" | "stranded" | "diverted">,
  name: string,
): boolean {
  if (isDivertedTopic(name) && keptDivertedTopics(diverted).includes(name)) return true;
  return selects(spec, name) || stranded.some(({ partition }) => splitPartitionId(partition).topic === name);
}

/** What becomes of one topic. */
export interface TopicStep {
  /** Its stay in the flow is over. */
  leaves?: boolean;
  /** It stays, and is now this. */
  stays?: FlowTopic;
  joins?: { source: Topic; target: Topic };
  ensure?: TopicSpec | undefined;
  problem?: Outcome | undefined;
}

/** Admits the source's topics to the flow, and keeps their targets in step. */
export function decideTopics(observed: TopicsInput): TopicsDecision {
  const input = withRestoredIncarnations(observed);
  const { spec, flow, source } = input;
  const linked = new Map(flow.topics.map((topic) => [topic.name, topic]));
  const named = spec.topics.filter((pattern) => !isPattern(pattern));
  const diverted = keptDivertedTopics(input.diverted).filter((name) => source.topics.has(name));
  const names = unique([...linked.keys(), ...diverted, ...namesSelected(source, spec), ...named]);
  const isBlocked = (name: string) => input.blockedTopics?.some(({ topic }) => topic.name === name);
  const room = new LinkLimits(flow.topics);
  const leaving = new Set<string>();
  const joined: Flow[] = [];
  const actions: Action[] = [];
  const problems: Outcome[] = [];
  for (const name of names.filter((it) => isWanted(input, it) && !isBlocked(it)).sort()) {
    const { leaves, stays, joins, ensure, problem } =
      archiveStep(input, name, linked.get(name)) ?? decideTopic(input, name, linked.get(name), room);
    if (leaves) leaving.add(name);
    if (stays) linked.set(name, stays);
    if (joins) joined.push(joinedPart(input, nextPart(flow, joined), joins));
    if (ensure) actions.push({ do: "ensureTopic", on: flow.to, topic: ensure });
    if (problem) problems.push(problem);
  }
  return {
    flow: withParts(withoutTopics({ ...flow, topics: [...linked.values()] }, leaving), joined),
    actions,
    problems,
  };
}

function decideTopic(input: TopicsInput, name: string, linked: FlowTopic | undefined, room: LinkLimits): TopicStep {
  const { spec, flow, traits } = input;
  const [source, target] = [input.source.topics.get(name), input.target.topics.get(name)];
  const unlinkedTopics = linked ? undefined : input.unlinkedTopics?.find((it) => it.name === name);
  if (unlinkedTopics?.on === flow.from) return { problem: target && onBothSides(name, flow) };
  const changed =
    linked &&
    (identityProblem(linked, "Source", flow.from, input.source) ??
      identityProblem(linked, "Target", flow.to, input.target));
  const accepted = linked && spec.acceptReplaced?.includes(acceptanceOf(linked));
  if (!source && linked && (accepted || !spec.topics.includes(name))) return { leaves: true };
  if (changed && !accepted) return { problem: changed };
  if (!source)
    return {
      problem: waiting(
        "SourceMissing",
        `Topic ${name} does not exist on ${flow.from}. Correct spec.topics${readsArchive(input) ? ", or the bucket's prefix" : ", or create it there"}.`,
      ),
    };
  const unreadable = source.unknown ?? target?.unknown;
  if (unreadable || !source.value) return { problem: waiting("TopicUnavailable", unreadable ?? "") };

  const joining = !linked || accepted === true;
  const wanted = withArchiveRules(input, targetSpec(input, source.value, target?.value), source.value, target?.value);
  const objection = topicProblem(input, source.value, target?.value, {
    linked: linked !== undefined,
    joining,
    unlinkedTopics,
    altersTarget:
      target?.value !== undefined &&
      !isInStep({ ...wanted, partitions: target.value.partitions }, target.value, input.target.info),
  });
  if (objection) return { problem: objection };

  const excess = room.take(source.value, linked);
  if (excess) return { problem: excess };

  const ensure =
    target?.value && !target.value.perishable && isInStep(wanted, target.value, input.target.info) ? undefined : wanted;
  const problem = ensure && waiting("UpdatingTopics", `Bringing ${name} on ${flow.to} in step.`);
  if (!target?.value || target.value.partitions < source.value.partitions) return { ensure, problem };
  if (!joining) return { ensure, problem, stays: { ...linked, ...traitsOf(source.value, traits) } };
  if (spoilsCopies(target.value, input.target.info, traits)) return { ensure, problem };
  return { ensure, problem, leaves: linked !== undefined, joins: { source: source.value, target: target.value } };
}

function onBothSides(name: string, { from, to }: Flow): Outcome {
  return stalled(
    "TopicOnBothSides",
    `${name} on ${from} is not this link's, and ${to} has a topic of that name whose records are copied nowhere. Save what you need of the one on ${to}, then delete it.`,
  );
}

function targetSpec(input: TopicsInput, source: Topic, target: Topic | undefined): TopicSpec {
  const { spec, flow, stranded, traits, formats, twoWay } = input;
  const partitions = Math.max(source.partitions, target?.partitions ?? 0);
  if (target && twoWay?.leads === false) return { ...specOf(target), partitions };
  const archives = fillsArchive(input);
  // Shortening a topic's retention is how people purge it. An archive never follows that, and a log only after a delay.
  const isKept = archives || keepsRetention(input.purges, source.name);
  const leastMs = isKept && target ? (target.retentionMs ?? FOREVER_MS) : traits.minimumRetentionMs;
  const sourceMs = traits.standbyRetentionMs?.(source, target) ?? source.retentionMs;
  const following = sourceMs === undefined ? undefined : Math.max(sourceMs, leastMs);
  const chosen =
    flow.to === spec.source ? target?.retentionMs : spec.targetRetention && parseDuration(spec.targetRetention);
  // A compacted topic that expired records would lose keys that its source keeps. Diverted records wait for a person.
  const keepsAll = (source.compacted || isDivertedTopic(source.name)) && source.retentionMs === FOREVER_MS;
  const retentionMs = (!keepsAll && spec.targetRetention && chosen) || following;
  return {
    ...specOf(source),
    settings: {
      ...traits.standbySettings(source.settings, target?.settings),
      ...keptCap(input.purges, target, traits),
    },
    // An archive must be told what a broker would know by itself.
    ...(archives && { format: formats?.source, compacted: source.compacted }),
    partitions,
    // Shortening it could take the only copy of a stranded record.
    retentionMs: retentionMs && stranded.length > 0 ? Math.max(retentionMs, target?.retentionMs ?? 0) : retentionMs,
  };
}

function isInStep(wanted: TopicSpec, actual: Topic, { hiddenSettings, cannotManage }: ClusterInfo): boolean {
  const settingsMatch =
    (wanted.retentionMs ?? actual.retentionMs) === actual.retentionMs &&
    meetsArchiveRules(wanted, actual) &&
    Object.entries(wanted.settings).every(
      ([name, value]) => hiddenSettings.includes(name) || sameJson(value, actual.settings[name]),
    );
  return wanted.partitions === actual.partitions && (settingsMatch || cannotManage?.settings !== undefined);
}

/** Whether a topic would change the timestamps or the codec of a copy, and can still be made not to. */
export function spoilsCopies(target: Topic, { cannotManage }: ClusterInfo, traits: Traits): boolean {
  return traitsOf(target, traits).deferredSettings !== undefined && !cannotManage?.settings;
}
