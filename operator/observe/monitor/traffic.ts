// The differences between two observations that are too frequent to wake anybody, such as in an end offset. They only
// keep a resource's next periodic decision from being passed over.
import { isDeepStrictEqual } from "node:util";
import type { Group } from "../../../brokers/api/groups.ts";
import type { Entry } from "../../../brokers/api/journal.ts";
import { sameJson } from "../../../common/json.ts";
import { memoize } from "../../../common/memoize.ts";
import { STALE_AFTER_MS, USUAL_SILENCE_MS } from "../../decide/link/status/lag.ts";
import type { BrokerFacts } from "../../decide/model/side.ts";
import { changedKeys, changedTopics, EVERYTHING, subjectOfEntry } from "./changes.ts";

/** The facts of an observation that succeeded, and when it began. */
export interface Dated<Facts> {
  facts: Facts;
  atMs: number;
}

/** Returns subjects, as a `Diff` does. Between them, the two must find every difference that a link or a plan can see. */
export type Traffic<Facts> = (before: Dated<Facts>, after: Dated<Facts>) => string[];

export const brokerTraffic: Traffic<BrokerFacts> = (before, after) => [
  ...(isDeepStrictEqual(otherFacts(before.facts), otherFacts(after.facts)) ? [] : [EVERYTHING]),
  ...changedTopics(before.facts.topics, after.facts.topics),
  ...changedKeys(before.facts.progress, after.facts.progress, saysTheSame).map(subjectOfEntry),
  ...changedSilences(before, after).map(subjectOfEntry),
  ...topicsOfChangedGroups(before.facts.groups?.value?.groups, after.facts.groups?.value?.groups),
];

/** A link that copies from a bucket also reads the heartbeats of its archivers, which it does not ask for by name. */
export const bucketTraffic: Traffic<BrokerFacts> = () => [EVERYTHING];

/** All that is not compared subject by subject, so that a new kind of fact counts too. Only a Cluster reads the zones. */
function otherFacts(facts: BrokerFacts): unknown {
  const { control, progress, ownJournals, heardAtMs, rights, topics, logins, hostNames, groups, zones, ...others } =
    facts;
  return [others, groups?.value?.after, groups?.value?.fillFailure];
}

/** An idle pod's heartbeats differ only in their versions and signatures. */
function saysTheSame(left: Entry, right: Entry): boolean {
  const said = ({ value, newer }: Entry): unknown => [{ ...(value as object), signature: undefined }, newer];
  return sameJson(said(left), said(right));
}

/** The progress keys whose pods have become overdue or silent, or have been heard again. */
function changedSilences(before: Dated<BrokerFacts>, after: Dated<BrokerFacts>): string[] {
  const limitsPassed = ({ facts, atMs }: Dated<BrokerFacts>, key: string): number => {
    const silentMs = atMs - (facts.heardAtMs.get(key) ?? Number.NEGATIVE_INFINITY);
    return Number(silentMs > USUAL_SILENCE_MS) + Number(silentMs >= STALE_AFTER_MS);
  };
  return [...after.facts.heardAtMs.keys()].filter((key) => limitsPassed(before, key) !== limitsPassed(after, key));
}

const groupsByName = memoize((groups: Group[]) => new Map(groups.map((group) => [group.name, group])));

function topicsOfChangedGroups(before: Group[] = [], after: Group[] = []): string[] {
  const [old, current] = [groupsByName(before), groupsByName(after)];
  return changedKeys(old, current)
    .flatMap((name) => [old.get(name) ?? [], current.get(name) ?? []].flat())
    .flatMap(({ topics, stateTopics }) => [...topics, ...stateTopics]);
}
