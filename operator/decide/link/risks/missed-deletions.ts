import { sum } from "../../../../common/collections.ts";
import { counted } from "../../../../common/text.ts";
import { type Flow, type FlowTopic, type LinkRecord, partitionsOf } from "../../../../pod-contract/link-record.ts";
import { type FlowProgress, mergeProgress, snapshotsOf } from "../../../../pod-contract/progress.ts";
import { type BrokerFacts, sideNamed } from "../../model/side.ts";
import { uploadersIn } from "../archive/heartbeat.ts";
import { flowProgress, type PairedLink } from "../model/input.ts";

/** An archive takes no repairs, so it keeps the value of a key whose tombstone was compacted away before it was copied. */

function undeletedKeys(topic: FlowTopic, { partitions }: FlowProgress): number {
  return sum(partitionsOf(topic).map((id) => partitions[id]?.repair?.undeleted ?? 0));
}

/**
 * The number of undeleted keys that the links which filled the archive last reported there. Their entries outlast them.
 */
function undeletedKeysIn(archive: BrokerFacts, { sourceId }: FlowTopic): number {
  const counts = (uploadersIn(archive.control).get(sourceId) ?? []).flatMap(({ link, record: { flow } }) => {
    const progress = mergeProgress(flow, snapshotsOf(archive.progress, link));
    return flow.topics.filter(({ targetId }) => targetId === sourceId).map((topic) => undeletedKeys(topic, progress));
  });
  return Math.max(0, ...counts);
}

/** For a restore or a replica: which of its topics may have keys that were deleted on the origin, if any. */
export function deletionsMissedFrom(archive: BrokerFacts, { from, to, topics }: Flow): string | undefined {
  for (const topic of topics.filter(({ compacted }) => compacted)) {
    const keys = undeletedKeysIn(archive, topic);
    if (keys > 0)
      return `${from} lacks the deletions of ${counted(keys, "key")} of ${topic.name}, whose tombstones were compacted away before they were archived, so ${to} may have values for them. Use a newer archive of the topic, or delete those keys again.`;
  }
  return undefined;
}

/** Why the link's target, or a restore from it, has keys that were deleted, if it has. */
export function missedDeletions(input: PairedLink, record: LinkRecord): string | undefined {
  const { from, to, topics } = record.flow;
  const source = sideNamed(input.pair, from);
  if (source.broker?.traits.isRestorable) return source.facts && deletionsMissedFrom(source.facts, record.flow);
  for (const topic of topics.filter(({ compacted }) => compacted)) {
    const keys = undeletedKeys(topic, flowProgress(input, record));
    if (keys > 0)
      return `${from} compacted away the tombstones of ${counted(keys, "key")} of ${topic.name} before they were archived, so a restore or a replica from ${to} would bring those keys back. Archive the topic again under a new prefix.`;
  }
  return undefined;
}
