import { isDivertedTopic, keptDivertedTopics } from "../../../../brokers/api/diverted-topics.ts";
import type { ClusterInfo } from "../../../../brokers/api/model/cluster-info.ts";
import type { Topic, TopicSpec } from "../../../../brokers/api/model/topics.ts";
import type { Traits } from "../../../../brokers/api/traits.ts";
import { unique } from "../../../../common/collections.ts";
import { FOREVER_MS, parseDuration } from "../../../../common/duration.ts";
import { sameJson } from "../../../../common/json.ts";
import { isPattern } from "../../../../common/patterns.ts";
import type { Flow, FlowTopic } from "../../../../pod-contract/link-record.ts";
import { keepsRetention } from "../../../../pod-contract/purges.ts";
import { type Outcome, stalled, waiting } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import { namesSelected } from "../../model/observed-topics.ts";
import { archiveStep, meetsArchiveRules, withArchiveRules, withRestoredIncarnations } from "../archive/rules.ts";
import { nextPart, traitsOf, withoutTopics, withParts } from "../lifecycle/flow.ts";
import { keptCap } from "../purges/settings.ts";
import { acceptanceOf, identityProblem, specOf } from "./identity.ts";
import type { TopicStep, TopicsInput } from "./input.ts";
import { fillsArchive, readsArchive } from "./input.ts";
import { joinedPart } from "./joining.ts";
import { LinkLimits } from "./limits.ts";
import { isWanted } from "./selection.ts";
import { topicProblem } from "./validate.ts";

export interface TopicsDecision {
  flow: Flow;
  actions: Action[];
  /** One bad topic does not stop the others. */
  problems: Outcome[];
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

export { hasLookedFor, namesMatching, namesSelected } from "../../model/observed-topics.ts";
export { acceptanceOf, holdsRecords, specOf } from "./identity.ts";
