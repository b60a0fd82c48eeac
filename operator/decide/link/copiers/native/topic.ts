import type { PeerProgress, Replication } from "../../../../../brokers/api/model/replication.ts";
import type { ReplicationOrder } from "../../../../../brokers/api/native.ts";
import { unique } from "../../../../../common/collections.ts";
import { coveredBy } from "../../../../../common/patterns.ts";
import { hasBeenMoved, isSealed } from "../../../../../pod-contract/link-phase.ts";
import { type FlowTopic, type LinkRecord, partitionsOf } from "../../../../../pod-contract/link-record.ts";
import { type Side, sideNamed } from "../../../model/side.ts";
import type { PairedLink } from "../../model/input.ts";
import { modeOf } from "../../modes/modes.ts";

type Groups = ReplicationOrder["groups"];

/**
 * A linked topic that the brokers copy by themselves, as far as the observations of both sides tell. Every part of the
 * native copier decides from this view.
 */
export interface NativeTopic {
  linked: FlowTopic;
  source: Replication | undefined;
  target: Replication | undefined;
  /** The source's replication to the target. */
  forth: PeerProgress | undefined;
  /** The target's replication to the source, which carries positions and stranded records. */
  back: PeerProgress | undefined;
  /** The source's groups whose positions are to be kept in step. */
  groups: Groups;
  /** The groups among `groups` that have consumers on the target, although it is the standby. */
  groupsInUse: Groups;
  /** The clusters outside the pair that either side copies the topic to, or gets it from. */
  otherPeers: string[];
  /** The clusters among `otherPeers` that only the source replicates with. */
  sourceOnlyPeers: string[];
  /** Whether both sides can be read, and still have the topics that were linked. */
  isComparable: boolean;
  /** The groups that match `spec.groups` and that only the target has. */
  onlyOnTarget: string[];
  /** True from a move until the source has the records and the groups that only the target had. */
  isRecovering: boolean;
  /** Whether the target may have records that applications wrote there, besides copies. */
  hadRecords: boolean;
  /** Whether the target's retention is at least the source's. */
  keepsAsLong: boolean;
}

export function nativeTopics({ link, pair }: PairedLink, record: LinkRecord): NativeTopic[] {
  const { flow } = record;
  const [from, to] = [sideNamed(pair, flow.from), sideNamed(pair, flow.to)];
  const patterns = modeOf(link).syncsPositions ? link.spec.groups : [];
  return flow.topics.map((linked) => {
    const [original, copy] = [from, to].map(({ facts }) => facts?.topics.get(linked.name)?.value);
    const [source, target] = [original?.replication, copy?.replication];
    const isComparable = Boolean(source && target) && original?.id === linked.sourceId && copy?.id === linked.targetId;
    const targetGroups = isComparable ? [...(target?.groups.keys() ?? [])] : [];
    const groups = [...(source?.groups ?? [])]
      .filter(([name]) => coveredBy(patterns, name))
      .map(([name, { partitions }]) => ({ name, partitions: [...partitions.keys()] }));
    const peers = source && target ? unique([source, target].flatMap(clustersOf)) : [];
    const otherPeers = peers.filter((name) => name !== ownName(from) && name !== ownName(to));
    return {
      linked,
      source,
      target,
      forth: source?.peers.get(ownName(to)),
      back: target?.peers.get(ownName(from)),
      groups,
      groupsInUse: groups.filter(({ name }) => !isSealed(record) && target?.groups.get(name)?.hasConsumers),
      otherPeers,
      sourceOnlyPeers: otherPeers.filter((name) => !clustersOf(target).includes(name)),
      isComparable,
      onlyOnTarget: targetGroups.filter((name) => coveredBy(patterns, name) && !source?.groups.has(name)),
      isRecovering: hasBeenMoved(record) && !linked.native?.isRecovered,
      hadRecords: linked.earlier !== undefined || partitionsOf(linked).some((id) => flow.targetStartOffsets[id]),
      keepsAsLong: (copy?.retentionMs ?? 0) >= (original?.retentionMs ?? 0),
    };
  });
}

function clustersOf(replication: Replication | undefined): string[] {
  return replication ? [...replication.peers.keys(), ...replication.feeders] : [];
}

/** What the brokers call this cluster among themselves. It is empty, and matches no peer, while the side is unread. */
export function ownName({ facts }: Side): string {
  return facts?.info.self?.name ?? "";
}

/** Whether a side has all these groups, with their positions replicated on every partition. */
export function keepsGroups(replication: Replication | undefined, groups: Groups): boolean {
  return groups.every(({ name, partitions }) =>
    partitions.every((index) => replication?.groups.get(name)?.partitions.get(index)?.replicated),
  );
}

export function topicNames(topics: NativeTopic[]): string[] {
  return topics.map(({ linked }) => linked.name);
}

/**
 * Whether the target may lack the source's older records. A reversal also starts from `attach`, but its target has them
 * all.
 */
export function isPartial({ startPolicy, earlier }: FlowTopic): boolean {
  return startPolicy === "attach" && !earlier;
}

/** Whether a group may still need a record that the target never got. */
export function hasGap({ linked, source, groups }: NativeTopic): boolean {
  const { attachedMs } = linked;
  if (!isPartial(linked)) return false;
  if (!source || attachedMs === undefined) return true;
  return groups.some(({ name }) => (source.groups.get(name)?.consumedUntilMs ?? 0) < attachedMs);
}
