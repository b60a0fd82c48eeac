import type { Grant } from "../../../../brokers/api/broker.ts";
import { type Entries, entryValue } from "../../../../brokers/api/journal.ts";
import { memoize } from "../../../../common/memoize.ts";
import { linkRecordKey, linkRecordSchema } from "../../../../pod-contract/link-record.ts";
import type { Side } from "../../model/side.ts";

export const restoresIn = memoize((control: Entries) =>
  [...control.values()]
    .filter(({ key }) => key.startsWith(linkRecordKey("")))
    .flatMap((entry) => entryValue(entry, linkRecordSchema) ?? [])
    .filter(({ restore }) => restore),
);

/** The rights that restores have taken on a side for the time being. Nobody has revoked them. */
export function suspendedByRestores({ name, facts }: Side): Grant[] {
  return (facts ? restoresIn(facts.control) : []).flatMap(({ flow, suspendedGrants = [] }) =>
    flow.to === name ? suspendedGrants : [],
  );
}
