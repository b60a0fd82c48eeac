import { MAX_TOPIC_NAME } from "../../../../brokers/api/model/diverted-topics.ts";
import { partitionId } from "../../../../brokers/api/model/offsets.ts";
import type { EarlierIncarnation, Topic, TopicSpec } from "../../../../brokers/api/model/topics.ts";
import { FOREVER_MS, formatDuration, parseDuration } from "../../../../common/duration.ts";
import type { Known } from "../../../../common/known.ts";
import { counted } from "../../../../common/text.ts";
import type { FlowTopic } from "../../../../pod-contract/link-record.ts";
import { stalled } from "../../model/conditions.ts";
import type { BrokerFacts } from "../../model/side.ts";
import { startOffset } from "../lifecycle/flow.ts";
import { archivedName } from "../modes/restores.ts";
import { acceptanceOf, hasRecords, isAccepted } from "../topics/identity.ts";
import type { TopicStep, TopicsInput } from "../topics/input.ts";

/** The archive's incarnations of a topic, oldest first. The current one has not ended. */
export function incarnationsOf(current: Topic): EarlierIncarnation[] {
  const earlier = current.archived?.earlier ?? [];
  return [...earlier, { id: current.id, endedAtMs: Number.POSITIVE_INFINITY, topic: { value: current } }];
}

/** The source as a restore reads it: in each topic's place, the incarnation that is to be restored. */
export function restoredSource(input: TopicsInput): BrokerFacts {
  const topics = [...input.source.topics].map(([name, found]): [string, Known<Topic>] => {
    const current = found.value;
    const chosen = current?.archived?.earlier.length ? chosenIncarnation(input, current) : undefined;
    return [name, chosen?.topic ?? found];
  });
  return { ...input.source, topics: new Map(topics) };
}

function chosenIncarnation({ spec, flow, target }: TopicsInput, current: Topic): EarlierIncarnation | undefined {
  const all = incarnationsOf(current);
  const linked = flow.topics.find(({ name }) => name === current.name);
  if (linked && !isAccepted(spec, linked)) return all.find(({ id }) => id === linked.sourceId);
  // An archiving link that is still running archives the restore's own new topic at once. That incarnation is never
  // chosen.
  const targetId = target.topics.get(current.name)?.value?.id;
  const others = all.filter(({ topic }) => !targetId || topic.value?.origin?.id !== targetId);
  const until = spec.restore?.until;
  const chosen =
    until === undefined
      ? others.findLast(({ topic }) => !topic.value || hasRecords(topic.value))
      : others.find(({ endedAtMs }) => endedAtMs >= Date.parse(until));
  return chosen ?? others.at(-1);
}

/** `wanted`, adjusted so that the target's broker keeps the old records that an archive gives it. */
export function refilledSpec(
  input: TopicsInput,
  wanted: TopicSpec,
  source: Topic,
  target: Topic | undefined,
): TopicSpec {
  const { spec, target: facts, targetTraits } = input;
  const lifted = spec.targetRetention ? wanted : { ...wanted, retentionMs: FOREVER_MS };
  if (!spec.restore) return keepsOldRecords(input, source, target) ? lifted : wanted;
  const uncapped = Object.entries(targetTraits?.uncappedSettings ?? {}).filter(([name]) => name in wanted.settings);
  const { minInSync = 1 } = source;
  const replicas = target ? (target.replicas ?? 0) : facts.info.nodes;
  // If the target's default is stricter than the origin's setting, the default stands.
  const raisesMinInSync = minInSync > (target?.minInSync ?? 1) && minInSync <= replicas;
  return {
    ...lifted,
    settings: { ...wanted.settings, ...Object.fromEntries(uncapped) },
    wantedMinInSync: raisesMinInSync ? minInSync : undefined,
  };
}

/** Whether the target would expire the archive's oldest record at once, because copies keep their timestamps there. */
function wouldExpire({ targetTraits }: TopicsInput, source: Topic, retentionMs: number | undefined): boolean {
  return (
    targetTraits?.keepsTimestamps === true && (source.archived?.oldestRecordAgeMs ?? 0) > (retentionMs ?? FOREVER_MS)
  );
}

/**
 * Whether a replica must keep everything for now, because it began with records that are past their retention. This
 * lasts until the archive itself expires a record, which bounds the replica's size.
 */
function keepsOldRecords(input: TopicsInput, source: Topic, target: Topic | undefined): boolean {
  const { flow } = input;
  if (!wouldExpire(input, source, source.retentionMs)) return false;
  if (!flow.topics.some(({ name, sourceId }) => name === source.name && sourceId === source.id)) return true;
  const hasExpired = source.bounds.some(
    ({ oldest }, index) => oldest > startOffset(flow.sourceStartOffsets, partitionId(source.name, index)),
  );
  return target?.retentionMs === FOREVER_MS && !hasExpired;
}

/**
 * Blocks a restore of a topic whose name cannot be right. This comes before anything that the target says of the name,
 * because a broker answers one that is too long with an error.
 */
export function restoreNameStep({ spec, flow, source }: TopicsInput, name: string): TopicStep | undefined {
  const archived = archivedName(spec, name);
  if (!source.topics.has(name)) {
    const message = `${flow.from} has no archive of ${archived}. Correct spec.topics, which takes the names that the topics had on their origin, or the bucket's prefix.`;
    return { problem: stalled("SourceMissing", message) };
  }
  if (name === archived || name.length <= MAX_TOPIC_NAME) return undefined;
  const room = MAX_TOPIC_NAME - archived.length;
  const cure = room > 0 ? `a prefix of at most ${counted(room, "character")}` : "no prefix";
  const message = `With spec.restore.prefix, the name of ${archived} would have ${name.length} characters, and a link takes ${MAX_TOPIC_NAME}. Delete this link, and apply it again with ${cure}.`;
  return { problem: stalled("TopicNameTooLong", message) };
}

/** Blocks a restore whose records the target would expire at once. */
export function restoreRetentionStep(input: TopicsInput, name: string): TopicStep | undefined {
  const { spec, flow } = input;
  const source = input.source.topics.get(name)?.value;
  if (!source || (source.compacted && source.retentionMs === FOREVER_MS)) return undefined;
  const target = input.target.topics.get(name)?.value;
  const isFixed = input.target.info.cannotManage?.settings !== undefined || target?.refused?.retentionMs !== undefined;
  const chosenMs = spec.targetRetention ? parseDuration(spec.targetRetention) : undefined;
  if (!wouldExpire(input, source, isFixed ? target?.retentionMs : chosenMs)) return undefined;
  const cure = isFixed ? "Raise the topic's retention there." : "Remove spec.targetRetention, or raise it.";
  const age = formatDuration(source.archived?.oldestRecordAgeMs ?? 0);
  const message = `The oldest record of ${archivedName(spec, name)} in ${flow.from} is ${age} old, so ${flow.to} would expire it at once. ${cure}`;
  return { problem: stalled("RetentionTooShort", message) };
}

/** The incarnation that a replica is filled from, once the archive has closed it. */
export function endedIncarnation(source: Topic | undefined, { sourceId }: FlowTopic): EarlierIncarnation | undefined {
  return source?.archived?.earlier.find(({ id }) => id === sourceId);
}

/**
 * Blocks a replica whose incarnation has ended. A replica has one incarnation and Understudy deletes no topic, so a
 * person says when it takes the next.
 */
export function replicaIncarnationStep(input: TopicsInput, linked: FlowTopic): TopicStep | undefined {
  const { name } = linked;
  const { from, to } = input.flow;
  const ended = endedIncarnation(input.source.topics.get(name)?.value, linked);
  if (!ended || isAccepted(input.spec, linked)) return undefined;
  const target = input.target.topics.get(name);
  const isDeleted = !target || (target.value !== undefined && target.value.id !== linked.targetId);
  const isEmpty = [ended.topic.value, target?.value].every((topic) => topic && !hasRecords(topic));
  if (isDeleted || isEmpty) return { leaves: true };
  const message = `${name} was deleted and created again, or restored, on its origin by ${new Date(ended.endedAtMs).toJSON()}. ${to} still serves the old records and gets none of the new. Delete the topic on ${to}, and it is filled afresh from ${from}. To add the new records after the old instead, add "${acceptanceOf(linked)}" to spec.acceptReplaced.`;
  return { problem: stalled("SourceReplaced", message) };
}
