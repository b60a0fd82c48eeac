import type { PeerProgress, Replication } from "../../../../../brokers/api/model/replication.ts";
import type { ReplicationOrder } from "../../../../../brokers/api/native.ts";
import { unique } from "../../../../../common/collections.ts";
import { coveredBy } from "../../../../../common/patterns.ts";
import { hasBeenMoved, isSealed } from "../../../../../pod-contract/link-phase.ts";
import { type FlowTopic, type LinkRecord, partitionsOf } from "../../../../../pod-contract/link-record.ts";
import { type Side, sideNamed } from "../../../model/side.ts";
import type { PairedLink } from "../../input.ts";
import { modeOf } from "../../modes/modes.ts";

type Groups = ReplicationOrder["groups"];

/** One topic that the brokers copy by themselves, as far as both sides tell. */
export interface Mirrored {
  pinned: FlowTopic;
  source: Replication | undefined;
  target: Replication | undefined;
  forth: PeerProgress | undefined;
  back: PeerProgress | undefined;
  /** The source's groups whose positions are to be kept in step. */
  groups: Groups;
  /** Those of them that have consumers on the target, while it is the standby. */
  occupied: Groups;
  /** The other clusters that either side copies it to or gets it from. */
  thirds: string[];
  /** Those of them that only the source knows. */
  strangers: string[];
  /** Whether both sides can be read, and still have the topics that were pinned. */
  isComparable: boolean;
  /** The listed groups that only the target has. */
  onlyOnTarget: string[];
  /** After a move, until the source has the records and the groups that only the target had. */
  isRecovering: boolean;
  /** Whether the target may hold records that are no copies. */
  hadRecords: boolean;
  /** Whether the target's retention is at least the source's. */
  keepsAsLong: boolean;
}

export function mirrored({ link, pair }: PairedLink, record: LinkRecord): Mirrored[] {
  const { flow } = record;
  const [from, to] = [sideNamed(pair, flow.from), sideNamed(pair, flow.to)];
  const patterns = modeOf(link).syncsPositions ? link.spec.groups : [];
  return flow.topics.map((pinned) => {
    const [original, copy] = [from, to].map(({ facts }) => facts?.topics.get(pinned.name)?.value);
    const [source, target] = [original?.replication, copy?.replication];
    const isComparable = Boolean(source && target) && original?.id === pinned.sourceId && copy?.id === pinned.targetId;
    const targetGroups = isComparable ? [...(target?.groups.keys() ?? [])] : [];
    const groups = [...(source?.groups ?? [])]
      .filter(([name]) => coveredBy(patterns, name))
      .map(([name, { partitions }]) => ({ name, partitions: [...partitions.keys()] }));
    const peers = source && target ? unique([source, target].flatMap(clustersOf)) : [];
    const thirds = peers.filter((name) => name !== ownName(from) && name !== ownName(to));
    return {
      pinned,
      source,
      target,
      forth: source?.peers.get(ownName(to)),
      back: target?.peers.get(ownName(from)),
      groups,
      occupied: groups.filter(({ name }) => !isSealed(record) && target?.groups.get(name)?.hasConsumers),
      thirds,
      strangers: thirds.filter((name) => !clustersOf(target).includes(name)),
      isComparable,
      onlyOnTarget: targetGroups.filter((name) => coveredBy(patterns, name) && !source?.groups.has(name)),
      isRecovering: hasBeenMoved(record) && !pinned.native?.isRecovered,
      hadRecords: pinned.earlier !== undefined || partitionsOf(pinned).some((id) => flow.targetStartOffsets[id]),
      keepsAsLong: (copy?.retentionMs ?? 0) >= (original?.retentionMs ?? 0),
    };
  });
}

function clustersOf(replication: Replication | undefined): string[] {
  return replication ? [...replication.peers.keys(), ...replication.feeders] : [];
}

export function ownName({ facts }: Side): string {
  return facts?.info.self?.name ?? "";
}

export function keepsGroups(replication: Replication | undefined, groups: Groups): boolean {
  return groups.every(({ name, partitions }) =>
    partitions.every((index) => replication?.groups.get(name)?.partitions.get(index)?.replicated),
  );
}

export function topicNames(topics: Mirrored[]): string[] {
  return topics.map(({ pinned }) => pinned.name);
}

/** A turn attaches too, but to a side that has it all. */
export function isPartial({ startPolicy, earlier }: FlowTopic): boolean {
  return startPolicy === "attach" && !earlier;
}

/** Whether a group may still need a record that the target never got. */
export function hasGap({ pinned, source, groups }: Mirrored): boolean {
  const { attachedMs } = pinned;
  if (!isPartial(pinned)) return false;
  if (!source || attachedMs === undefined) return true;
  return groups.some(({ name }) => (source.groups.get(name)?.consumedUntilMs ?? 0) < attachedMs);
}
