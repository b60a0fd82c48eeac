import { FIELD_MANAGER } from "../../../../crds/schema/common.ts";
import type { ManagedFields, SiteObject } from "../../model/site-objects.ts";

/** Whether an entry of an object's `managedFields` covers a field, such as `["spec", "replicas"]`. */
export function managesField({ fieldsV1 }: ManagedFields, [parent, field]: readonly [string, string]): boolean {
  return fieldsV1?.[`f:${parent}`]?.[`f:${field}`] !== undefined;
}

export function managesScale(entry: ManagedFields): boolean {
  return entry.subresource === "scale" || managesField(entry, ["spec", "replicas"]);
}

/** The last field manager to give a field its value, unless Understudy has set the same value. */
export function otherManager(
  object: SiteObject,
  manages: (entry: ManagedFields) => boolean,
): ManagedFields | undefined {
  const entries = object.metadata.managedFields?.filter(manages) ?? [];
  if (entries.some(({ manager }) => manager === FIELD_MANAGER)) return undefined;
  // An entry's time is optional. An entry without one counts as the oldest.
  return entries.toSorted((left, right) => (right.time ?? "").localeCompare(left.time ?? ""))[0];
}

/** Whether Understudy set a workload's scale, and nobody else has set it since. */
export function isScaledByUnderstudy({ metadata }: SiteObject): boolean {
  const entries = metadata.managedFields?.filter(managesScale) ?? [];
  return entries.length > 0 && entries.every(({ manager }) => manager === FIELD_MANAGER);
}
