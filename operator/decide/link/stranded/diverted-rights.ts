import type { Grant } from "../../../../brokers/api/broker.ts";
import { divertedTopic } from "../../../../brokers/api/diverted-topics.ts";
import { unique } from "../../../../common/collections.ts";
import { covers } from "../../../../common/patterns.ts";
import type { Diverted, LinkRecord } from "../../../../pod-contract/link-record.ts";
import { replicatorsOn } from "../../credentials/generations.ts";
import type { Action } from "../../model/decision.ts";
import { denies, grantsExcept, managedGrantsNear, readsOrWrites } from "../../model/grants.ts";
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

/** What Understudy has given on a topic of diverted records. A grant to anyone else is an administrator's own. */
function repeatedGrants(facts: BrokerFacts, { topic, readers }: Diverted): Grant[] {
  const name = divertedTopic(topic);
  return grantsOn(facts, name).filter(
    ({ user, right, resource }) => resource === name && right !== "write" && readers.includes(user),
  );
}

/** Whether any of those, or a replicator's, is still to be taken. The link forgets the topic only afterwards. */
export function hasGrantsLeft(facts: BrokerFacts, entry: Diverted): boolean {
  const name = divertedTopic(entry.topic);
  const isReplicator = replicatorsOn(facts);
  const isReplicators = (grant: Grant): boolean =>
    grant.resource === name && readsOrWrites(grant) && isReplicator(grant.user);
  return repeatedGrants(facts, entry).length > 0 || managedGrantsNear(facts, [name]).some(isReplicators);
}

/** Denials are repeated too, or someone who may read every topic but the original could read its records here. */
function wantedGrants({ facts, broker }: Side & { facts: BrokerFacts }, { topic, state, readers }: Diverted): Grant[] {
  const resource = divertedTopic(topic);
  if (state === "removing" && !facts.topics.has(resource)) return [];
  return grantsOn(facts, topic)
    .filter((grant) => readers.includes(grant.user) && !covers(grant.resource, resource))
    .flatMap((grant) => (grant.right === "write" ? (broker?.traits.readingIn?.(grant) ?? []) : grant))
    .map((grant) => ({ ...grant, resource }));
}

/** Lets exactly those read a topic's diverted records on one side who may read the topic there now. */
export function shareDiverted(side: Side, { diverted = [] }: LinkRecord): Action[] {
  const { name: on, facts } = side;
  if (!facts) return [];
  const wanted = diverted.flatMap((entry) => wantedGrants({ ...side, facts }, entry));
  const held = diverted.flatMap((entry) => repeatedGrants(facts, entry));
  const changes = [
    { do: "grant", on, grants: grantsExcept(wanted, held) },
    { do: "revoke", on, grants: grantsExcept(held, wanted) },
  ] as const;
  return changes.filter(({ grants }) => grants.length > 0);
}
