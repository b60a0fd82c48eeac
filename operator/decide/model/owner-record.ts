import { z } from "zod";
import { type Entries, entryValue } from "../../../brokers/api/journal.ts";
import { ownerSchema } from "../../../crds/schema/remote.ts";

/** A pair's owner record in the control journal: the one install that may change the two clusters. */
export const ownerRecordSchema = ownerSchema.extend({
  /**
   * The identity of each cluster, by Cluster name. A Cluster's status has it too, but a status can be lost, and a
   * second install starts with none.
   */
  identities: z.record(z.string(), z.string()),
});
export type OwnerRecord = z.infer<typeof ownerRecordSchema>;

/** The install and term under which an action is performed, with the journal key of the pair's owner record. */
export interface OwnershipTerm extends Pick<OwnerRecord, "install" | "term"> {
  key: string;
}

export function ownerPrefix(namespace: string): string {
  return `owner/${namespace}/`;
}

export function ownerKey(namespace: string, [first, second]: readonly [{ name: string }, { name: string }]): string {
  return ownerPrefix(namespace) + [first.name, second.name].sort().join("/");
}

export function clustersOfOwnerKey(key: string): string[] {
  return key.split("/").slice(2);
}

export function ownerIn(control: Entries | undefined, key: string): OwnerRecord | undefined {
  return entryValue(control?.get(key), ownerRecordSchema);
}

/** Whether the journal shows that another install has taken over since this term began. */
export function isOusted({ key, install, term }: OwnershipTerm, control: Entries): boolean {
  const owner = ownerIn(control, key);
  return owner !== undefined && owner.install !== install && owner.term >= term;
}
