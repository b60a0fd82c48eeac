import type { UpkeepOrder } from "../../../../../brokers/api/native.ts";
import { unlessEmpty } from "../../../../../common/collections.ts";
import { DAY_MS } from "../../../../../common/duration.ts";
import type { NativeRecord } from "../../../../../pod-contract/native-record.ts";
import type { NativeTopic } from "./topic.ts";

/** Deleting a group releases its backlog, so a mistake on the source must not reach the only other copy at once. */
export const DELETE_AFTER_MS = DAY_MS;

/** The groups that were kept in step and are now only on the target. Any other group there is the target's own. */
export function deletedGroups({ target, onlyOnTarget, isRecovering }: NativeTopic): string[] {
  const wasKeptInStep = (name: string): boolean =>
    [...(target?.groups.get(name)?.partitions.values() ?? [])].some(({ replicated }) => replicated);
  return isRecovering
    ? []
    : onlyOnTarget.filter((name) => wasKeptInStep(name) && !target?.groups.get(name)?.hasConsumers);
}

export function noteDeletions(topic: NativeTopic, nowMs: number): NativeRecord["deletedGroups"] {
  const before = topic.linked.native?.deletedGroups;
  if (!topic.isComparable) return before;
  const deleted = deletedGroups(topic).map(
    (name) => before?.find((it) => it.name === name) ?? { name, sinceMs: nowMs },
  );
  return unlessEmpty(deleted);
}

/**
 * Deletes from the target the groups that were deleted on the source, after the delay or in a drain. Until then such a
 * group is kept at the start of the log, so that after a forced move it skips nothing.
 */
export function deletionOrders(topic: NativeTopic, peer: string, isDraining: boolean, nowMs: number): UpkeepOrder[] {
  const { linked, target } = topic;
  return deletedGroups(topic).flatMap((group): UpkeepOrder[] => {
    const sinceMs = linked.native?.deletedGroups?.find(({ name }) => name === group)?.sinceMs ?? nowMs;
    if (isDraining || nowMs - sinceMs >= DELETE_AFTER_MS) return [{ kind: "deleteGroup", topic: linked.name, group }];
    const partitions = (target?.logs ?? []).flatMap(({ cursors }, index) => {
      const cursor = cursors.get(group);
      const isAtStart = cursor?.alignment?.position === "start" && cursor.alignment.isCurrent;
      return cursor && !isAtStart ? [{ index, position: "start" as const }] : [];
    });
    if (partitions.length === 0) return [];
    return [{ kind: "align", topic: linked.name, peer, group, partitions, ownRecords: "none" }];
  });
}
