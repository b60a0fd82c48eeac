import type { Grant } from "../../../../brokers/api/access.ts";
import { unique, unlessEmpty } from "../../../../common/collections.ts";
import { listed } from "../../../../common/text.ts";
import { isRestored } from "../../../../pod-contract/link-phase.ts";
import { type LinkRecord, linkedTopicNames } from "../../../../pod-contract/link-record.ts";
import type { DecidedCondition } from "../../model/conditions.ts";
import { condition } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import { hasLookedFor, namesSelected } from "../../model/observed-topics.ts";
import type { ApplicationRights } from "../../model/rights/application.ts";
import { applicationRights, leftOutTopics, reachesTopics } from "../../model/rights/application.ts";
import { grantsExcept, managesRights, readingKept, writes } from "../../model/rights/grants.ts";
import { enteredAmong, granting, revoking, stillToRestore, withEntered } from "../../model/rights/ledger.ts";
import { otherSide, type Side, servesApplications, sideNamed } from "../../model/side.ts";
import type { PairedLink } from "../model/input.ts";
import { replicatorGrantsOn } from "../rights/replicator.ts";
import { frozenWriters, withdrawnWrites } from "../strimzi.ts";
import { hasDeferredSettings } from "../topics/deferred-settings.ts";
import { standbyLocalTopics } from "../topics/unlinked.ts";

/** The side that applications may only read, if the link has one. */
export function replicaSide({ pair }: PairedLink, { mode, flow }: LinkRecord): Side | undefined {
  const side = sideNamed(pair, flow.to);
  return mode === "readReplica" && servesApplications(side) ? side : undefined;
}

/**
 * The applications' grants to write to the replica. Only topics that are linked, or still to be created, count. So a
 * link that stalls because its target is someone's production topic revokes nothing.
 */
function writers(input: PairedLink, record: LinkRecord, side: Side): ApplicationRights | undefined {
  const { facts } = side;
  if (!facts) return undefined;
  const rights = applicationRights({ ...side, facts }, [input.link.spec], standbyLocalTopics(record, side.name));
  const source = otherSide(input.pair, side.name).facts;
  const coming = source && hasLookedFor(facts, input.link.spec.topics) ? namesSelected(source, input.link.spec) : [];
  const copies = [...linkedTopicNames(record), ...coming.filter((name) => !facts.topics.has(name))];
  const onReplica = (grants: Grant[]): Grant[] => grants.filter((it) => writes(it) && reachesTopics(copies, it));
  // Revoking a prefix grant would also close the side's own topics that the link leaves out.
  const leftOut = leftOutTopics([input.link.spec], facts);
  const narrow = rights.fenceable.filter((grant) => !reachesTopics(leftOut, grant));
  const tooWide = [...rights.tooWide, ...grantsExcept(rights.fenceable, narrow)];
  return { ...rights, fenceable: onReplica(narrow), tooWide: onReplica(tooWide) };
}

/** Enters in the ledger the grants that are about to be revoked. After a restore, forgets those that are restored. */
export function withSuspendedGrants(input: PairedLink, record: LinkRecord): LinkRecord {
  const side = replicaSide(input, record);
  if (!side) return record;
  const entered = record.suspendedGrants ?? [];
  const ledger = grantsExcept(entered, withdrawnWrites(side, entered));
  const next = isRestored(record)
    ? stillToRestore(ledger, side.facts)
    : withEntered(ledger, writers(input, record, side)?.fenceable ?? []);
  return { ...record, suspendedGrants: unlessEmpty(next) };
}

/** Revokes the writers' grants that are in the ledger. Once a restore has finished, restores them. */
export function keepReadOnly(input: PairedLink, record: LinkRecord): Action[] {
  const side = replicaSide(input, record);
  if (!side?.facts) return [];
  const ledger = record.suspendedGrants ?? [];
  if (isRestored(record)) {
    const isReplicatorOut = replicatorGrantsOn(input, side, linkedTopicNames(record)).length === 0;
    const isReady = isReplicatorOut && !hasDeferredSettings(record);
    return isReady ? granting(side.name, stillToRestore(ledger, side.facts)) : [];
  }
  const grants = enteredAmong(ledger, writers(input, record, side)?.fenceable ?? []);
  return grants.length > 0 ? [...readingKept(side, grants), ...revoking(side.name, grants)] : [];
}

export function readOnlyCondition(input: PairedLink, record: LinkRecord, side: Side): DecidedCondition {
  const { name, facts } = side;
  const found = writers(input, record, side);
  if (!facts || !found)
    return condition("ReadOnly", undefined, "NotObserved", `The rights on ${name} cannot be read now.`);
  if (!managesRights(facts))
    return condition(
      "ReadOnly",
      false,
      "RightsUnmanaged",
      `No writer can be kept off ${name}. ${facts.info.cannotManage?.rights}`,
    );
  if (found.tooWide.length > 0) {
    const users = listed(unique(found.tooWide.map(({ user, resource }) => `${user} (${resource})`)));
    const message = `${users} may write to the copies on ${name}, by grants that reach other topics too. Narrow those grants.`;
    return condition("ReadOnly", false, "WritersRemain", message);
  }
  if (found.fenceable.length > 0)
    return condition("ReadOnly", false, "Withholding", `Taking the applications' rights to write on ${name}.`);
  return condition(
    "ReadOnly",
    true,
    "WritersHeld",
    `Only the replicator and superusers may write to the copies on ${name}.${frozenWriters(side, record)}`,
  );
}
