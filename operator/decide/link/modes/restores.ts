import { type Entries, entryValue } from "../../../../brokers/api/journal.ts";
import { memoize } from "../../../../common/memoize.ts";
import type { Link, LinkSpec } from "../../../../crds/schema/link.ts";
import { linkRecordKey, linkRecordSchema } from "../../../../pod-contract/link-record.ts";
import type { GrantLedger } from "../../model/rights/ledger.ts";
import type { Side } from "../../model/side.ts";

/** The records of all the restores in a control journal, from any namespace. */
export const restoresIn = memoize((control: Entries) =>
  [...control.values()]
    .filter(({ key }) => key.startsWith(linkRecordKey("")))
    .flatMap((entry) => entryValue(entry, linkRecordSchema) ?? [])
    .filter(({ restore }) => restore),
);

/** The grants that restores have suspended on a side. They will be restored, so their absence is no person's doing. */
export function suspendedByRestores({ name, facts }: Side): GrantLedger {
  return (facts ? restoresIn(facts.control) : []).flatMap(({ flow, suspendedGrants = [] }) =>
    flow.to === name ? suspendedGrants : [],
  );
}

/** The link, with a prefixed restore's topics and groups under the names that they get on the target. */
export function withPrefixedNames(link: Link): Link {
  const { restore, topics, exclude, groups } = link.spec;
  if (!restore?.prefix) return link;
  const prefixed = (name: string): string => restore.prefix + name;
  const names = { topics: topics.map(prefixed), exclude: exclude?.map(prefixed), groups: groups.map(prefixed) };
  return { ...link, spec: { ...link.spec, ...names } };
}

/** A topic's name or pattern as the archive has it and as a person wrote it, which is without a restore's prefix. */
export function archivedName({ restore }: LinkSpec, name: string): string {
  return name.slice(restore?.prefix?.length);
}
