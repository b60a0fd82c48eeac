import { type Entries, entryValue } from "../../../../brokers/api/journal.ts";
import { isDefined, range, sum, unique } from "../../../../common/collections.ts";
import { formatDuration } from "../../../../common/duration.ts";
import type { Known } from "../../../../common/known.ts";
import { memoize } from "../../../../common/memoize.ts";
import {
  type FlowTopic,
  type LinkRecord,
  linkRecordKey,
  linkRecordSchema,
} from "../../../../pod-contract/link-record.ts";
import { progressKey, snapshotSchema } from "../../../../pod-contract/progress.ts";
import type { BrokerFacts } from "../../model/side.ts";
import { endedIncarnation } from "./from-archive.ts";

/** Pods report every 2 s, and a bucket's progress journal is listed as often. */
const USUAL_SILENCE_MS = 6000;
const STALE_AFTER_MS = 15_000;

export interface ArchiveLag {
  records: number;
  seconds: number;
}

/** A link that has written to the bucket, from any namespace or install. `link` is `namespace/name`. */
interface Uploader {
  link: string;
  record: LinkRecord;
}

/** The uploaders, by the id of the archived topic. A deleted link's record stays, so a topic can have several. */
export const uploadersIn = memoize((control: Entries): Map<string, Uploader[]> => {
  const uploaders = new Map<string, Uploader[]>();
  for (const entry of control.values()) {
    const record = entry.key.startsWith(linkRecordKey("")) ? entryValue(entry, linkRecordSchema) : undefined;
    if (!record) continue;
    const uploader = { link: entry.key.slice(linkRecordKey("").length), record };
    for (const { targetId } of record.flow.topics)
      uploaders.set(targetId, [...(uploaders.get(targetId) ?? []), uploader]);
  }
  return uploaders;
});

/**
 * How far the bucket is behind the origin of these topics, from the heartbeats that its uploaders leave in it. A
 * heartbeat's age is how long ago this operator saw it change, so no two machines' clocks are compared.
 */
export function archiveLag(bucket: BrokerFacts, topics: FlowTopic[], nowMs: number): Known<ArchiveLag> {
  const feeding: Uploader[] = [];
  for (const linked of topics) {
    const { name, sourceId } = linked;
    const archived = bucket.topics.get(name)?.value;
    if (endedIncarnation(archived, linked)) return { unknown: `${name} has been created again on its origin` };
    if (archived?.origin?.deleted) continue;
    const uploaders = uploadersIn(bucket.control).get(sourceId) ?? [];
    const recency = (it: Uploader): number => lastHeardMs(bucket, it) ?? Number.MIN_SAFE_INTEGER;
    const [latest] = uploaders.toSorted((a, b) => recency(b) - recency(a));
    if (!latest) return { unknown: `no link archives ${name}` };
    feeding.push(latest);
  }
  const lags = unique(feeding).map((uploader) => lagOf(bucket, uploader, nowMs));
  const known = lags.flatMap(({ value }) => value ?? []);
  const total = { records: sum(known.map((it) => it.records)), seconds: Math.max(0, ...known.map((it) => it.seconds)) };
  return lags.find(({ value }) => !value) ?? { value: total };
}

/** When the uploader's quietest pod was last heard. Undefined if one of its pods has never been heard. */
function lastHeardMs({ heardAtMs }: BrokerFacts, { link, record }: Uploader): number | undefined {
  const times = range(0, record.settings.replicas).map((ordinal) => heardAtMs.get(progressKey(link, ordinal)));
  return times.every(isDefined) ? Math.min(...times) : undefined;
}

function lagOf(bucket: BrokerFacts, uploader: Uploader, nowMs: number): Known<ArchiveLag> {
  const { link, record } = uploader;
  const subject = `the archiving link ${link}`;
  const heardMs = lastHeardMs(bucket, uploader);
  if (heardMs === undefined) return { unknown: `${subject} has not been heard from` };
  const silentMs = nowMs - heardMs;
  if (silentMs >= STALE_AFTER_MS)
    return { unknown: `${subject} has been silent for over ${formatDuration(roundedDown(silentMs))}` };
  const measures = range(0, record.settings.replicas).map((ordinal) => {
    const snapshot = entryValue(bucket.progress.get(progressKey(link, ordinal)), snapshotSchema);
    return snapshot?.flow === record.flow.id ? snapshot.measures : undefined;
  });
  if (!measures.every(isDefined)) return { unknown: `${subject} cannot measure its origin` };
  const overdueMs = Math.max(0, silentMs - USUAL_SILENCE_MS);
  const seconds = Math.ceil(Math.max(...measures.map((it) => it.lagSeconds)) + overdueMs / 1000);
  return { value: { records: sum(measures.map((it) => it.lagRecords)), seconds } };
}

/** Rounds down to whole minutes, so that a lasting silence does not rewrite the status each second. */
function roundedDown(silentMs: number): number {
  return Math.max(STALE_AFTER_MS, silentMs - (silentMs % 60_000));
}
