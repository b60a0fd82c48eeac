import type { Flow, FlowTopic, LinkRecord, Stranded, Totals } from "../../../../pod-contract/link-record.ts";
import { linkedTopicNames } from "../../../../pod-contract/link-record.ts";
import type { Outcome } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import { namesSelected } from "../../model/observed-topics.ts";
import { emptyFlow, nextPart, withParts } from "../lifecycle/flow.ts";
import { unrecoveredRanges } from "../stranded/ranges.ts";
import { countingAll, dropping, overtakenAfter, sizeOf } from "../stranded/totals.ts";
import { identityProblem } from "../topics/identity.ts";
import { cutsOf, endingShort, truncationProblem } from "../topics/truncation.ts";
import type { ObservedSide, ReversalInput } from "./input.ts";
import { changesDirection } from "./input.ts";
import { reverseTopic } from "./reverse-topic.ts";
import { reversalStrategyOf } from "./strategy.ts";

/**
 * Starts a flow from the side that now serves. One journal write both fixes the target's start offsets and lists what
 * exists only on the standby, so a retry can neither move those offsets past fresh copies nor forget a stranded record.
 * Gives no record while any topic cannot be reversed yet. The record's phase is the caller's to change.
 */
export function reverse(input: ReversalInput): { record?: LinkRecord; actions: Action[]; problems: Outcome[] } {
  const { record, progress, serving, standby } = input;
  const old = record.flow;
  const empty = emptyFlow(old.id + 1, serving.name, standby.name, old.lastGeneration);
  const parts: Flow[] = [];
  const stranded: Stranded[] = [];
  const actions: Action[] = [];
  const problems: Outcome[] = [];
  const blockedTopics = [...(record.blockedTopics ?? [])];

  for (const name of [...old.topics.map((topic) => topic.name), ...neverLinkedTopics(input)]) {
    const linked = old.topics.find((topic) => topic.name === name);
    const changed = linked && changeTo(input, linked);
    if (changed) {
      blockedTopics.push({ topic: linked, reason: changed.reason, message: changed.message });
      continue;
    }
    const before = linked && reversalStrategyOf(input).copiesMayHaveExpired(input, name) ? "untrusted" : linked;
    const reversed = reverseTopic(input, nextPart(empty, parts), name, before);
    parts.push(reversed.flow);
    stranded.push(...reversed.stranded);
    if (reversed.action) actions.push(reversed.action);
    if (reversed.problem) problems.push(reversed.problem);
  }
  if (problems.length > 0) return { actions, problems };

  const flow = withParts(empty, parts);
  const totals = totalsAfter(input, stranded);
  const overtaken = overtakenAfter(record, record.stranded, progress);
  return { record: { ...record, flow, stranded, blockedTopics, totals, overtaken }, actions, problems };
}

/**
 * The topics that were created on the standby while it served. They have joined no flow, so all their records are
 * stranded. Every reversal looks for them, because the other side's journal may never have heard that it served.
 */
function neverLinkedTopics({ spec, record, standby }: ReversalInput): string[] {
  const unlinked = (record.unlinkedTopics ?? []).filter(({ on, kind }) => on === standby.name || kind === "own");
  const known = new Set([...linkedTopicNames(record), ...unlinked.map(({ name }) => name)]);
  return namesSelected(standby.facts, spec)
    .filter((name) => !known.has(name))
    .sort();
}

/** Adds the old flow's counts to the totals. The ranges that it had still to deliver are replaced by `stranded`. */
function totalsAfter(input: ReversalInput, stranded: Stranded[]): Totals {
  const { record, progress } = input;
  const withOldFlow = countingAll(record, progress);
  const totals = dropping(withOldFlow, reversalStrategyOf(input).expiredOnServing(input));
  const listedBefore = sizeOf(unrecoveredRanges(record, progress));
  return { ...totals, stranded: Math.max(totals.recovered, totals.stranded - listedBefore + sizeOf(stranded)) };
}

/** Why the old flow's checkpoints no longer describe a topic. */
function changeTo(input: ReversalInput, linked: FlowTopic): Outcome | undefined {
  const { serving, standby } = input;
  const [from, to] = changesDirection(input) ? [standby, serving] : [serving, standby];
  return (
    identityProblem(linked, "Source", from.name, from.facts) ??
    identityProblem(linked, "Target", to.name, to.facts) ??
    truncationOf(input, linked, "Source", from) ??
    truncationOf(input, linked, "Target", to)
  );
}

/** A side that has lost records from below its checkpoints lacks what no flow would bring back. */
function truncationOf(
  input: ReversalInput,
  linked: FlowTopic,
  role: "Source" | "Target",
  { name, facts }: ObservedSide,
): Outcome | undefined {
  const log = { flow: input.record.flow, progress: input.progress, linked, role, facts };
  // A source that still serves may have grown, and been copied, since its ends were read. If it is really short, the
  // new flow finds that as it begins.
  const areEndsFinal = role === "Target" || changesDirection(input);
  return truncationProblem(log, name, [...Object.keys(cutsOf(log)), ...(areEndsFinal ? endingShort(log) : [])]);
}
