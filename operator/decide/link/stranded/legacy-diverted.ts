import { divertedTopic, isDivertedTopic, legacyDivertedTopic } from "../../../../brokers/api/model/diverted-topics.ts";
import { selects } from "../../../../common/topic-selection.ts";
import type { LinkRecord, Stranded } from "../../../../pod-contract/link-record.ts";
import { topicOfRange } from "../../../../pod-contract/stranded-ranges.ts";
import type { Action } from "../../model/decision.ts";
import { hasLookedFor } from "../../model/observed-topics.ts";
import { type Pair, sideNamed } from "../../model/side.ts";
import { hasRecords, specOf } from "../topics/identity.ts";
import { type DivertedInput, rangesFrom } from "./diverted.ts";
import { sizeOf } from "./totals.ts";

/**
 * The first release diverted records to `<topic>.stranded`, on one side only. They are copied from there to the topic
 * of today's name, once, and are then like any other diverted records. The old topic is never changed or deleted,
 * because its name does not prove that it is Understudy's.
 */

type Collected = NonNullable<LinkRecord["collected"]>[number];

function applicationTopics({ flow }: LinkRecord): string[] {
  return flow.topics.map(({ name }) => name).filter((name) => !isDivertedTopic(name));
}

function isLegacy(range: Stranded): boolean {
  return range.into === legacyDivertedTopic(topicOfRange(range));
}

function isCollecting(range: Stranded): boolean {
  return range.reads?.topic === legacyDivertedTopic(topicOfRange(range));
}

/**
 * The `<topic>.stranded` names to read on both sides. The first release diverted by default on a log, and on a queue
 * only if told to.
 */
export function legacyReadRequest(record: LinkRecord, isLog: boolean): string[] {
  const mayHaveDiverted = record.mode === undefined && (isLog || record.totals.recovered > 0);
  const topics = mayHaveDiverted ? applicationTopics(record) : record.stranded.filter(isLegacy).map(topicOfRange);
  return topics.map(legacyDivertedTopic);
}

/** The old topics that the link record's ranges are copying from. */
function collecting({ flow, stranded }: LinkRecord): Collected[] {
  return stranded
    .filter(isCollecting)
    .map((range) => ({ on: range.reads?.side === "source" ? flow.from : flow.to, topic: topicOfRange(range) }));
}

function keyOf({ on, topic }: Collected): string {
  return `${on}/${topic}`;
}

/**
 * Lists the records of each old topic for copying, and notes the old topics that are finished. `record` is the
 * journalled link record, less the ranges that have just been finished.
 */
export function collectLegacy(input: DivertedInput, record: LinkRecord): LinkRecord {
  const { spec, journalled, serving, standby } = input;
  if (record.mode !== undefined || !input.listsStranded) return record;
  const linked = new Set(record.flow.topics.map(({ name }) => name));
  const open = new Set(collecting(record).map(keyOf));
  const finished = collecting(journalled)
    .filter((it) => !open.has(keyOf(it)))
    // Where the link's patterns matched the old topic, the standby has a copy of the same records.
    .flatMap((it) => (linked.has(legacyDivertedTopic(it.topic)) ? [it, { ...it, on: standby.name }] : [it]));
  const collected = new Map([...(record.collected ?? []), ...finished].map((it) => [keyOf(it), it]));

  // An old name that the link is asked to copy is an application's topic, unless the first release is known to have
  // made it.
  const isApplications = (name: string): boolean => selects(spec, name) && !record.upgraded?.diversions.includes(name);
  const isBusy = new Set([...journalled.stranded, ...record.stranded].map(topicOfRange));
  const isDue = (topic: string): boolean =>
    input.isCurrent && !isBusy.has(topic) && !isApplications(legacyDivertedTopic(topic));
  const ranges = applicationTopics(record).flatMap((topic) => {
    const name = legacyDivertedTopic(topic);
    const sides = linked.has(name) ? (["source"] as const) : (["source", "target"] as const);
    return sides.flatMap((side) => {
      const { name: on, facts } = side === "source" ? serving : standby;
      const old = facts.topics.get(name)?.value;
      if (!old || !hasRecords(old) || collected.has(keyOf({ on, topic })) || !isDue(topic)) return [];
      const fits = old.partitions <= (record.flow.topics.find((it) => it.name === topic)?.partitions ?? 0);
      return fits ? rangesFrom(input, topic, { side, topic: old }, divertedTopic(topic)) : [];
    });
  });
  // The first release counted what it diverted only as recovered.
  const { recovered, diverted = 0 } = record.totals;
  const stillOpen = new Set(record.stranded.map(({ id }) => id));
  const found = sizeOf(journalled.stranded.filter((range) => isCollecting(range) && !stillOpen.has(range.id)));
  return {
    ...record,
    totals: found > 0 ? { ...record.totals, diverted: Math.min(recovered, diverted + found) } : record.totals,
    collected: collected.size > 0 ? [...collected.values()] : undefined,
    stranded: [...record.stranded, ...ranges],
  };
}

/**
 * Makes the old topics that ranges listed by the first release still write to. Such a range is finished as it began, so
 * that none of it is diverted twice. Undefined until those topics have been looked for.
 */
export function makeLegacyTopics(pair: Pair, { flow, stranded }: LinkRecord): Action[] | undefined {
  const { facts, broker } = sideNamed(pair, flow.from);
  const originals = new Map(stranded.filter(isLegacy).map((range) => [range.into, topicOfRange(range)]));
  if (!facts || !hasLookedFor(facts, [...originals.keys()])) return undefined;
  return [...originals].flatMap(([name, topic]): Action[] => {
    const [original, existing] = [topic, name].map((it) => facts.topics.get(it)?.value);
    if (!original || (existing && existing.partitions >= original.partitions)) return [];
    const fresh = { ...original, settings: broker?.traits.standbySettings(original.settings, undefined) ?? {} };
    const spec = { ...specOf(existing ?? fresh), name, partitions: original.partitions };
    return [{ do: "ensureTopic", on: flow.from, topic: spec }];
  });
}
