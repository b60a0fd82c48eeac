// What differs between two observations, and which resources that concerns. A difference that is not found here, such
// as in an end offset or a heartbeat, is left to `traffic.ts` and to the resource's next periodic decision.
import { isDeepStrictEqual } from "node:util";
import { grantKey, type Rights } from "../../../brokers/api/access.ts";
import type { Topic } from "../../../brokers/api/model/topics.ts";
import { Interests } from "../../../common/interests.ts";
import { sameJson } from "../../../common/json.ts";
import type { Known } from "../../../common/known.ts";
import { memoize, memoizePair } from "../../../common/memoize.ts";
import { coveredBy, isPattern } from "../../../common/patterns.ts";
import { type BrokerFacts, loginKey } from "../../decide/model/side.ts";
import { objectKey, type SiteFacts } from "../../decide/model/site-objects.ts";
import type { Submission } from "./probe.ts";

/**
 * The subjects that differ. A subject is a topic's name, an object's key, a host name, a login's key, or a resource's
 * `namespace/name`. Two subjects that happen to be spelt alike only cost a needless decision.
 */
export type Diff<Facts> = (before: Facts, after: Facts) => string[];

/** The subject of a change that may concern any resource. */
export const EVERYTHING = "*";

/** Leads from the subjects of a change to the resources that asked about them. */
export class ChangeIndex {
  readonly #interests = new Interests();
  readonly #needs = new Interests();
  readonly #patterns = new Map<string, string[]>();

  set(resourceKey: string, { readRequest, needs }: Submission<unknown>): void {
    const { topics = [], objects = [], hostNames = [], lookups = [], logins = [] } = readRequest;
    const name = resourceKey.slice(resourceKey.indexOf("/") + 1);
    const asked = [...objects.map(objectKey), ...logins.map(({ login }) => loginKey(login))];
    this.#interests.set(resourceKey, new Set([EVERYTHING, name, ...topics, ...hostNames, ...lookups, ...asked]));
    this.#needs.set(resourceKey, new Set(needs));
    if (topics.some(isPattern)) this.#patterns.set(resourceKey, topics.filter(isPattern));
    else this.#patterns.delete(resourceKey);
  }

  delete(resourceKey: string): void {
    for (const index of [this.#interests, this.#needs, this.#patterns]) index.delete(resourceKey);
  }

  /** The resources that asked about any of the subjects, and those that need one of them. */
  concernedBy(subjects: string[]): Set<string> {
    const keys = new Set([...new Set(subjects)].flatMap((subject) => this.#interests.keysOf(subject)));
    for (const [key, patterns] of this.#patterns) if (subjects.some((it) => coveredBy(patterns, it))) keys.add(key);
    return new Set([...keys].flatMap((key) => [key, ...this.#needs.keysOf(key)]));
  }
}

export const anyChange: Diff<unknown> = (before, after) => (isDeepStrictEqual(before, after) ? [] : [EVERYTHING]);

export const brokerChanges: Diff<BrokerFacts> = (before, after) => [
  ...anyChange(generalFacts(before), generalFacts(after)),
  ...changedKeys(before.control, after.control, (left, right) => left.version === right.version).map(subjectOfEntry),
  ...changedKeys(before.heardAtMs, after.heardAtMs, () => true).map(subjectOfEntry),
  ...changedKeys(
    before.ownJournals,
    after.ownJournals,
    (left, right) => left.weakness === right.weakness && sameJson(left.behind, right.behind),
  ),
  ...changedRights(before.rights, after.rights),
  ...changedTopics(before.topics, after.topics).filter(
    (name) => !sameJson(shapeOf(before.topics.get(name)), shapeOf(after.topics.get(name))),
  ),
  ...changedKeys(before.logins, after.logins),
  ...changedKeys(before.hostNames, after.hostNames),
];

export const siteChanges: Diff<SiteFacts> = (before, after) => [
  ...changedKeys(before.objects, after.objects),
  ...changedKeys(before.unusable, after.unusable),
  ...changedKeys(before.terminating, after.terminating),
  ...changedKeys(before.lookups, after.lookups),
  ...anyChange(before.autoscalers, after.autoscalers),
];

type Topics = BrokerFacts["topics"];

/** The names of the topics that differ in any way. */
export const changedTopics = memoizePair((before: Topics, after: Topics): string[] => changedKeys(before, after));

export function changedKeys<T>(
  before: ReadonlyMap<string, T> = new Map(),
  after: ReadonlyMap<string, T> = new Map(),
  isSame: (left: T, right: T) => boolean = sameJson,
): string[] {
  if (before === after) return [];
  const changed = [...before.keys()].filter((key) => !after.has(key));
  for (const [key, value] of after) {
    const old = before.get(key);
    if (old !== value && (old === undefined || !isSame(old, value))) changed.push(key);
  }
  return changed;
}

function generalFacts(facts: BrokerFacts): unknown {
  const { info, hasJournals, journalWeakness, writerIdFault, peers, rights, groups } = facts;
  return [info, hasJournals, journalWeakness, writerIdFault, peers, { ...rights, grants: 0 }, groups?.unknown];
}

/** A journal's key begins with its kind, and the keys of a link or a plan go on with its namespace and name. */
export function subjectOfEntry(key: string): string {
  const [kind = "", namespace, name] = key.split(/[/:]/);
  return ["link", "plan", "readers", "progress"].includes(kind) ? `${namespace}/${name}` : EVERYTHING;
}

const grantsByKey = memoize(({ grants }: Rights) => new Map(grants.map((grant) => [grantKey(grant), grant])));

function changedRights(before: Rights, after: Rights): string[] {
  if (before === after) return [];
  const [old, current] = [grantsByKey(before), grantsByKey(after)];
  return changedKeys(old, current, () => true)
    .flatMap((key) => current.get(key) ?? old.get(key) ?? [])
    .map(({ kind, resource }) => (kind || isPattern(resource) ? EVERYTHING : resource));
}

/** A topic without the facts that change with its traffic. */
function shapeOf(topic: Known<Topic> | undefined): unknown {
  if (!topic?.value) return topic;
  return { ...topic.value, bounds: 0, purging: 0, openTransactions: 0, replication: 0, archived: 0 };
}
