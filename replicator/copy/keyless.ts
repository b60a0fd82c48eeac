import type { PartitionId } from "../../brokers/api/model/offsets.ts";
import type { Consumed } from "../../brokers/api/pipe/source.ts";
import type { Cursor } from "../../pod-contract/progress.ts";

/** Whether a group may still read, on the source, records that the target could not take for lack of a key. */
export function hasUnreadKeyless(id: PartitionId, keyless: Cursor["keyless"], consumed: Consumed | undefined): boolean {
  if (!keyless) return false;
  if (!consumed) return true;
  if ((consumed.bounds[id]?.oldest ?? 0) >= keyless.to) return false;
  return [...(consumed.groups?.values() ?? [])].some((commits) => (commits[id]?.offset ?? keyless.to) < keyless.to);
}
