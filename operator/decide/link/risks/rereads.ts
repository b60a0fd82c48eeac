import { entryValue } from "../../../../brokers/api/journal.ts";
import { partitionId } from "../../../../brokers/api/model/offsets.ts";
import { listed } from "../../../../common/text.ts";
import { keyOf } from "../../../../kube/paths.ts";
import { isSealed } from "../../../../pod-contract/link-phase.ts";
import { type LinkRecord, linkRecordKey, linkRecordSchema } from "../../../../pod-contract/link-record.ts";
import type { RecoveredTopic } from "../../../../pod-contract/recovered-topics.ts";
import { recoversStranded, topicOfRange } from "../../../../pod-contract/stranded-ranges.ts";
import { sideNamed } from "../../model/side.ts";
import { groupNamed, groupsOn } from "../groups/groups.ts";
import { readersOn } from "../groups/link-readers.ts";
import type { PairedLink } from "../model/input.ts";
import type { Risk } from "../model/risk.ts";

/**
 * The groups that a move would send back over stranded records, and that could then end on a stale value of a key.
 *
 * The standby's log has the stranded records first, and then the copies of what the serving side took meanwhile. A
 * group that resumes before the stranded records reads them all, including the diverted ones, and repeats the copies.
 * That does no harm while each key's newest value follows in the same partition.
 */
export function rereadRisks(input: PairedLink, record: LinkRecord): Risk[] {
  const { from, to } = record.flow;
  // While a topic is being recovered, its groups are kept before the stranded records, and the plan is not ready anyway.
  const recovering = new Set(record.stranded.filter(recoversStranded).map(topicOfRange));
  const onStandby = (record.recoveredTopics ?? []).filter(({ on, topic }) => on === to && !recovering.has(topic));
  // Groups that cannot be listed are the risk GroupsUnknown.
  if (onStandby.length === 0 || isSealed(record) || !groupsOn(sideNamed(input.pair, to))) return [];

  return readersOn(sideNamed(input.pair, from), input.link, record).flatMap(({ group, topics }): Risk[] => {
    const atRisk = onStandby.filter((it) => topics.includes(it.topic) && mayEndStale(input, record, group, it));
    if (atRisk.length === 0) return [];
    const names = listed(atRisk.map(({ topic }) => topic));
    const message = `Group ${group} would resume on ${to} before stranded records that ${to} still has in ${names}, and could end on an old value of a key. Let the group catch up on ${from}, or delete it if it is out of use.`;
    return [{ reason: "StrandedRecordsReread", subject: group, message }];
  });
}

function mayEndStale(input: PairedLink, record: LinkRecord, group: string, recovered: RecoveredTopic): boolean {
  const { flow } = record;
  const [source, target] = [sideNamed(input.pair, flow.from), sideNamed(input.pair, flow.to)];
  const partitionsNow = source.facts?.topics.get(recovered.topic)?.value?.partitions ?? recovered.partitions;
  const keysMayHaveMoved = partitionsNow > recovered.partitions;
  const onSource = groupNamed(source, group)?.positions;
  const onTarget = isListedSinceRecovery(input, record, recovered) ? groupNamed(target, group)?.positions : undefined;

  return recovered.ends.some((end, index) => {
    const id = partitionId(recovered.topic, index);
    // A group without a position is put at the log's start.
    const rereads = (onTarget?.[id] ?? 0) < end;
    if (!rereads) return false;
    if (recovered.unsuperseded.includes(index)) return true;
    const repeatsCopies = (onSource?.[id] ?? 0) > (flow.sourceStartOffsets[id] ?? 0);
    return keysMayHaveMoved && (recovered.diverted.includes(index) || repeatsCopies);
  });
}

/**
 * Whether the standby's groups were listed after the topic's recovery had ended. An older listing may show the position
 * that a group had when that side last served, which the replicator has since taken back.
 */
function isListedSinceRecovery({ pair, link }: PairedLink, { flow }: LinkRecord, { topic }: RecoveredTopic): boolean {
  const journalThen = sideNamed(pair, flow.to).facts?.groups?.value?.after;
  const recordThen = entryValue(journalThen?.get(linkRecordKey(keyOf(link))), linkRecordSchema);
  if (recordThen?.flow.id !== flow.id) return false;
  return !recordThen.stranded.some((range) => recoversStranded(range) && topicOfRange(range) === topic);
}
