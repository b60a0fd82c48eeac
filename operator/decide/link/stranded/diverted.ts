import { divertedTopic, isDivertedTopic, keptDivertedTopics } from "../../../../brokers/api/model/diverted-topics.ts";
import { partitionId, splitPartitionId } from "../../../../brokers/api/model/offsets.ts";
import type { Topic } from "../../../../brokers/api/model/topics.ts";
import type { Traits } from "../../../../brokers/api/traits.ts";
import { unique, unlessEmpty } from "../../../../common/collections.ts";
import { FOREVER_MS } from "../../../../common/duration.ts";
import { digest } from "../../../../common/json.ts";
import type { LinkSpec } from "../../../../crds/schema/link.ts";
import { drainEpochOf } from "../../../../pod-contract/link-phase.ts";
import type { Diverted, Flow, LinkRecord, Stranded } from "../../../../pod-contract/link-record.ts";
import type { FlowProgress, Snapshot } from "../../../../pod-contract/progress.ts";
import { recoversStranded, topicOfRange } from "../../../../pod-contract/stranded-ranges.ts";
import { type Outcome, stalled } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import { hasLookedFor } from "../../model/observed-topics.ts";
import { type BrokerFacts, type Pair, sideNamed } from "../../model/side.ts";
import { hasRecords, specOf } from "../topics/identity.ts";
import { losesRecords } from "../topics/retention.ts";
import { hasGrantsLeft, readersOf } from "./diverted-rights.ts";

/**
 * The life of a topic of diverted records. The operator makes the topic when a replicator has a record for it, and the
 * topic then joins the flow like any other. Once a person has had the records delivered or discarded, the topic leaves
 * the flow and is deleted.
 */

export interface DivertedInput {
  spec: LinkSpec;
  /** The link record as it is in the journals, before this decision's changes. */
  journalled: LinkRecord;
  /**
   * Whether both sides' topics were read after `journalled` was written there, so that they show all that it counts as
   * done.
   */
  isCurrent: boolean;
  progress: FlowProgress;
  traits: Traits;
  /** False where no replicator could read or write diverted records. */
  listsStranded: boolean;
  serving: { name: string; facts: BrokerFacts };
  standby: { name: string; facts: BrokerFacts };
}

type Sides = Record<"source" | "target", BrokerFacts | undefined>;

/** Where a topic's diverted records can be read. */
export interface DivertedLocation {
  side: "source" | "target";
  topic: Topic;
}

/**
 * The serving side's topic of diverted records, or the standby's if someone has deleted or emptied the serving side's.
 */
export function locateDiverted(topic: string, sides: Sides): DivertedLocation | undefined {
  const locations = (["source", "target"] as const).flatMap((side) => {
    const found = sides[side]?.topics.get(divertedTopic(topic))?.value;
    return found && hasRecords(found) ? [{ side, topic: found }] : [];
  });
  return locations.at(0);
}

/**
 * The id by which `spec.diverted` names exactly the records that are there now. More records, or a move, change the id.
 */
export function orderIdOf(flow: Flow, topic: string, location: DivertedLocation): string {
  const generation = flow.topics.find(({ name }) => name === location.topic.name)?.generation;
  const ends = location.topic.bounds.map(({ end }) => end);
  return `${topic}@${flow.id}-${digest([location.side, location.topic.id, generation, ends], 10)}`;
}

/** Whether a range may yet add to this topic's diverted records. */
export function isFilling({ stranded }: LinkRecord, topic: string): boolean {
  return stranded.some(({ into }) => into === divertedTopic(topic));
}

function isDelivering({ stranded }: LinkRecord, topic: string): boolean {
  return stranded.some((range) => !recoversStranded(range) && range.into === topic);
}

/** The ranges that copy every record at `location` to the topic `into`. `topic` is the application's topic. */
export function rangesFrom(input: DivertedInput, topic: string, location: DivertedLocation, into: string): Stranded[] {
  const { flow } = input.journalled;
  const { name, id, bounds } = location.topic;
  const ends = input.serving.facts.topics.get(into)?.value?.bounds;
  return bounds
    .map(({ oldest: from, end: to }, index) => ({
      id: `${flow.id}.${flow.lastGeneration}.${location.side}:${partitionId(name, index)}@${from}`,
      partition: partitionId(topic, index),
      from,
      to,
      into,
      reads: { side: location.side, topic: name, id },
      maybeConsumed: !input.traits.keepsConsumedRecords,
      after: ends?.[index]?.end,
    }))
    .filter(({ from, to }) => from < to);
}

interface DivertedStep {
  /** Absent once the topic and its grants are gone from both sides. */
  entry?: Diverted;
  ranges?: Stranded[];
  problem?: Outcome;
}

/**
 * Advances each topic of diverted records by one step. `record` is the journalled link record, less the ranges that
 * have just been finished.
 */
export function updateDiverted(input: DivertedInput, record: LinkRecord): { record: LinkRecord; problems: Outcome[] } {
  const known = new Set(record.diverted?.map(({ topic }) => topic));
  const fresh = unique([...askedFor(record, input.progress), ...leftByEarlierLink(input, record)])
    .filter((topic) => !known.has(topic))
    .map((topic): Diverted => ({ topic, state: "held", readers: [] }));
  const steps = [...(record.diverted ?? []), ...fresh].map((entry) => stepOf(input, record, entry));
  const diverted = steps.flatMap(({ entry }) => entry ?? []);
  return {
    record: {
      ...record,
      diverted: unlessEmpty(diverted),
      stranded: [...record.stranded, ...steps.flatMap(({ ranges = [] }) => ranges)],
    },
    problems: steps.flatMap(({ problem }) => problem ?? []),
  };
}

/** The topics that have a record waiting to be diverted. */
function askedFor({ stranded }: LinkRecord, { recoveries }: FlowProgress): string[] {
  return unique(stranded.filter(({ id }) => recoveries[id]?.needsTopic).map(topicOfRange));
}

/** A link that takes over another's topics takes over their diverted records too. */
function leftByEarlierLink({ spec, serving, standby }: DivertedInput, { flow }: LinkRecord): string[] {
  const sides = { source: serving.facts, target: standby.facts };
  return spec.adopt ? flow.topics.map(({ name }) => name).filter((name) => locateDiverted(name, sides)) : [];
}

function stepOf(input: DivertedInput, record: LinkRecord, before: Diverted): DivertedStep {
  const { journalled, serving, standby } = input;
  const { topic, state } = before;
  const name = divertedTopic(topic);
  const both = [serving.facts, standby.facts];
  const readers = unique([...before.readers, ...both.flatMap((facts) => readersOf(facts, topic))]).sort();
  const entry = { ...before, readers };
  if (state === "delivering") {
    if (isDelivering(record, topic)) return { entry };
    // A reversal, or giving the topic up, drops unfinished ranges. The records then wait for a person again.
    return { entry: { ...entry, state: isDelivering(journalled, topic) ? "removing" : "held" } };
  }

  const isSeen = (facts: BrokerFacts): boolean => hasLookedFor(facts, [name]) && !facts.topics.get(name)?.unknown;
  if (!input.isCurrent || !both.every(isSeen)) return { entry };
  if (state === "removing") {
    const remains = both.some((facts) => facts.topics.has(name) || hasGrantsLeft(facts, entry));
    return remains || record.flow.topics.some((it) => it.name === name) ? { entry } : {};
  }
  if (isFilling(journalled, topic) || isFilling(record, topic) || drainEpochOf(record) !== undefined) return { entry };
  const location = locateDiverted(topic, { source: serving.facts, target: standby.facts });
  return location ? obey(input, record, entry, location) : { entry: { ...entry, state: "removing" } };
}

/** Carries out the person's order in `spec.diverted`, if there is one for exactly these records. */
function obey(input: DivertedInput, { flow }: LinkRecord, entry: Diverted, location: DivertedLocation): DivertedStep {
  const { topic } = entry;
  const id = orderIdOf(flow, topic, location);
  const order = input.spec.diverted?.findLast((it) => it.id === id);
  if (!order) return { entry };
  if (order.action === "discard") return { entry: { ...entry, state: "removing" } };
  const partitions = flow.topics.find(({ name }) => name === topic)?.partitions ?? 0;
  if (partitions >= location.topic.partitions)
    return { entry: { ...entry, state: "delivering" }, ranges: rangesFrom(input, topic, location, topic) };
  const message = `The records in ${location.topic.name} cannot be delivered until the link copies ${topic}, with at least ${location.topic.partitions} partitions. See to that, or remove ${id} from spec.diverted.`;
  return { entry, problem: stalled("CannotDeliver", message) };
}

/** The topics of diverted records that must be read on both sides. */
export function divertedReadRequest({ adopt }: LinkSpec, { diverted = [], flow }: LinkRecord): string[] {
  const adopted = adopt ? flow.topics.map(({ name }) => name).filter((name) => !isDivertedTopic(name)) : [];
  return [...diverted.map(({ topic }) => topic), ...adopted].map(divertedTopic);
}

/**
 * Makes the topics of diverted records that replicators are waiting for. Each keeps its records for ever, however old
 * their timestamps.
 */
export function makeDivertedTopics(pair: Pair, record: LinkRecord, progress: FlowProgress): Action[] {
  const { name: on, facts, broker } = sideNamed(pair, record.flow.from);
  const asked = new Set(askedFor(record, progress));
  return (record.diverted ?? []).flatMap(({ topic, state }): Action[] => {
    const name = divertedTopic(topic);
    if (state !== "held" || !facts || !broker || !hasLookedFor(facts, [name])) return [];
    const [original, found] = [facts.topics.get(topic)?.value, facts.topics.get(name)];
    if (!original || found?.unknown) return [];
    const existing = found?.value;
    const partitions = Math.max(asked.has(topic) ? original.partitions : 0, existing?.partitions ?? 0);
    // A consumer or a person may have made the topic first, with the broker's default retention.
    const needsSettings = existing && losesRecords(existing) && !facts.info.cannotManage?.settings;
    if (partitions === (existing?.partitions ?? 0) && !needsSettings) return [];
    const { standbySettings, divertedSettings } = broker.traits;
    const settings = { ...standbySettings(original.settings, undefined), ...divertedSettings };
    return [
      { do: "ensureTopic", on, topic: { ...specOf(original), name, partitions, retentionMs: FOREVER_MS, settings } },
    ];
  });
}

/**
 * The topics of diverted records that the pods copy, or soon will. A topic whose records have been dealt with counts
 * until no pod reports it any more.
 */
export function divertedInUse({ diverted = [], flow, settings }: LinkRecord, snapshots: Snapshot[]): string[] {
  const kept = keptDivertedTopics(diverted);
  if (kept.length === diverted.length) return kept;
  const reported = snapshots
    .filter(({ ordinal }) => ordinal < settings.replicas)
    .flatMap(({ partitions }) => Object.keys(partitions).map((id) => splitPartitionId(id).topic));
  const used = new Set([...kept, ...flow.topics.map(({ name }) => name), ...reported]);
  return diverted.map(({ topic }) => divertedTopic(topic)).filter((name) => used.has(name));
}

/** Deletes the topics of diverted records that have been dealt with and are no longer in use. */
export function deleteDivertedTopics(pair: Pair, record: LinkRecord, snapshots: Snapshot[]): Action[] {
  const inUse = new Set(divertedInUse(record, snapshots));
  const names = (record.diverted ?? []).map(({ topic }) => divertedTopic(topic)).filter((name) => !inUse.has(name));
  return pair.flatMap(({ name: on, facts }) =>
    names.flatMap((name): Action[] => {
      const id = facts?.topics.get(name)?.value?.id;
      return id === undefined ? [] : [{ do: "deleteTopic", on, name, id }];
    }),
  );
}
