import type { Traits } from "../../../../brokers/api/broker.ts";
import type { LinkSpec } from "../../../../crds/schema/link.ts";
import {
  type Flow,
  type FlowTopic,
  type LinkRecord,
  linkedTopicNames,
  type Stranded,
} from "../../../../pod-contract/link-record.ts";
import type { FlowProgress, Snapshot } from "../../../../pod-contract/progress.ts";
import { type Outcome, stalled } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import { namesSelected } from "../../model/observed-topics.ts";
import type { BrokerFacts } from "../../model/side.ts";
import { emptyFlow, endsOf, nextPart, withParts } from "../lifecycle/flow.ts";
import {
  counting,
  dropping,
  oldestOn,
  overtakenAfter,
  type StrandedPolicy,
  sizeOf,
  undelivered,
} from "../stranded/ranges.ts";
import { howToAccept, identityProblem } from "../topics/decide.ts";
import { oldestUnconsumedMs, outlasts } from "../topics/retention.ts";
import { reverseTopic } from "./reverse-topic.ts";

export interface ReversalInput {
  spec: LinkSpec;
  record: LinkRecord;
  progress: FlowProgress & { snapshots: Snapshot[] };
  policy: StrandedPolicy;
  traits: Traits;
  /** False where nothing is copied, or the brokers deliver what is stranded by themselves. */
  listsStranded: boolean;
  serving: { name: string; facts: BrokerFacts };
  /** Fenced, and observed since. */
  standby: { name: string; facts: BrokerFacts };
}

/**
 * Starts a flow from the side that now serves. In one journal write it fixes the cut and lists what exists only on
 * the standby, so a retry can neither move the cut over fresh copies nor forget a stranded record.
 */
export function reverse(input: ReversalInput): { record?: LinkRecord; actions: Action[]; problems: Outcome[] } {
  const { spec, record, progress, serving, standby } = input;
  const old = record.flow;
  const empty = emptyFlow(old.id + 1, serving.name, standby.name, old.lastGeneration);
  const parts: Flow[] = [];
  const stranded: Stranded[] = [];
  const actions: Action[] = [];
  const problems: Outcome[] = [];
  const blockedTopics = [...(record.blockedTopics ?? [])];

  // A topic made while the standby served has joined no flow, and all of it is stranded. Whether it did serve, the
  // other side's journal may never have heard.
  const known = new Set([
    ...linkedTopicNames(record),
    ...(record.unlinkedTopics ?? [])
      .filter(({ on, kind }) => on === standby.name || kind === "own")
      .map(({ name }) => name),
  ]);
  const unseen = namesSelected(standby.facts, spec)
    .filter((name) => !known.has(name))
    .sort();
  for (const name of [...old.topics.map((topic) => topic.name), ...unseen]) {
    const linked = old.topics.find((topic) => topic.name === name);
    const changed = linked && changeTo(input, linked);
    if (changed) {
      blockedTopics.push({ topic: linked, reason: changed.reason, message: changed.message });
      continue;
    }
    const before = linked && copiesMayHaveExpired(input, name) ? "untrusted" : linked;
    const turned = reverseTopic(input, nextPart(empty, parts), name, before);
    parts.push(turned.flow);
    stranded.push(...turned.stranded);
    if (turned.action) actions.push(turned.action);
    if (turned.problem) problems.push(turned.problem);
  }
  if (problems.length > 0) return { actions, problems };

  const counted = counting(record.totals, Object.keys(progress.partitions), record.stranded, progress);
  const totals = dropping(counted, expiredOnServing(input));
  const listedBefore = sizeOf(undelivered(record, progress));
  totals.stranded = Math.max(totals.recovered, totals.stranded - listedBefore + sizeOf(stranded));
  const overtaken = overtakenAfter(record, record.stranded, progress);
  const unsealed = { ...record, overtaken, sealedBy: undefined, reversalPending: undefined };
  return { record: { ...unsealed, flow: withParts(empty, parts), stranded, blockedTopics, totals }, actions, problems };
}

/**
 * Stranded records on the side that now serves need no delivery, unless they have aged out there. A log's new flow
 * starts at them, and counts those itself.
 */
function expiredOnServing({ record, progress, serving, traits }: ReversalInput): Stranded[] {
  if (traits.log || serving.name !== record.flow.to) return [];
  return undelivered(record, progress).map((range) => ({
    ...range,
    to: Math.max(range.from, Math.min(range.to, oldestOn(serving.facts, range.partition))),
  }));
}

/** Why the old flow's checkpoints no longer describe a topic. */
function changeTo(input: ReversalInput, linked: FlowTopic): Outcome | undefined {
  const { record, serving, standby } = input;
  const wasSource = standby.name === record.flow.from;
  const [from, to] = wasSource ? [standby, serving] : [serving, standby];
  return (
    identityProblem(linked, "Source", from.name, from.facts) ??
    identityProblem(linked, "Target", to.name, to.facts) ??
    cutBack(input, linked, "Source", from) ??
    cutBack(input, linked, "Target", to)
  );
}

/** A side that has less than the checkpoints say lacks records that no flow would bring back. */
function cutBack(
  { progress }: ReversalInput,
  linked: FlowTopic,
  side: "Source" | "Target",
  { name, facts }: ReversalInput["serving"],
): Outcome | undefined {
  const known = (id: string): number => {
    const checkpoint = progress.partitions[id];
    return (side === "Source" ? checkpoint?.next : checkpoint?.standby.checked) ?? 0;
  };
  const ends = Object.entries(endsOf(facts.topics.get(linked.name)?.value ?? { name: "", bounds: [] }));
  const [id] = ends.find(([it, end]) => end < known(it)) ?? [];
  return id
    ? stalled(`${side}Replaced`, `${id} on ${name} has lost records that had been copied. ${howToAccept(linked)}`)
    : undefined;
}

/** Whether a queue may hold unconsumed records that outlived their copies. All its unconsumed are then stranded. */
function copiesMayHaveExpired({ record, progress, traits, serving, standby }: ReversalInput, name: string): boolean {
  const [copy, original] = [serving, standby].map(({ facts }) => facts.topics.get(name)?.value);
  if (!copy || !original || standby.name !== record.flow.from) return false;
  const [copyMs = 0, originalMs = 0] = [copy.retentionMs, original.retentionMs];
  if (traits.log || copyMs >= originalMs || copy.bounds.every(({ oldest }) => oldest === 0)) return false;
  const ageMs = oldestUnconsumedMs(progress.snapshots, copy.name);
  return ageMs === undefined || !outlasts(copyMs, ageMs);
}
