import { divertedTopic } from "../../../../brokers/api/model/diverted-topics.ts";
import { isDefined } from "../../../../common/collections.ts";
import type { LinkSpec } from "../../../../crds/schema/link.ts";
import { hasBeenMoved } from "../../../../pod-contract/link-phase.ts";
import type { Flow, FlowTopic, LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Outcome } from "../../model/conditions.ts";
import { stalled } from "../../model/conditions.ts";
import { otherSide, sideNamed } from "../../model/side.ts";
import { copierOf } from "../copiers/choose.ts";
import { withoutTopics } from "../lifecycle/flow.ts";
import { copierRulesOf } from "../model/copier-rules.ts";
import type { PairedLink } from "../model/input.ts";
import { modeOf } from "../modes/modes.ts";
import { unblockTopics } from "../reversal/blocked-topics.ts";
import { withRightsAwaited } from "../rights/awaited.ts";
import { replicatorGrantsOn } from "../rights/replicator.ts";
import { updateDiverted } from "../stranded/diverted.ts";
import { collectLegacy } from "../stranded/legacy-diverted.ts";
import { forgettingExpired, policyFor, unlistedWrites, updateStranded, withFlow } from "../stranded/ranges.ts";
import { keptOfTruncated } from "../stranded/truncated.ts";
import { decideTopics } from "../topic-sync/decide.ts";
import { acceptanceOf, identityProblem, isAccepted } from "../topics/identity.ts";
import { topicRules } from "../topics/input.ts";
import { isRebuilt, rebuiltWhileServing } from "../topics/rebuilt.ts";
import { shortestRetentionMs } from "../topics/retention.ts";
import { isWanted } from "../topics/selection.ts";
import { cutsOf, endingShort, type LinkedLog, truncationProblem } from "../topics/truncation.ts";
import { withOrphanedCopies } from "../topics/unlinked.ts";
import type { BothSides } from "./both-sides.ts";
import { observeBothSides, refill } from "./both-sides.ts";
import { checkRestore } from "./restore-result.ts";
import type { PhaseInput, PhaseResult } from "./work.ts";
import { rest } from "./work.ts";

/** The work of a running or draining link: track what is stranded, keep the topics in step, and finish a restore. */
export function keepCopying(phase: PhaseInput): PhaseResult {
  const sides = observeBothSides(phase);
  if ("problems" in sides) return rest(phase, sides.problems);
  const { input, record } = phase;
  if (isRebuilt(record, otherSide(input.pair, record.serving))) return refill(phase);

  const unblocked = unblockTopics({ ...sides, policy: sides.policy ?? sides.traits.defaultStranded });
  const stranded = trackStranded(phase, sides, unblocked.record);
  const topics = syncTopics(input, sides, stranded.record);
  const problems = [
    modeOf(input.link).canFailOver ? rebuiltWhileServing(record, input.pair) : undefined,
    copierOf(input).objection?.(input, record),
    ...unblocked.problems,
    ...topics.problems,
    ...truncations(sides),
    ...stranded.problems,
    sourceChanged(input.link.spec, record),
  ].filter(isDefined);
  const done = { record: topics.record, actions: [...unblocked.actions, ...topics.actions], problems };
  return problems.length === 0 ? finishRestore(sides, done) : done;
}

/** Lists new stranded records, forgets the recovered ones, and follows a person's orders for the diverted ones. */
function trackStranded(
  { input, isOnBothSides }: PhaseInput,
  sides: BothSides,
  record: LinkRecord,
): { record: LinkRecord; problems: Outcome[] } {
  const { progress, policy, serving, standby } = sides;
  // Without a plan no unreplicated write is listed as stranded, so the pods would otherwise report each one for ever.
  const unexpired = input.goal ? record : forgettingExpired(record, progress, standby.facts);
  const noted = copierOf(input).note?.(input, unexpired) ?? unexpired;
  const withRanges = updateStranded(noted, progress, policy, serving.facts);
  const diverting = { ...sides, journalled: sides.record, isCurrent: isOnBothSides };
  return updateDiverted(diverting, collectLegacy(diverting, withRanges));
}

/** Lets topics join and leave the flow, and keeps each target's partitions and settings in step with its source's. */
function syncTopics(input: PairedLink, sides: BothSides, record: LinkRecord): PhaseResult {
  const { spec, traits, progress, serving, standby, record: before } = sides;
  const rules = topicRules(input, sideNamed(input.pair, serving.name), sideNamed(input.pair, standby.name));
  const [source, target] = [serving.facts, standby.facts];
  const reported = { unreplicated: unlistedWrites(record, progress), checkpoints: progress.partitions };
  const { flow, actions, problems } = decideTopics({ ...record, spec, source, target, traits, ...reported, ...rules });

  const remaining = withoutLeavers(input, record, flow);
  // Only a plan recovers stranded records.
  const policy = input.goal && sides.listsStranded ? policyFor(input.goal.strandedRecords, traits) : undefined;
  const kept = policy && keptOfTruncated({ record, progress, policy, traits, source, target }, remaining);
  const synced = withFlow(record, kept?.flow ?? remaining, progress, topicsLost(sides, flow), kept?.stranded);
  const next = withOrphanedCopies(withRightsAwaited(input, before, synced), before.flow, target);
  return { record: { ...next, retentionMs: shortestRetentionMs(synced, source) }, actions, problems };
}

/** The topics whose records a person has just given up through `spec.acceptReplaced`. `next` is the flow without them. */
function topicsLost(sides: BothSides, next: Flow): string[] {
  const { spec, record, serving, standby } = sides;
  const isGivenUp = (topic: FlowTopic): boolean =>
    isAccepted(spec, topic) && !next.topics.some((it) => acceptanceOf(it) === acceptanceOf(topic));
  // Nothing is lost if only the target was replaced or truncated. If neither side shows a change, the source was.
  const losesRecords = (topic: FlowTopic): boolean => {
    const [source, target] = logsOf(sides, topic);
    if (identityProblem(topic, "Source", serving.name, serving.facts) || Object.keys(cutsOf(source)).length > 0)
      return true;
    const isTargetCut = Object.keys(cutsOf(target)).length > 0 || endingShort(target).length > 0;
    return !isTargetCut && !identityProblem(topic, "Target", standby.name, standby.facts);
  };
  return record.flow.topics.filter((topic) => isGivenUp(topic) && losesRecords(topic)).map(({ name }) => name);
}

function logsOf({ record, progress, serving, standby }: BothSides, linked: FlowTopic): [LinkedLog, LinkedLog] {
  const log = { flow: record.flow, progress, linked };
  return [
    { role: "Source", facts: serving.facts, ...log },
    { role: "Target", facts: standby.facts, ...log },
  ];
}

/** The pods notice most truncations too, but not one after which an idle source ends just where it ended before. */
function truncations(sides: BothSides): Outcome[] {
  const { spec, record } = sides;
  return record.flow.topics
    .filter((linked) => !isAccepted(spec, linked))
    .flatMap((linked) => logsOf(sides, linked))
    .flatMap((log) => {
      const on = log.role === "Source" ? record.flow.from : record.flow.to;
      return truncationProblem(log, on, Object.keys(cutsOf(log))) ?? [];
    });
}

/** A topic leaves the flow only after the replicator's grants on it are gone, or nobody would know to revoke them. */
function withoutLeavers(input: PairedLink, { stranded, diverted }: LinkRecord, flow: Flow): Flow {
  const isRevoked = (name: string): boolean =>
    input.pair.every(
      (side) => copierRulesOf([side]).outlivesLink || replicatorGrantsOn(input, side, [name]).length === 0,
    );
  // A topic of diverted records is also in `diverted`, where it stays until its grants are revoked.
  const isRemembered = (name: string): boolean => diverted?.some(({ topic }) => divertedTopic(topic) === name) === true;
  const leavers = flow.topics
    .map(({ name }) => name)
    .filter((name) => !isWanted({ spec: input.link.spec, stranded, diverted }, name))
    .filter((name) => isRemembered(name) || isRevoked(name));
  return withoutTopics(flow, new Set(leavers));
}

/** After a move the serving side may rightly differ from `spec.source`. Before one, the spec was edited. */
function sourceChanged({ source }: LinkSpec, record: LinkRecord): Outcome | undefined {
  if (hasBeenMoved(record) || source === record.serving) return undefined;
  const message = `A link of this name began copying from ${record.serving}, and spec.source cannot reverse it. Move it with a FailoverPlan, or delete it and use another name.`;
  return stalled("SourceChanged", message);
}

function finishRestore({ progress, serving, standby }: BothSides, done: PhaseResult): PhaseResult {
  const { result, problem } = checkRestore({
    record: done.record,
    progress,
    source: serving.facts,
    target: standby.facts,
  });
  if (problem) return { ...done, problems: [problem] };
  return result ? { ...done, event: { name: "restoreFinished", result } } : done;
}
