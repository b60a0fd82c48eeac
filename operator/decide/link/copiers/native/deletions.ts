import type { UpkeepOrder } from "../../../../../brokers/api/native.ts";
import { DAY_MS } from "../../../../../common/duration.ts";
import type { NativeRecord } from "../../../../../pod-contract/native-record.ts";
import type { Mirrored } from "./mirrored.ts";

/** Deleting a group releases its backlog, so a mistake on the source must not reach the only other copy at once. */
export const DELETE_AFTER_MS = DAY_MS;

/** The groups that were kept in step and are now only on the target. Any other group there is the target's own. */
export function deletedGroups({ target, onlyOnTarget, isRecovering }: Mirrored): string[] {
  const wasKeptInStep = (name: string): boolean =>
    [...(target?.groups.get(name)?.partitions.values() ?? [])].some(({ replicated }) => replicated);
  return isRecovering
    ? []
    : onlyOnTarget.filter((name) => wasKeptInStep(name) && !target?.groups.get(name)?.hasConsumers);
}

export function noteDeletions(topic: Mirrored, nowMs: number): NativeRecord["deletedGroups"] {
  const before = topic.pinned.native?.deletedGroups;
  if (!topic.isComparable) return before;
  const deleted = deletedGroups(topic).map(
    (name) => before?.find((it) => it.name === name) ?? { name, sinceMs: nowMs },
  );
  return deleted.length > 0 ? deleted : undefined;
}

/** Until it is deleted, such a group waits at the start of the log, so that after a forced move it skips nothing. */
export function deletionOrders(topic: Mirrored, peer: string, isDraining: boolean, nowMs: number): UpkeepOrder[] {
  const { pinned, target } = topic;
  return deletedGroups(topic).flatMap((group): UpkeepOrder[] => {
    const sinceMs = pinned.native?.deletedGroups?.find(({ name }) => name === group)?.sinceMs ?? nowMs;
    if (isDraining || nowMs - sinceMs >= DELETE_AFTER_MS) return [{ kind: "deleteGroup", topic: pinned.name, group }];
    const partitions = (target?.logs ?? []).flatMap(({ cursors }, index) => {
      const cursor = cursors.get(group);
      const isAtStart = cursor?.alignment?.position === "start" && cursor.alignment.isCurrent;
      return cursor && !isAtStart ? [{ index, position: "start" as const }] : [];
    });
    if (partitions.length === 0) return [];
    return [{ kind: "align", topic: pinned.name, peer, group, partitions, ownRecords: "none" }];
  });
}
