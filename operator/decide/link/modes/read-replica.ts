import type { Grant } from "../../../../brokers/api/broker.ts";
import { unique } from "../../../../common/collections.ts";
import { listed } from "../../../../common/text.ts";
import { isRestored } from "../../../../pod-contract/link-phase.ts";
import { type LinkRecord, linkedTopicNames } from "../../../../pod-contract/link-record.ts";
import type { Action } from "../../model/decision.ts";
import { grantsExcept, managesRights, missingGrants, readingKept, writes } from "../../model/grants.ts";
import { hasLookedFor, namesSelected } from "../../model/observed-topics.ts";
import type { ApplicationRights } from "../../model/rights/application.ts";
import { applicationRights, leftOutTopics, reachesTopics } from "../../model/rights/application.ts";
import { isArchive, mayHaveUser, otherSide, type Side, sideNamed } from "../../model/side.ts";
import type { PairedLink } from "../input.ts";
import { replicatorGrantsOn } from "../rights/replicator.ts";
import type { Verdict } from "../status/conditions.ts";
import { hasDeferredSettings } from "../topics/deferred-settings.ts";
import { ownTopics } from "../topics/unlinked.ts";

/** The side that applications may only read, if the link has one. */
export function replicaSide({ pair }: PairedLink, { mode, flow }: LinkRecord): Side | undefined {
  const side = sideNamed(pair, flow.to);
  return mode === "readReplica" && !isArchive(side) ? side : undefined;
}

/** Only on topics that have joined or are still to be made, so that a link which stalls on someone's production takes nothing. */
function writers(input: PairedLink, record: LinkRecord, side: Side): ApplicationRights | undefined {
  const { facts } = side;
  if (!facts) return undefined;
  const rights = applicationRights({ ...side, facts }, [input.link.spec], ownTopics(record, side.name));
  const source = otherSide(input.pair, side.name).facts;
  const coming = source && hasLookedFor(facts, input.link.spec.topics) ? namesSelected(source, input.link.spec) : [];
  const copies = [...linkedTopicNames(record), ...coming.filter((name) => !facts.topics.has(name))];
  const onReplica = (grants: Grant[]): Grant[] => grants.filter((it) => writes(it) && reachesTopics(copies, it));
  // Taking a prefix would also close the side's own topics that the link leaves out.
  const leftOut = leftOutTopics([input.link.spec], facts);
  const narrow = rights.fenceable.filter((grant) => !reachesTopics(leftOut, grant));
  const tooWide = [...rights.tooWide, ...grantsExcept(rights.fenceable, narrow)];
  return { ...rights, fenceable: onReplica(narrow), tooWide: onReplica(tooWide) };
}

/** Those of a finished restore that have not been given back yet. */
function rightsOwed(record: LinkRecord, { facts }: Side): Grant[] {
  const saved = record.suspendedGrants ?? [];
  return facts ? missingGrants(facts, saved).filter(({ user }) => mayHaveUser(facts, user)) : saved;
}

/** Saves the rights that are about to be taken, and forgets those that have been given back. */
export function withSuspendedGrants(input: PairedLink, record: LinkRecord): LinkRecord {
  const side = replicaSide(input, record);
  if (!side) return record;
  const held = isRestored(record)
    ? rightsOwed(record, side)
    : grantsExcept([...(record.suspendedGrants ?? []), ...(writers(input, record, side)?.fenceable ?? [])], []);
  return { ...record, suspendedGrants: held.length > 0 ? held : undefined };
}

export function keepReadOnly(input: PairedLink, record: LinkRecord): Action[] {
  const side = replicaSide(input, record);
  if (!side?.facts) return [];
  const on = side.name;
  if (isRestored(record)) {
    const isReady =
      replicatorGrantsOn(input, side, linkedTopicNames(record)).length === 0 && !hasDeferredSettings(record);
    const grants = isReady ? rightsOwed(record, side) : [];
    return grants.length > 0 ? [{ do: "grant", on, grants }] : [];
  }
  const open = writers(input, record, side)?.fenceable ?? [];
  const grants = grantsExcept(open, grantsExcept(open, record.suspendedGrants ?? []));
  return grants.length > 0 ? [...readingKept(side, grants), { do: "revoke", on, grants }] : [];
}

export function readOnlyVerdict(input: PairedLink, record: LinkRecord, side: Side): Verdict {
  const { name, facts } = side;
  const found = writers(input, record, side);
  if (!facts || !found) return [undefined, "NotObserved", `The rights on ${name} cannot be read now.`];
  if (!managesRights(facts))
    return [false, "RightsUnmanaged", `No writer can be kept off ${name}. ${facts.info.cannotManage?.rights}`];
  if (found.tooWide.length > 0) {
    const users = listed(unique(found.tooWide.map(({ user, resource }) => `${user} (${resource})`)));
    const message = `${users} may write to the copies on ${name}, by grants that reach other topics too. Narrow those grants.`;
    return [false, "WritersRemain", message];
  }
  if (found.fenceable.length > 0) return [false, "Withholding", `Taking the applications' rights to write on ${name}.`];
  return [true, "WritersHeld", `Only the replicator and superusers may write to the copies on ${name}.`];
}
