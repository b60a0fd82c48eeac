import type { BrokerErrorCode } from "../../../../../brokers/api/model/errors.ts";
import { splitPartitionId } from "../../../../../brokers/api/model/offsets.ts";
import { formatDuration } from "../../../../../common/duration.ts";
import { memoize } from "../../../../../common/memoize.ts";
import { counted } from "../../../../../common/text.ts";
import type { LinkState, LinkStatus } from "../../../../../crds/schema/link-status.ts";
import { LINK_STATES } from "../../../../../crds/schema/link-status.ts";
import type { LinkRecord } from "../../../../../pod-contract/link-record.ts";
import { isPaused, partitionsOf, topicIdsOf } from "../../../../../pod-contract/link-record.ts";
import type { Cursor, Snapshot, Trouble } from "../../../../../pod-contract/progress.ts";
import { readPartition } from "../../../../../pod-contract/stranded-ranges.ts";
import type { Outcome } from "../../../model/conditions.ts";
import type { State } from "../../model/copier.ts";
import { copyingState } from "../../model/copier.ts";
import type { PairedLink } from "../../model/input.ts";
import { unreadProgress } from "../../model/unread-progress.ts";
import { pauseOrder } from "../../status/drills.ts";
import type { Heartbeats } from "../../status/lag.ts";
import { howToAccept } from "../../topics/identity.ts";
import { describePods, podsSide } from "./pods.ts";

/** The errors that mean another state on each side. Any other error gives the state of its name, if there is one. */
const STATE_OF_CODE: Partial<Record<BrokerErrorCode, Record<Trouble["side"], LinkState>>> = {
  topicMissing: { source: "sourceMissing", target: "targetMissing" },
  topicReplaced: { source: "sourceReplaced", target: "targetReplaced" },
  wouldLoop: { source: "targetHasRemoteChildren", target: "targetHasRemoteChildren" },
};

type BlockedRecord = NonNullable<LinkStatus["blocked"]>[number];

function stateNamed(code: string): LinkState | undefined {
  return LINK_STATES.find((state) => state === code);
}

const blockedIn = memoize((cursors: Record<string, Cursor>) => Object.entries(cursors).filter(([, it]) => it.blocked));

/** The records at which a partition, or the recovery of a stranded range, has stopped. */
export function blockedRecords(record: LinkRecord, { snapshots }: Heartbeats): BlockedRecord[] {
  const partitionOfRange = new Map(record.stranded.map((range) => [range.id, readPartition(range)]));
  return snapshots
    .flatMap(({ partitions, recoveries }) => [...blockedIn(partitions), ...blockedIn(recoveries)])
    .flatMap(([id, { blocked }]) => {
      const { topic, index } = splitPartitionId(partitionOfRange.get(id) ?? id);
      return blocked ? [{ topic, partition: index, ...blocked }] : [];
    });
}

/** The link's state, as far as the reports of its replicator pods tell. */
export function replicatorsState(input: PairedLink, record: LinkRecord, beats: Heartbeats, problems: Outcome[]): State {
  const behind = problems.find(({ reason }) => reason === "ProgressBehind");
  const isThrottled = unreadProgress(input, record)?.throttle !== undefined;
  if (behind) return { state: isThrottled ? "throttled" : "unknown", cause: behind.message, problem: behind };
  if (!beats.fresh) return silence(input, record, beats);
  const troubled = beats.snapshots.find((snapshot) => snapshot.trouble);
  if (troubled && isAboutEarlierGeneration(record, troubled))
    return { state: "starting", cause: "The replicator is starting a topic afresh." };
  if (troubled?.trouble) return troubleState(record, troubled.trouble);
  const [blocked, ...more] = blockedRecords(record, beats);
  if (blocked) return blockedState(blocked, more.length);

  const { paused } = input.link.spec;
  const order = pauseOrder(paused, record.drills);
  if (paused && isPaused(order, input.now.ms))
    return { state: "paused", cause: `Paused${order?.until ? ` until ${order.until}` : ""}: ${paused.reason}` };
  if (beats.snapshots.some(({ measures }) => !measures))
    return { state: "starting", cause: "The replicator is finding where to begin." };
  return copyingState(record);
}

/** Such a trouble has been accepted. Shown with the topic's new entry, it would have a person copy the topic yet again. */
function isAboutEarlierGeneration({ flow }: LinkRecord, { trouble, partitions }: Snapshot): boolean {
  const linked = flow.topics.find(({ name }) => name === trouble?.topic);
  if (!linked) return false;
  return partitionsOf(linked).some((id) => partitions[id] && partitions[id].topicIds !== topicIdsOf(linked));
}

function troubleState({ flow }: LinkRecord, { code, side, topic, message }: Trouble): State {
  const linked = flow.topics.find(({ name }) => name === topic);
  const cure = linked ? ` ${howToAccept(linked)}` : "";
  return {
    state: STATE_OF_CODE[code]?.[side] ?? stateNamed(code) ?? "refused",
    cause: `The replicator reports of ${side === "source" ? flow.from : flow.to}: ${message}${cure}`,
  };
}

function blockedState({ topic, partition, offset, reason }: BlockedRecord, othersBlocked: number): State {
  const others = othersBlocked > 0 ? `, as do ${counted(othersBlocked, "other")}` : "";
  const isCorrupt = reason === "corruptSegment";
  const what = isCorrupt ? "is in a segment that is damaged or missing" : "was refused";
  const cure = isCorrupt
    ? "Put back a sound version of the object, or give the segment up"
    : "Make the topic accept it, or give it up";
  const cause = `Offset ${offset} of ${topic}/${partition} ${what}, and that partition waits${others}. ${cure} by adding {topic: ${topic}, partition: ${partition}, offset: ${offset}} to spec.skip.`;
  return { state: stateNamed(reason) ?? "rejectedRecord", cause };
}

function silence(input: PairedLink, record: LinkRecord, { snapshots, silentForMs }: Heartbeats): State {
  const { site, siteRefusal } = podsSide(input, record);
  if (siteRefusal) return { state: "destinationRefused", cause: siteRefusal };
  const where = site.unknown ?? `See ${describePods(input, record)}.`;
  if (snapshots.length < record.settings.replicas)
    return { state: "starting", cause: `Waiting for the replicator's first report. ${where}` };
  const since = silentForMs === undefined ? "since the operator began to listen" : `for ${formatDuration(silentForMs)}`;
  const cure = "A pod on a dead node is replaced within two minutes, if the operator may list and delete pods there.";
  return { state: "unknown", cause: `The replicator has not reported ${since}. ${where} ${cure}` };
}
