import type { Grant } from "../../../../brokers/api/access.ts";
import { divertedTopic } from "../../../../brokers/api/model/diverted-topics.ts";
import { unique } from "../../../../common/collections.ts";
import { covers } from "../../../../common/patterns.ts";
import type { Diverted, LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Action } from "../../model/decision.ts";
import { denies, grantsExcept, managedGrantsNear, readsOrWrites } from "../../model/rights/grants.ts";
import { replicatorsOn } from "../../model/rights/replicator-users.ts";
import type { BrokerFacts, Side } from "../../model/side.ts";

/** The applications' grants that bear on who may read a topic. A grant to write may include reading. */
function grantsOn(facts: BrokerFacts, topic: string): Grant[] {
  const isReplicator = replicatorsOn(facts);
  return managedGrantsNear(facts, [topic]).filter(
    (grant) =>
      grant.kind === undefined &&
      (readsOrWrites(grant) || denies(grant)) &&
      covers(grant.resource, topic) &&
      !isReplicator(grant.user),
  );
}

export function readersOf(facts: BrokerFacts, topic: string): string[] {
  return unique(grantsOn(facts, topic).map(({ user }) => user));
}

/**
 * The grants that Understudy has repeated on a topic of diverted records. A grant to anyone else is an administrator's
 * own.
 */
function repeatedGrants(facts: BrokerFacts, { topic, readers }: Diverted): Grant[] {
  const name = divertedTopic(topic);
  return grantsOn(facts, name).filter(
    ({ user, right, resource }) => resource === name && right !== "write" && readers.includes(user),
  );
}

/**
 * Whether a repeated grant or a replicator's grant on a topic of diverted records is still to be revoked. The link must
 * remember the topic until then, or nothing would revoke the grant.
 */
export function hasGrantsLeft(facts: BrokerFacts, entry: Diverted): boolean {
  const name = divertedTopic(entry.topic);
  const isReplicator = replicatorsOn(facts);
  const isReplicators = (grant: Grant): boolean =>
    grant.resource === name && readsOrWrites(grant) && isReplicator(grant.user);
  return repeatedGrants(facts, entry).length > 0 || managedGrantsNear(facts, [name]).some(isReplicators);
}

/**
 * The grants that the topic of diverted records should have. Denials are repeated too, or someone who may read every
 * topic but the original could read its records there.
 */
function wantedGrants({ facts, broker }: Side & { facts: BrokerFacts }, { topic, state, readers }: Diverted): Grant[] {
  const resource = divertedTopic(topic);
  if (state === "removing" && !facts.topics.has(resource)) return [];
  return grantsOn(facts, topic)
    .filter((grant) => readers.includes(grant.user) && !covers(grant.resource, resource))
    .flatMap((grant) => (grant.right === "write" ? (broker?.traits.readingIn?.(grant) ?? []) : grant))
    .map((grant) => ({ ...grant, resource }));
}

/** The changes on one side after which exactly the users who may read a topic there may read its diverted records. */
export function shareDiverted(side: Side, { diverted = [] }: LinkRecord): Action[] {
  const { name: on, facts } = side;
  if (!facts) return [];
  const wanted = diverted.flatMap((entry) => wantedGrants({ ...side, facts }, entry));
  const granted = diverted.flatMap((entry) => repeatedGrants(facts, entry));
  const changes = [
    { do: "grant", on, grants: grantsExcept(wanted, granted) },
    { do: "revoke", on, grants: grantsExcept(granted, wanted) },
  ] as const;
  return changes.filter(({ grants }) => grants.length > 0);
}
