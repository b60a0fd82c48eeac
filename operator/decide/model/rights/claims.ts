import { z } from "zod";
import { type Grant, grantSchema } from "../../../../brokers/api/access.ts";
import { type Entries, entryValue } from "../../../../brokers/api/journal.ts";
import { memoize } from "../../../../common/memoize.ts";
import { withStoredKeys } from "../../../../common/stored-keys.ts";
import type { BrokerFacts } from "../side.ts";

/**
 * A claim is a Remote's entry in the control journal of a cluster where a person gave it a login, through
 * `spec.credentials`. The name of a given user does not show that it is a replicator, and its Secret may be gone on the
 * day when the user has to be sealed out, so the journal records it.
 */
export const claimSchema = withStoredKeys(
  z.object({
    /** The given user, and earlier given users whose rights have not been revoked yet. */
    users: z.array(z.string()),
    /** What the users need besides their links' topics. Another Remote with the same user leaves these grants alone. */
    grants: z.array(grantSchema),
    /** What the users already had when they were given. Something else may depend on these, so none is revoked. */
    preexistingGrants: z.array(grantSchema),
    /** The name of the Remote's other cluster. */
    peer: z.string().optional(),
  }),
  { preexistingGrants: "brought" },
);
export type Claim = z.infer<typeof claimSchema>;

const PREFIX = "remote/";

/** The journal key of a Remote's claim. `remote` is `namespace/name`. */
export function claimKey(remote: string): string {
  return PREFIX + remote;
}

/** A Remote's claim on one cluster. It is empty if the Remote has none there, or the cluster has not been read. */
export function claimOf(facts: BrokerFacts | undefined, remote: string): Claim {
  const claim = entryValue(facts?.control.get(claimKey(remote)), claimSchema);
  return claim ?? { users: [], grants: [], preexistingGrants: [] };
}

const claimEntries = memoize((control: Entries) => [...control.values()].filter(({ key }) => key.startsWith(PREFIX)));

/** The claims of every Remote on a cluster, leaving out that of `exceptRemote`. */
export function claimsOn(facts: Pick<BrokerFacts, "control"> | undefined, exceptRemote?: string): Claim[] {
  if (!facts) return [];
  return claimEntries(facts.control)
    .filter(({ key }) => key.slice(PREFIX.length) !== exceptRemote)
    .flatMap((entry) => entryValue(entry, claimSchema) ?? []);
}

export function preexistingGrantsOf(facts: Pick<BrokerFacts, "control"> | undefined): Grant[] {
  return claimsOn(facts).flatMap(({ preexistingGrants }) => preexistingGrants);
}

/** Whether two different Remotes, each as `namespace/name`, were given the same user on this cluster. */
export function shareUser(facts: BrokerFacts, one: string, other: string): boolean {
  return one !== other && claimOf(facts, one).users.some((user) => claimOf(facts, other).users.includes(user));
}
