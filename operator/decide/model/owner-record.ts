import { z } from "zod";
import { type Entries, entryValue } from "../../../brokers/api/journal.ts";
import { ownerSchema } from "../../../crds/schema/remote.ts";

/** A pair's entry in the control journal: the install that may change its clusters, and which clusters those are. */
export const ownerRecordSchema = ownerSchema.extend({
  /** By Cluster name. A status can be lost, and a second install has none to begin with. */
  identities: z.record(z.string(), z.string()),
});
export type OwnerRecord = z.infer<typeof ownerRecordSchema>;

/** The claim under which a change is made. */
export interface OwnershipTerm extends Pick<OwnerRecord, "install" | "term"> {
  key: string;
}

export function ownerPrefix(namespace: string): string {
  return `owner/${namespace}/`;
}

export function ownerKey(namespace: string, [first, second]: readonly [{ name: string }, { name: string }]): string {
  return ownerPrefix(namespace) + [first.name, second.name].sort().join("/");
}

export function ownerIn(control: Entries | undefined, key: string): OwnerRecord | undefined {
  return entryValue(control?.get(key), ownerRecordSchema);
}

export function isOusted({ key, install, term }: OwnershipTerm, control: Entries): boolean {
  const owner = ownerIn(control, key);
  return owner !== undefined && owner.install !== install && owner.term >= term;
}
