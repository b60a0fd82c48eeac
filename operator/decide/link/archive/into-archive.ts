import type { Origin, Topic, TopicSpec } from "../../../../brokers/api/model/topics.ts";
import { FOREVER_MS } from "../../../../common/duration.ts";
import { isRestored } from "../../../../pod-contract/link-phase.ts";
import type { FlowTopic } from "../../../../pod-contract/link-record.ts";
import { stalled, waiting } from "../../model/conditions.ts";
import { identityOf } from "../../model/identity.ts";
import { restoresIn } from "../modes/restores.ts";
import { specOf } from "../topics/identity.ts";
import type { TopicStep, TopicsInput } from "../topics/input.ts";

function originOf(input: TopicsInput, { id }: Topic): Origin {
  return { cluster: identityOf(input.source), id };
}

/** `wanted`, with what an archive must record beside a topic's settings. */
export function archivedSpec(
  input: TopicsInput,
  wanted: TopicSpec,
  source: Topic,
  target: Topic | undefined,
): TopicSpec {
  const origin = originOf(input, source);
  const isLinked = input.flow.topics.some(({ name, sourceId }) => name === source.name && sourceId === source.id);
  // Two clusters that were given one prefix must not keep taking the topic from each other.
  const isOtherClusters = isLinked && (target?.origin?.cluster ?? origin.cluster) !== origin.cluster;
  const keepsRetention = target && !input.spec.targetRetention && awaitsRetention(input, source, target);
  return {
    ...wanted,
    retentionMs: keepsRetention ? target.retentionMs : wanted.retentionMs,
    wantedMinInSync: source.minInSync,
    origin: isOtherClusters ? undefined : origin,
  };
}

/**
 * Whether the source's unlimited retention is only a restore's doing. A restore lifts its topic's retention until a
 * person sets one, and an archive that copied that setting would never expire a record again.
 */
function awaitsRetention(input: TopicsInput, source: Topic, target: Topic): boolean {
  const [former] = target.archived?.earlier.slice(-1) ?? [];
  if (source.retentionMs !== FOREVER_MS || !former || (source.compacted && !former.topic.value?.compacted))
    return false;
  return restoresIn(input.source.control).some(
    (restore) =>
      restore.flow.to === input.flow.from &&
      (!isRestored(restore) || restore.flow.topics.some(({ targetId }) => targetId === source.id)),
  );
}

/**
 * The step for a topic that was deleted or created again on the origin. The archive closes its incarnation and begins
 * another, so nothing is given up and nobody need be asked. Undefined while the topic is the one that is archived.
 */
export function archiveIncarnationStep(
  input: TopicsInput,
  name: string,
  linked: FlowTopic | undefined,
): TopicStep | undefined {
  const found = input.source.topics.get(name);
  const target = input.target.topics.get(name)?.value;
  if (!target) return undefined;
  if (!found) return linked?.targetId === target.id ? deletionStep(input, linked, target) : undefined;
  const source = found.value;
  if (!source || linked?.sourceId === source.id) return undefined;
  if (linked && linked.targetId !== target.id) return target.origin?.id === source.id ? { leaves: true } : undefined;
  if (!linked && !hasEarlierIncarnation(input, source, target)) return undefined;
  const ensure = {
    ...specOf(source),
    retentionMs: target.retentionMs,
    format: input.formats?.source,
    compacted: source.compacted,
    origin: originOf(input, source),
    supersedes: target.id,
  };
  const message = `${name} on ${input.flow.from} was created again. Beginning a new incarnation of it in ${input.flow.to}.`;
  return { ensure, problem: waiting("UpdatingTopics", message) };
}

/** Whether the archive's topic is a copy of an earlier topic of this name on the same cluster. */
function hasEarlierIncarnation(input: TopicsInput, source: Topic, { id, origin }: Topic): boolean {
  if (!origin || origin.id === source.id) return false;
  const wasOurs = input.unlinkedTopics?.some((it) => it.kind === "leftover" && it.id === id) ?? false;
  return wasOurs || (origin.cluster !== undefined && origin.cluster === identityOf(input.source));
}

/**
 * Records a deletion in the archive before the topic leaves the flow, so that the archive's readers can tell a deleted
 * topic from one that is no longer archived.
 */
function deletionStep(input: TopicsInput, linked: FlowTopic, target: Topic): TopicStep | undefined {
  const { name } = linked;
  const { from, to } = input.flow;
  if (!target.origin?.deleted) {
    const origin = { cluster: identityOf(input.source), id: linked.sourceId, deleted: true } as const;
    return {
      ensure: { ...specOf(target), compacted: target.compacted, origin },
      problem: waiting("UpdatingTopics", `Recording in ${to} that ${name} was deleted on ${from}.`),
    };
  }
  if (!input.spec.topics.includes(name)) return undefined;
  const message = `Topic ${name} on ${from} is gone, and ${to} keeps its records. Restore it or create it again, and archiving goes on. Otherwise remove it from spec.topics.`;
  return { problem: stalled("SourceMissing", message) };
}
