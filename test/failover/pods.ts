import { entryValue } from "../../brokers/api/journal.ts";
import { partitionId, type Span, splitPartitionId } from "../../brokers/api/model/offsets.ts";
import { memoize } from "../../common/memoize.ts";
import type { SiteObject } from "../../operator/decide/model/site-objects.ts";
import { type AccessFile, accessFileSchema } from "../../pod-contract/access-file.ts";
import { drainEpochOf, isSealed } from "../../pod-contract/link-phase.ts";
import { linkRecordKey, linkRecordSchema, topicIdsOf } from "../../pod-contract/link-record.ts";
import {
  type Measures,
  mergeProgress,
  type PartitionProgress,
  progressEntry,
  progressKey,
  type Snapshot,
  snapshotsOf,
} from "../../pod-contract/progress.ts";
import { SigningKey } from "../../pod-contract/signing.ts";
import { divertedTo, mayDivert, topicOfRange } from "../../pod-contract/stranded-ranges.ts";
import type { Region } from "./region.ts";

export interface PodFaults {
  /** It neither reports nor copies. */
  silent?: boolean;
  /** It reports, and copies nothing. */
  stuck?: boolean;
  /** It claims a drain whether or not it has copied to the end. */
  boastful?: boolean;
  /** It delivers no stranded record. */
  slowToRecover?: boolean;
  /** It reports this on every partition too. */
  checkpoint?: Partial<PartitionProgress> | undefined;
  /** It finds that the key of every stranded record has been written since the move. */
  keysRewritten?: boolean;
  /** It reports this on every finished range too. */
  recovery?: Partial<Snapshot["recoveries"][string]>;
  /** It reports these instead of its own. */
  measures?: Partial<Measures>;
  positionSync?: Snapshot["positionSync"];
  /** What it has found gone from the source. */
  purges?: Pick<Snapshot, "goneFromSource" | "logStarts">;
  /** It has found these on each partition of the target, written by someone else. */
  unreplicated?: Span[];
  /** It reports these, as a pod does whose Secret has not been refreshed. */
  users?: Pick<Snapshot, "user" | "sourceUser">;
}

const accessIn = memoize(({ data }: SiteObject) =>
  accessFileSchema.parse(JSON.parse(atob(data?.["access.json"] ?? ""))),
);

const signerOf = memoize(({ signingKey }: AccessFile) => new SigningKey(signingKey).signer);

/** One beat of every replicator at a site. Like the real one, it can do only what its Secret and its rights allow. */
export function runPods(site: Region, regions: Region[], faults: PodFaults, nowMs: number): void {
  if (faults.silent) return;
  for (const [key, object] of site.objects) {
    if (!key.startsWith("Secret/") || !site.objects.has(key.replace("Secret", "StatefulSet"))) continue;
    if (object.data?.["access.json"] === undefined) continue;
    const access = accessIn(object);
    const source = regions.find(({ name }) => name === access.from) as Region;
    const target = regions.find((region) => region !== source) as Region;
    const record = entryValue(target.control.get(linkRecordKey(access.link)), linkRecordSchema);
    if (!source.up || !target.up || record?.flow.from !== source.name || isSealed(record)) continue;

    const signer = signerOf(access);
    if (!record.signers.includes(signer)) continue;

    const user = access.target.login.username;
    const saved = mergeProgress(record.flow, snapshotsOf(target.progress, access.link));
    const measures = { lagRecords: 0, lagSeconds: 0, ...faults.measures };
    const snapshot: Snapshot = {
      flow: record.flow.id,
      ordinal: 0,
      user,
      sourceUser: access.source.login.username,
      partitions: {},
      recoveries: {},
      measures,
      signer,
    };
    for (const topic of record.flow.topics.filter(
      ({ name }) => source.topics.has(name.slice(record.restore?.prefix?.length)) && target.topics.has(name),
    )) {
      for (let index = 0; index < topic.partitions; index++) {
        const id = partitionId(topic.name, index);
        const from = saved.partitions[id]?.next ?? record.flow.sourceStartOffsets[id] ?? 0;
        const end = topic.ends?.[index] ?? source.end(topic.name, index);
        const next = faults.stuck || !target.admits(user, "write", topic.name) ? from : end;
        target.append(topic.name, next - from, index);
        measures.lagRecords += end - next;
        const standby = { checked: target.end(topic.name, index), unreplicated: faults.unreplicated ?? [], expired: 0 };
        const ended = (topic.ends && next === end) || undefined;
        snapshot.partitions[id] = {
          topicIds: topicIdsOf(topic),
          next,
          copied: next,
          dropped: 0,
          skipped: 0,
          standby,
          ended,
        };
        const repair = topic.compacted
          ? { revision: 0, strandedListedUpTo: record.flow.strandedListedUpTo[id] ?? 0 }
          : undefined;
        Object.assign(snapshot.partitions[id], { repair }, faults.checkpoint);
      }
    }
    for (const range of record.stranded) {
      const { id, partition, from, to, inOrder } = range;
      const into = inOrder && !faults.keysRewritten ? topicOfRange(range) : range.into;
      const diverts = into !== topicOfRange(range);
      if (faults.slowToRecover || !access.recovery || !source.admits(access.recovery.username, "write", into)) continue;
      if (diverts && mayDivert(range) && !divertedTo(record, range)) {
        snapshot.recoveries[id] = { next: from, copied: 0, dropped: 0, skipped: 0, needsTopic: true };
        continue;
      }
      const reader =
        range.reads?.side === "source" ? { on: source, user: access.recovery.username } : { on: target, user };
      if (range.reads && !reader.on.admits(reader.user, "read", range.reads.topic)) continue;
      source.append(into, to - (saved.recoveries[id]?.next ?? from), splitPartitionId(partition).index);
      snapshot.recoveries[id] = {
        next: to,
        copied: to - from,
        diverted: diverts ? to - from : 0,
        ...faults.recovery,
        dropped: 0,
        skipped: 0,
      };
    }
    if (measures.lagRecords === 0 || faults.boastful) snapshot.drained = snapshot.positioned = drainEpochOf(record);

    Object.assign(snapshot, faults.users, faults.purges, { positionSync: faults.positionSync });
    const entry = progressEntry(access.link, snapshot, target.progress.get(progressKey(access.link, 0))?.version ?? 0);
    target.progress.set(entry.key, entry);
    target.heardAtMs.set(entry.key, nowMs);
  }
}
