import { compareIds, type KeyComparison } from "../../../../../brokers/api/model/native-log.ts";
import type { PeerProgress } from "../../../../../brokers/api/model/replication.ts";
import type { AlignOrder, CompareKeysOrder } from "../../../../../brokers/api/native.ts";
import { sameJson } from "../../../../../common/json.ts";
import type { NativeRecord } from "../../../../../pod-contract/native-record.ts";
import type { NativeTopic } from "./topic.ts";

/**
 * While keys disagree, the records written since are read this often, to see whether a person has written them again.
 */
const COMPARE_EVERY_MS = 3000;

type Recovery = Pick<NativeRecord, "isRecovered" | "parted" | "outages">;

/**
 * Whether a broker's replicator has nothing left to send. While copies pour in from the other side, it always has some
 * of those to skip, so no delay counts as caught up too.
 */
export function isCaughtUp(progress: PeerProgress | undefined): boolean {
  return progress?.connected === true && (progress.backlog === 0 || progress.delaySeconds === 0);
}

/**
 * Where the two sides' logs diverge. The link restores the replicators' grants only once this is journalled, so no
 * stranded record has moved yet.
 */
function partedNow({ source, target }: NativeTopic): Recovery["parted"] {
  const stranded = (target?.logs ?? []).flatMap(({ replicator: position }, index) =>
    position && position.next !== "none"
      ? [[index, { position, sourceStart: source?.logs?.[index]?.start ?? [-1, -1] }]]
      : [],
  );
  return stranded.length > 0 ? Object.fromEntries(stranded) : undefined;
}

/**
 * Whether the source was observed after the target. An observation from before the stranded records arrived could show
 * a group as having consumed everything.
 */
function isSourceReadSince({ linked, source, target }: NativeTopic): boolean {
  return Object.keys(linked.native?.parted ?? {}).every((index) => {
    const [from, to] = [source, target].map((it) => it?.logs?.[Number(index)]);
    return !from || !to || from.readAtMs > to.readAtMs;
  });
}

function outagesOf({ linked, source }: NativeTopic): Recovery["outages"] {
  const outages = Object.entries(linked.native?.parted ?? {}).flatMap(([index, { position }]) => {
    const sourceEnd = source?.logs?.[Number(index)]?.end;
    return sourceEnd && position.next ? [[index, { targetStart: position.consumed, sourceEnd }]] : [];
  });
  return outages.length > 0 ? Object.fromEntries(outages) : undefined;
}

/** What the link record must remember of a topic's recovery after a move. */
export function noteRecovery(topic: NativeTopic, isMoveOpen: boolean): Recovery {
  const { isRecovered, parted, outages } = topic.linked.native ?? {};
  if (!topic.isComparable) return { isRecovered, parted, outages };
  if (topic.isRecovering) {
    // An earlier release, which kept no such note, finished this flow's move. A group that only the target has was then
    // deleted on the source, and is not stranded.
    if (isRecovered === undefined && !isMoveOpen && topic.back?.connected) return { isRecovered: true };
    if (isRecovered === undefined) return { isRecovered: false, parted: partedNow(topic) };
    const isDone = isCaughtUp(topic.back) && topic.onlyOnTarget.length === 0 && isSourceReadSince(topic);
    return { isRecovered: isDone, parted, outages: isDone ? outagesOf(topic) : undefined };
  }
  const open = comparisonsOf(topic).filter(({ keys }) => keys?.state !== "read" || keys.overwritten > 0);
  const kept = open.map(({ index, parting }) => [index, parting]);
  return { isRecovered, outages, parted: kept.length > 0 ? Object.fromEntries(kept) : undefined };
}

/** Creates on the source the groups that were created on the target while the target served, or was cut off. */
export function strandedGroupOrders(topic: NativeTopic, peer: string): AlignOrder[] {
  const { linked, source, target, onlyOnTarget, isRecovering } = topic;
  if (!isRecovering || linked.native?.isRecovered === undefined || !source) return [];
  return onlyOnTarget.map((group) => ({
    kind: "align",
    topic: linked.name,
    peer,
    group,
    partitions: [...(target?.groups.get(group)?.partitions.keys() ?? [])].map((index) => {
      const own = target?.logs?.[index]?.cursors.get(group)?.position;
      const parted = linked.native?.parted?.[index]?.position;
      // Past the divergence the two logs differ in order, and what the source took meanwhile comes first there.
      const isPastParting = own && parted && compareIds(own.consumed, parted.consumed) > 0;
      return { index, position: (isPastParting ? parted : own) ?? "start" };
    }),
    ownRecords: "uncopied",
  }));
}

export interface Comparison {
  index: number;
  parting: NonNullable<Recovery["parted"]>[string];
  /** Undefined until the source has begun the comparison. */
  keys: KeyComparison | undefined;
}

/** One comparison for each partition of a compacted topic whose stranded records may have overwritten newer ones. */
export function comparisonsOf({ linked, source }: NativeTopic): Comparison[] {
  if (!linked.compacted) return [];
  return Object.entries(linked.native?.parted ?? {}).map(([key, parting]) => {
    const keys = source?.logs?.[Number(key)]?.keys;
    return { index: Number(key), parting, keys: sameJson(keys?.parted, parting.position.consumed) ? keys : undefined };
  });
}

export function isUnderWay({ keys }: Comparison): boolean {
  return !keys || keys.state === "reading";
}

export function compareOrders(topic: NativeTopic, peer: string, monotonicMs: number): CompareKeysOrder[] {
  const mayBeSettled = ({ index, keys }: Comparison): boolean => {
    const end = topic.source?.logs?.[index]?.end;
    const hasMore = keys?.state === "read" && end !== undefined && compareIds(keys.readTo, end) < 0;
    return hasMore && monotonicMs - keys.atMs >= COMPARE_EVERY_MS;
  };
  return (topic.isRecovering ? [] : comparisonsOf(topic))
    .filter((it) => isUnderWay(it) || mayBeSettled(it))
    .map(({ index, parting, keys }) => ({
      kind: "compareKeys",
      topic: topic.linked.name,
      peer,
      partition: index,
      parted: parting.position,
      logStart: parting.sourceStart,
      readTo: keys?.readTo,
    }));
}
