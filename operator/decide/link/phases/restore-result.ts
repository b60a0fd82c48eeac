import type { Topic } from "../../../../brokers/api/model/topics.ts";
import { sum, unique } from "../../../../common/collections.ts";
import { FOREVER_MS, formatDuration } from "../../../../common/duration.ts";
import { sameJson } from "../../../../common/json.ts";
import { counted, listed } from "../../../../common/text.ts";
import { timeOf } from "../../../../common/time.ts";
import type { RestoreResult } from "../../../../pod-contract/link-phase.ts";
import { type FlowTopic, type LinkRecord, partitionsOf, topicIdsOf } from "../../../../pod-contract/link-record.ts";
import type { FlowProgress, Snapshot } from "../../../../pod-contract/progress.ts";
import { type Outcome, stalled, waiting } from "../../model/conditions.ts";
import type { BrokerFacts } from "../../model/side.ts";
import { incarnationsOf } from "../archive/from-archive.ts";
import { startOffset } from "../lifecycle/flow.ts";
import { deletionsMissedFrom } from "../risks/missed-deletions.ts";
import { hasRecords } from "../topics/identity.ts";

interface Restoring {
  record: LinkRecord;
  progress: FlowProgress & { snapshots: readonly Snapshot[] };
  source: BrokerFacts;
  target: BrokerFacts;
}

/**
 * A restore has finished once its pods have copied all that they were to, and the operator has itself observed the
 * records on the target. Gives the result then, a problem if the pods and the target disagree, and otherwise neither.
 */
export function checkRestore(restoring: Restoring): { result?: RestoreResult; problem?: Outcome } {
  const { record, progress } = restoring;
  if (!record.restore || !hasEnded(record, progress)) return {};
  const [problem] = record.flow.topics.flatMap((topic) => shortfall(restoring, topic) ?? []);
  if (problem) return { problem };
  if (positionReports(restoring).some(({ behind }) => behind))
    return { problem: waiting("CheckingRestore", `Setting the groups' positions on ${record.flow.to}.`) };
  const copied = sum(Object.values(progress.partitions).map((cursor) => cursor.copied));
  const leftOut = sum(leftOutByPartition(restoring).map(({ records }) => records));
  return { result: { copied, leftOut, notes: NOTES.flatMap((note) => note(restoring) ?? []) } };
}

/** A pod that went when `replicas` was lowered has left a report that never changes. */
function positionReports({ record, progress }: Restoring): NonNullable<Snapshot["positionSync"]>[] {
  const present = progress.snapshots.filter(({ ordinal }) => ordinal < record.settings.replicas);
  return present.flatMap(({ positionSync }) => positionSync ?? []);
}

/** Whether the pods have reached the end of every partition. A topic that has only just joined has no progress yet. */
function hasEnded({ flow }: LinkRecord, { partitions }: FlowProgress): boolean {
  const isCopied = (topic: FlowTopic): boolean =>
    partitionsOf(topic).every((id) => partitions[id]?.ended && partitions[id].topicIds === topicIdsOf(topic));
  return flow.topics.length > 0 && flow.topics.every(isCopied);
}

/** Why the target does not show all the records that the pods say they restored to a topic. */
function shortfall({ record: { flow }, progress, target }: Restoring, linked: FlowTopic): Outcome | undefined {
  const { name } = linked;
  const bounds = target.topics.get(name)?.value?.bounds ?? [];
  const ids = partitionsOf(linked);
  const pastStart = (which: "oldest" | "end"): number =>
    sum(ids.map((id, index) => Math.max(0, (bounds[index]?.[which] ?? 0) - startOffset(flow.targetStartOffsets, id))));
  const copied = sum(ids.map((id) => progress.partitions[id]?.copied ?? 0));
  if (pastStart("end") < copied)
    return waiting(
      "CheckingRestore",
      `${flow.to} shows ${pastStart("end")} of the ${copied} restored records of ${name}.`,
    );
  // Compaction may move a log's start, and takes no key's last value.
  const removed =
    linked.compacted && target.topics.get(name)?.value?.retentionMs === FOREVER_MS ? 0 : pastStart("oldest");
  if (removed === 0) return undefined;
  const message = `${flow.to} has already removed ${removed} of the ${copied} restored records of ${name}. Find what expires or deletes them, then delete this link and the topic, and restore again.`;
  return stalled("RestoreIncomplete", message);
}

function leftOutByPartition({ record, progress }: Restoring): { id: string; records: number }[] {
  return record.flow.topics
    .flatMap((topic) =>
      partitionsOf(topic).map((id, index) => {
        const end = topic.ends?.[index] ?? 0;
        return { id, records: end - (progress.partitions[id]?.next ?? end) };
      }),
    )
    .filter(({ records }) => records > 0);
}

/** Each restored topic as the archive describes it and as it is on the target. */
function restoredTopics({
  record,
  source,
  target,
}: Restoring): { linked: FlowTopic; archived: Topic; restored: Topic }[] {
  return record.flow.topics.flatMap((linked) => {
    const { name, sourceId } = linked;
    const [current, restored] = [source, target].map(({ topics }) => topics.get(name)?.value);
    const archived = current && incarnationsOf(current).find(({ id }) => id === sourceId)?.topic.value;
    return archived && restored ? [{ linked, archived, restored }] : [];
  });
}

function sentence(items: string[], text: (list: string) => string): string | undefined {
  return items.length > 0 ? text(listed(items)) : undefined;
}

/** Each gives one sentence for the status of a finished restore, if it has something to say. */
const NOTES: ((restoring: Restoring) => string | undefined)[] = [
  function leftOut(restoring) {
    const items = leftOutByPartition(restoring).map(({ id, records }) => `the last ${records} of ${id}`);
    return sentence(items, (list) => `Left out are ${list}.`);
  },

  function timeReached(restoring) {
    const { record, progress } = restoring;
    const times = Object.values(progress.partitions).flatMap(({ lastArchivedMs }) => lastArchivedMs ?? []);
    if (times.length === 0) return undefined;
    const [lastMs, untilMs] = [Math.max(...times), record.restore?.untilMs];
    // An archive with nothing later than `until` may have stopped well before it.
    return untilMs !== undefined && (untilMs <= lastMs || leftOutByPartition(restoring).length > 0)
      ? `The restore reaches ${timeOf(untilMs)}.`
      : `The newest restored record was archived at ${timeOf(lastMs)}.`;
  },

  function positions(restoring) {
    const reports = positionReports(restoring);
    if (reports.length === 0) return undefined;
    const failed = reports.find(({ ok }) => !ok);
    if (failed) return `${failed.problem} Set those positions by hand, or restore again.`;
    const names = unique(reports.flatMap(({ groupNames = [] }) => groupNames)).sort();
    const groups = Math.max(names.length, ...reports.map((report) => report.groups ?? 0));
    if (groups === 0) return "The archive has no group's positions, so set them before the consumers start.";
    const which = groups > names.length ? ", among them" : ":";
    return `The positions of ${counted(groups, "group")} are restored${names.length > 0 ? `${which} ${listed(names)}` : ""}.`;
  },

  function cutByTimestamps({ progress }) {
    const ids = Object.entries(progress.partitions).flatMap(([id, cursor]) => (cursor.cutByTimestamps ? [id] : []));
    return sentence(
      ids,
      (list) =>
        `The archive did not see the records of ${list} arrive around that time, so their own timestamps decided. Check the last ones restored.`,
    );
  },

  function expired({ record: { flow } }) {
    const items = Object.entries(flow.sourceStartOffsets).flatMap(([id, oldest]) =>
      oldest > 0 ? [`the first ${oldest} of ${id}`] : [],
    );
    return sentence(items, (list) => `The archive had already expired ${list}.`);
  },

  function lost({ progress }) {
    const records = sum(Object.values(progress.partitions).map(({ dropped, skipped }) => dropped + skipped));
    return records > 0
      ? `Missing: ${counted(records, "record")} that expired meanwhile or that spec.skip gave up.`
      : undefined;
  },

  function undeleted({ record, source }) {
    return deletionsMissedFrom(source, record.flow);
  },

  function otherIncarnations({ record, source }) {
    const items = record.flow.topics.flatMap(({ name, sourceId, targetId }) => {
      const current = source.topics.get(name)?.value;
      return (current ? incarnationsOf(current) : [])
        .filter(({ id, topic }) => id !== sourceId && topic.value?.origin?.id !== targetId)
        .filter(({ topic }) => !topic.value || hasRecords(topic.value))
        .map(
          ({ endedAtMs }) =>
            `${name} (${Number.isFinite(endedAtMs) ? `until: ${new Date(endedAtMs).toJSON()}` : "no until"})`,
        )
        .reverse();
    });
    return sentence(items, (list) => `Other incarnations can be restored instead: ${list}.`);
  },

  function retention(restoring) {
    const items = restoredTopics(restoring)
      .filter(
        ({ archived, restored }) => restored.retentionMs === FOREVER_MS && (archived.retentionMs ?? 0) < FOREVER_MS,
      )
      .map(({ archived: { name, retentionMs } }) =>
        retentionMs ? `${name} (${formatDuration(retentionMs)} in the archive)` : name,
      );
    return sentence(items, (list) => `Nothing expires from ${list} until you set a retention again.`);
  },

  function otherSettings(restoring) {
    const items = restoredTopics(restoring).flatMap(({ linked, archived, restored }) =>
      Object.entries(archived.settings)
        // A deferred setting is applied once the restore has finished.
        .filter(([name]) => name in restored.settings && !(name in (linked.deferredSettings ?? {})))
        .filter(([name, value]) => !sameJson(value, restored.settings[name]))
        .map(([name, value]) => `${name} of ${linked.name} (was ${value})`),
    );
    return sentence(items, (list) => `Not as on the origin: ${list}.`);
  },

  function minInSync(restoring) {
    const items = restoredTopics(restoring)
      .filter(({ archived, restored }) => (archived.minInSync ?? 1) > (restored.minInSync ?? 1))
      .map(({ archived }) => `${archived.minInSync} for ${archived.name}`);
    return sentence(items, (list) => `There are too few replicas to keep min.insync.replicas at ${list}.`);
  },
];
