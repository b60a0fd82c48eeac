import type { ClusterInfo } from "../../../../brokers/api/model/cluster-info.ts";
import { keptDivertedTopics } from "../../../../brokers/api/model/diverted-topics.ts";
import type { Topic, TopicSpec } from "../../../../brokers/api/model/topics.ts";
import type { Traits } from "../../../../brokers/api/traits.ts";
import { unique } from "../../../../common/collections.ts";
import { FOREVER_MS } from "../../../../common/duration.ts";
import { sameJson } from "../../../../common/json.ts";
import { isPattern } from "../../../../common/patterns.ts";
import type { Flow, FlowTopic } from "../../../../pod-contract/link-record.ts";
import { deferredLimits } from "../../../../pod-contract/purges.ts";
import { type Outcome, stalled, waiting } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import { namesSelected } from "../../model/observed-topics.ts";
import { archiveStep, meetsArchiveRules, withArchiveRules, withRestoredIncarnations } from "../archive/rules.ts";
import { nextPart, traitsOf, withoutTopics, withParts } from "../lifecycle/flow.ts";
import { keptSettings } from "../purges/settings.ts";
import { identityProblem, isAccepted, specOf } from "../topics/identity.ts";
import type { TopicStep, TopicsInput } from "../topics/input.ts";
import { fillsArchive, readsArchive } from "../topics/input.ts";
import { attainable, hasRefused } from "../topics/refused-settings.ts";
import { chosenRetentionMs, mirroredRetentionMs } from "../topics/retention.ts";
import { isWanted } from "../topics/selection.ts";
import { childStep, type Mirror, withChildren } from "./children.ts";
import { joinedPart } from "./joining.ts";
import { LinkLimits } from "./limits.ts";
import type { Membership } from "./validate.ts";
import { topicProblem } from "./validate.ts";

export interface TopicsDecision {
  flow: Flow;
  actions: Action[];
  /** A problem with one topic does not stop the others. */
  problems: Outcome[];
}

/** Lets the source's topics join and leave the flow, and keeps each target's partitions and settings in step. */
export function decideTopics(observed: TopicsInput): TopicsDecision {
  const input = withRestoredIncarnations(observed);
  const { spec, flow, source } = input;
  const linked = new Map(flow.topics.map((topic) => [topic.name, topic]));
  const named = spec.topics.filter((pattern) => !isPattern(pattern));
  const diverted = keptDivertedTopics(input.diverted).filter((name) => source.topics.has(name));
  const names = unique([...linked.keys(), ...diverted, ...namesSelected(source, spec), ...named]);
  const isBlocked = (name: string): boolean => input.blockedTopics?.some(({ topic }) => topic.name === name) === true;
  const limits = new LinkLimits(flow.topics, input.traits.mostTopics, [source.info, input.target.info]);
  const mirror: Mirror = (original, copy) => {
    const wanted = targetSpec(input, original, copy);
    return { wanted, isInStep: copy !== undefined && isInStep(wanted, copy, input.target.info) };
  };
  const leaving = new Set<string>();
  const joined: Flow[] = [];
  const actions: Action[] = [];
  const problems: Outcome[] = [];
  for (const name of names.filter((it) => isWanted(input, it) && !isBlocked(it)).sort()) {
    const before = linked.get(name);
    const { leaves, stays, joins, ensure, problem } =
      archiveStep(input, name, before) ??
      childStep(input, name, before, mirror) ??
      withChildren(input, name, before, decideTopic(input, name, before, limits));
    if (leaves) leaving.add(name);
    if (stays) linked.set(name, stays);
    if (joins) joined.push(joinedPart(input, nextPart(flow, joined), joins));
    if (ensure) actions.push({ do: "ensureTopic", on: flow.to, topic: ensure });
    if (problem) problems.push(problem);
  }
  const next = withParts(withoutTopics({ ...flow, topics: [...linked.values()] }, leaving), joined);
  // An unchanged flow stays the same object, so that whatever is memoized on it stays valid.
  return { flow: sameJson(next, flow) ? flow : next, actions, problems };
}

function decideTopic(input: TopicsInput, name: string, linked: FlowTopic | undefined, limits: LinkLimits): TopicStep {
  const { spec, flow } = input;
  const [source, target] = [input.source.topics.get(name), input.target.topics.get(name)];
  const unlinked = linked ? undefined : input.unlinkedTopics?.find((it) => it.name === name);
  if (unlinked?.on === flow.from) return { problem: target && onBothSides(name, flow) };

  const accepted = linked !== undefined && isAccepted(spec, linked);
  // A deleted topic leaves by itself only if a pattern selected it. One that the spec names is missed.
  if (linked && !source && (accepted || !spec.topics.includes(name))) return { leaves: true };
  if (linked && !accepted) {
    const changed =
      identityProblem(linked, "Source", flow.from, input.source) ??
      identityProblem(linked, "Target", flow.to, input.target);
    if (changed) return { problem: changed };
  }
  if (!source) {
    const cure = `Correct spec.topics, or ${readsArchive(input) ? "the bucket's prefix" : "create it there"}.`;
    return { problem: waiting("SourceMissing", `Topic ${name} does not exist on ${flow.from}. ${cure}`) };
  }
  if (!source.value) return { problem: waiting("TopicUnavailable", source.unknown) };
  if (target?.unknown) return { problem: waiting("TopicUnavailable", target.unknown) };
  return decideReadTopic(
    input,
    source.value,
    target?.value,
    { linked, joining: !linked || accepted, unlinked },
    limits,
  );
}

/** The step for a topic that could be read on both sides. `target` is undefined if it does not exist there yet. */
function decideReadTopic(
  input: TopicsInput,
  source: Topic,
  target: Topic | undefined,
  membership: Membership,
  limits: LinkLimits,
): TopicStep {
  const { flow, traits } = input;
  const { info } = input.target;
  const { linked, joining } = membership;
  const wanted = withArchiveRules(input, targetSpec(input, source, target), source, target);
  const altersTarget = target !== undefined && !isInStep({ ...wanted, partitions: target.partitions }, target, info);
  const objection = topicProblem(input, source, target, membership, altersTarget) ?? limits.take(source, linked);
  if (objection) return { problem: objection };

  const needsNothing = target !== undefined && !target.perishable && isInStep(wanted, target, info);
  const updating = waiting("UpdatingTopics", `Bringing ${source.name} on ${flow.to} in step.`);
  // Asking again for what was refused is no news, so it does not make the link wait.
  const retry = target?.refused?.isStale ? { ensure: wanted } : {};
  const change = needsNothing ? retry : { ensure: wanted, problem: updating };
  if (!target || target.partitions < source.partitions) return change;
  if (linked && !joining) return { ...change, stays: { ...linked, ...traitsOf(source, traits) } };
  if (spoilsCopies(target, info, traits)) return change;
  return { ...change, leaves: linked !== undefined, joins: { source, target } };
}

function onBothSides(name: string, { from, to }: Flow): Outcome {
  return stalled(
    "TopicOnBothSides",
    `${name} on ${from} is not this link's, and ${to} has a topic of that name whose records are copied nowhere. Save what you need of the one on ${to}, then delete it.`,
  );
}

/** What the target's topic should be. */
function targetSpec(input: TopicsInput, source: Topic, target: Topic | undefined): TopicSpec {
  const { traits, formats, twoWay, purges } = input;
  const partitions = Math.max(source.partitions, target?.partitions ?? 0);
  // The direction that does not lead would undo the other direction's changes to settings.
  if (target && twoWay?.leads === false) return { ...specOf(target), partitions };
  return {
    ...specOf(source),
    settings: { ...traits.standbySettings(source.settings, target?.settings), ...keptSettings(purges, target, traits) },
    // An archive must be told what a broker would know by itself.
    ...(fillsArchive(input) && { format: formats?.source, compacted: source.compacted }),
    partitions,
    retentionMs: targetRetentionMs(input, source, target),
  };
}

function targetRetentionMs(input: TopicsInput, source: Topic, target: Topic | undefined): number | undefined {
  if (target && deferredLimits(input.purges, source.name)?.retentionMs !== undefined) return target.retentionMs;
  const retentionMs = chosenRetentionMs(input, source, target) || sourcesRetentionMs(input, source, target);
  // Shortening the retention could remove the only copy of a stranded record.
  if (!retentionMs || input.stranded.length === 0 || target?.retentionMs === undefined) return retentionMs;
  return Math.max(retentionMs, target.retentionMs);
}

function sourcesRetentionMs(input: TopicsInput, source: Topic, target: Topic | undefined): number | undefined {
  const { traits } = input;
  // Shortening a retention is how people purge a topic, and an archive exists to outlast a purge.
  const archivedMs = fillsArchive(input) && target ? (target.retentionMs ?? FOREVER_MS) : undefined;
  return mirroredRetentionMs(traits, source, target, archivedMs);
}

function isInStep(spec: TopicSpec, actual: Topic, { hiddenSettings, cannotManage }: ClusterInfo): boolean {
  const wanted = attainable(spec, actual);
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
  const needed = traits.standbySettings(target.settings, undefined);
  const spoiling = Object.keys(traitsOf(target, traits).deferredSettings ?? {});
  return spoiling.some((name) => !hasRefused(target, name, needed[name])) && !cannotManage?.settings;
}
