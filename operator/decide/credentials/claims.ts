import { z } from "zod";
import { type Grant, grantSchema } from "../../../brokers/api/broker.ts";
import { type Entries, entryValue } from "../../../brokers/api/journal.ts";
import { memoize } from "../../../common/memoize.ts";
import { withStoredKeys } from "../../../common/stored-keys.ts";
import type { BrokerFacts } from "../model/side.ts";

/**
 * A Remote's entry in the control journal of a cluster where it was given a login. Such a user's name does not say
 * that it is a replicator, and its Secret may be gone on the day when it has to be sealed.
 */
export const claimSchema = withStoredKeys(
  z.object({
    /** The given user, and earlier ones whose rights have not been taken yet. */
    users: z.array(z.string()),
    /** What they need besides their links' topics, so that another Remote with the same user leaves it alone. */
    grants: z.array(grantSchema),
    /** What they held when they were given. Something else may depend on it, so it is never taken. */
    preexistingGrants: z.array(grantSchema),
    /** The Remote's other cluster. */
    peer: z.string().optional(),
  }),
  { preexistingGrants: "brought" },
);
export type Claim = z.infer<typeof claimSchema>;

const PREFIX = "remote/";

/** `remote` is `namespace/name`. */
export function claimKey(remote: string): string {
  return PREFIX + remote;
}

export function claimOf(facts: BrokerFacts | undefined, remote: string): Claim {
  return (
    entryValue(facts?.control.get(claimKey(remote)), claimSchema) ?? { users: [], grants: [], preexistingGrants: [] }
  );
}

const claimEntries = memoize((control: Entries) => [...control.values()].filter(({ key }) => key.startsWith(PREFIX)));

export function claimsOn(facts: Pick<BrokerFacts, "control"> | undefined, exceptOf?: string): Claim[] {
  return (facts ? claimEntries(facts.control) : [])
    .filter(({ key }) => key.slice(PREFIX.length) !== exceptOf)
    .flatMap((entry) => entryValue(entry, claimSchema) ?? []);
}

export function preexistingGrantsOf(facts: Pick<BrokerFacts, "control"> | undefined): Grant[] {
  return claimsOn(facts).flatMap(({ preexistingGrants }) => preexistingGrants);
}

/** Whether two different Remotes were given the same user. */
export function shareUser(facts: BrokerFacts, [one = "", other = ""]: string[]): boolean {
  return one !== other && claimOf(facts, one).users.some((user) => claimOf(facts, other).users.includes(user));
}
