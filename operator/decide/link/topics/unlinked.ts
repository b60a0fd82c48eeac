import type { Topic } from "../../../../brokers/api/model/topics.ts";
import { sum, unique, unlessEmpty } from "../../../../common/collections.ts";
import { covers } from "../../../../common/patterns.ts";
import type { LinkSpec } from "../../../../crds/schema/link.ts";
import { isSealed } from "../../../../pod-contract/link-phase.ts";
import {
  type Flow,
  type LinkRecord,
  linkedTopicNames,
  type UnlinkedTopic,
} from "../../../../pod-contract/link-record.ts";
import { hasLookedFor, namesSelected } from "../../model/observed-topics.ts";
import { readsOrWrites, wideGrants } from "../../model/rights/grants.ts";
import { type BrokerFacts, type Pair, sideNamed } from "../../model/side.ts";
import type { PairedLink } from "../model/input.ts";
import { hasRecords } from "./identity.ts";

export type StandbyLocalTopic = Extract<UnlinkedTopic, { kind: "own" }>;

export function standbyLocalTopics(record: LinkRecord | undefined, side: string): StandbyLocalTopic[] {
  return (record?.unlinkedTopics ?? []).filter((it): it is StandbyLocalTopic => it.kind === "own" && it.on === side);
}

/**
 * Updates the list of topics that the spec selects and the link must not copy. A standby-local topic can be recognized
 * only on a standby that has not served since the flow began, so the list grows only while the link is not sealed.
 */
export function withUnlinkedTopics({ link: { spec }, pair }: PairedLink, record: LinkRecord): LinkRecord {
  const linked = new Set(linkedTopicNames(record));
  const kept = (record.unlinkedTopics ?? []).filter(
    // Naming a topic in full asks for the serving side's to be copied.
    ({ name, on }) => !linked.has(name) && !(on === record.serving && spec.topics.includes(name)),
  );
  const standby = !isSealed(record) ? sideNamed(pair, record.flow.to) : undefined;
  const isTaken = new Set([...linked, ...kept.map(({ name }) => name)]);
  const found = standby ? newStandbyLocalTopics(spec, pair, record.flow).filter(({ name }) => !isTaken.has(name)) : [];
  const usersOf = prefixUsers(standby?.facts);
  const unlinkedTopics = [...kept, ...found].flatMap((it): UnlinkedTopic[] => {
    const { facts } = sideNamed(pair, it.on);
    if (!facts || !hasLookedFor(facts, [it.name])) return [it];
    const topic = facts.topics.get(it.name);
    if (!topic) return [];
    const isOnStandby = it.on === standby?.name;
    if (it.kind === "own") return [isOnStandby ? { ...it, users: usersOf(it.name) } : it];
    if (!topic.value) return [it];
    const written = writtenTo(topic.value);
    // An orphaned copy that is written to while its side serves is in use again, and must be protected.
    return topic.value.id === it.id && (isOnStandby || written === it.written) ? [{ ...it, written }] : [];
  });
  return { ...record, unlinkedTopics: unlessEmpty(unlinkedTopics) };
}

/** Lists as orphaned the target's copies of the topics that were in the flow `before`, and have left it. */
export function withOrphanedCopies(record: LinkRecord, before: Flow, target: BrokerFacts): LinkRecord {
  const linked = new Set(linkedTopicNames(record));
  const left = before.topics
    .filter(({ name }) => !linked.has(name))
    .map(({ name, targetId: id }): UnlinkedTopic => {
      return { kind: "leftover", on: before.to, name, id, written: writtenTo(target.topics.get(name)?.value) };
    });
  return left.length > 0 ? { ...record, unlinkedTopics: [...(record.unlinkedTopics ?? []), ...left] } : record;
}

/**
 * The target's topics that the source lacks, or that have records. An empty topic that the source has too is about to
 * join the flow.
 */
function newStandbyLocalTopics(spec: LinkSpec, pair: Pair, { from, to }: Flow): StandbyLocalTopic[] {
  const source = sideNamed(pair, from).facts;
  const sourceLacks = (name: string): boolean =>
    source !== undefined && hasLookedFor(source, [name]) && !source.topics.has(name);
  const target = sideNamed(pair, to).facts;
  const isLocal = (name: string): boolean => {
    const topic = target?.topics.get(name)?.value;
    return sourceLacks(name) || (topic !== undefined && hasRecords(topic));
  };
  const names = target ? namesSelected(target, spec) : [];
  return names.filter(isLocal).map((name) => ({ kind: "own", on: to, name, users: [] }));
}

/** Gives, for a topic, the users whose prefix grants let them read or write it. */
function prefixUsers(facts: BrokerFacts | undefined): (topic: string) => string[] {
  const prefixes = (facts ? wideGrants(facts.rights.grants) : []).filter(
    (grant) => grant.kind === undefined && readsOrWrites(grant),
  );
  return (topic) => unique(prefixes.filter(({ resource }) => covers(resource, topic)).map(({ user }) => user)).sort();
}

function writtenTo(topic: Topic | undefined): number {
  return sum(topic?.bounds.map(({ end }) => end) ?? []);
}
