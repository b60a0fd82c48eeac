import { divertedTopic } from "../../../brokers/api/diverted-topics.ts";
import { sameJson } from "../../../common/json.ts";
import type { LinkSpec } from "../../../crds/schema/link.ts";
import { keyOf } from "../../../kube/paths.ts";
import { isRestored, isSealed } from "../../../pod-contract/link-phase.ts";
import { type Flow, type FlowTopic, type LinkRecord, linkedTopicNames } from "../../../pod-contract/link-record.ts";
import { newerProgress } from "../../../pod-contract/progress.ts";
import { type Outcome, stalled, waiting } from "../model/conditions.ts";
import type { Action } from "../model/decision.ts";
import { writes } from "../model/grants.ts";
import { hasLookedFor } from "../model/observed-topics.ts";
import { applicationRights } from "../model/rights/application.ts";
import { copiesNatively, otherSide, sideNamed } from "../model/side.ts";
import { copierOf } from "./copiers/choose.ts";
import type { MoveOrders } from "./goal.ts";
import { flowProgress, type LinkJournal, type PairedLink } from "./input.ts";
import { begin } from "./lifecycle/begin.ts";
import { withoutTopics } from "./lifecycle/flow.ts";
import { LOOKING, overlap, progressBehind } from "./lifecycle/obstacles.ts";
import { settingsOf } from "./lifecycle/settings.ts";
import { signersOf } from "./lifecycle/signers.ts";
import { settledUpgrade } from "./lifecycle/upgrade.ts";
import { flowTraits, modeOf } from "./modes/modes.ts";
import { withSuspendedGrants } from "./modes/read-replica.ts";
import { checkedRestore } from "./modes/restore-result.ts";
import { unblockTopics } from "./reversal/blocked-topics.ts";
import { identitiesOf, isRebuilt, rebuiltWhileServing, startAfresh } from "./reversal/rebuilt.ts";
import { reverse } from "./reversal/reverse.ts";
import { withRightsAwaited } from "./rights/awaited.ts";
import { replicatorGrantsOn } from "./rights/replicator.ts";
import { updateDiverted } from "./stranded/diverted.ts";
import { collectLegacy } from "./stranded/legacy-diverted.ts";
import { forgettingExpired, policyFor, updateStranded, withFlow } from "./stranded/ranges.ts";
import { acceptanceOf, decideTopics, identityProblem, isWanted, topicRules } from "./topics/decide.ts";
import { restoreSettings } from "./topics/deferred-settings.ts";
import { shortestRetentionMs } from "./topics/retention.ts";
import { ownTopics, withOrphanedCopies, withUnlinkedTopics } from "./topics/unlinked.ts";

/** A turn makes many changes, which would queue ahead of those that end the write pause. */
const LET_WRITES_RESUME_MS = 5000;

export interface Advance {
  /** What the record should become. Undefined while the link cannot start. */
  next: LinkRecord | undefined;
  /** What `next` would be, if that fitted in a journal entry. */
  tooLarge?: LinkRecord;
  actions: Action[];
  problems: Outcome[];
}

/** The topics that the monitors must read for this link. By name too, as a listing leaves out what it may not show. */
export function watchedTopics({ link }: PairedLink, record: LinkRecord | undefined): string[] {
  return [...link.spec.topics, ...(record ? linkedTopicNames(record) : [])];
}

/** The link's next journal record. A plan's goal comes first: nothing that is wrong with a link may hold up a seal. */
export function advance(input: PairedLink, journal: LinkJournal): Advance {
  const goal = input.goal?.orders && { ...input.goal, ...input.goal.orders };
  if (!journal.record) return begin(input, journal.former);
  const pursued = applyPlanGoal(
    { ...journal.record, settings: settingsOf(input, journal.record) },
    input.link.metadata.name,
    goal,
  );
  const quietMs = pursued.drainFor === undefined ? undefined : (goal ?? pursued).quietMs;
  const { record, actions: restoring } = restoreSettings(
    withSuspendedGrants(
      input,
      withUnlinkedTopics(input, {
        ...pursued,
        quietMs,
        upgraded: settledUpgrade(input, pursued),
        signers: signersOf(input, pursued),
        identities: identitiesOf(input.pair, pursued),
      }),
    ),
    sideNamed(input.pair, pursued.flow.to),
  );
  const hold = (...problems: Outcome[]): Advance => ({ next: record, actions: restoring, problems });
  if (isRestored(record)) return hold();
  if (input.conflictingLink) return hold(overlap(input.conflictingLink));
  const unreadable = newerProgress(sideNamed(input.pair, record.flow.to).facts?.progress, keyOf(input.link));
  if (unreadable) return hold(stalled("NewerFormat", unreadable.message));

  const [serving, standby] = [sideNamed(input.pair, record.serving), otherSide(input.pair, record.serving)];
  const [source, target, traits] = [serving.facts, standby.facts, flowTraits(input.link, serving, standby)];
  if (!source || !target || !traits) return hold();
  const behind = progressBehind(input.pair);
  if (behind) return hold(behind);
  if (![source, target].every((facts) => hasLookedFor(facts, watchedTopics(input, record)))) return hold(LOOKING);
  const { spec } = input.link;
  const progress = flowProgress(input, record);
  const policy = goalIsCurrent(record, goal) ? policyFor(goal.strandedRecords, traits) : undefined;
  const copier = copierOf(input);
  const sides = {
    serving: { name: serving.name, facts: source },
    standby: { name: standby.name, facts: target },
    listsStranded: copier.keepsCheckpoints,
  };

  const afresh = (): Advance => ({ next: startAfresh(input, record), actions: [], problems: [REFILLING] });

  if (isSealed(record)) {
    const open = applicationRights(
      { ...standby, facts: target },
      [spec],
      ownTopics(record, standby.name),
    ).fenceable.filter((grant) => modeOf(input.link).copies || writes(grant));
    const fenced = goal?.observedSince.has(standby.name) && (goal.producersMoved ?? open.length === 0);
    const settled = journal.current.size === 2 && sameJson(journal.record, record) && restoring.length === 0;
    const resuming = input.now.ms - (goal?.resumingSinceMs ?? 0) < LET_WRITES_RESUME_MS;
    if (!policy || goal?.step !== "run" || !fenced || !settled || resuming || goal.reversalBlocked) return hold();
    if (isRebuilt(record, standby)) return afresh();
    const turned = reverse({ spec, record, progress, policy, traits, ...sides });
    return { ...turned, next: turned.record ?? record };
  }

  if (isRebuilt(record, standby)) return afresh();

  const released = unblockTopics({
    spec,
    record,
    progress,
    policy: policy ?? traits.defaultStranded,
    traits,
    ...sides,
  });
  const remembered = input.goal ? released.record : forgettingExpired(released.record, progress, target);
  const listed = updateStranded(copier.note?.(input, remembered) ?? remembered, progress, policy, source);
  const diverting = { spec, journalled: record, isCurrent: journal.current.size === 2, progress, traits, ...sides };
  const { record: updated, problems: orders } = updateDiverted(diverting, collectLegacy(diverting, listed));
  const { flow, ...decided } = decideTopics({
    ...updated,
    spec,
    source,
    target,
    traits,
    ...topicRules(input, serving, standby),
  });
  const actions = [...released.actions, ...decided.actions];
  const emptied = modeOf(input.link).canFailOver ? rebuiltWhileServing(record, input.pair) : undefined;
  const problems = [emptied ?? [], copier.objection?.(input, record) ?? [], released.problems, decided.problems].flat();
  problems.push(...orders);
  // Nothing is lost with a target alone. A source that was cut back keeps its identity.
  const lost = record.flow.topics.filter(
    (topic) =>
      isGivenUp(spec, topic, flow) &&
      (identityProblem(topic, "Source", serving.name, source) ||
        !identityProblem(topic, "Target", standby.name, target)),
  );
  const next = withFlow(
    updated,
    withoutLeavers(input, updated, flow),
    progress,
    lost.map(({ name }) => name),
  );
  if (record.epoch === 0 && spec.source !== record.serving) {
    const message = `A link of this name began copying from ${record.serving}, and spec.source cannot turn it. Move it with a FailoverPlan, or delete it and use another name.`;
    problems.push(stalled("SourceChanged", message));
  }
  const retentionMs = shortestRetentionMs(next, source);
  const { restore, problem } = checkedRestore({ record: next, progress, source, target }, problems);
  if (problem) problems.push(problem);
  return {
    next: { ...withOrphanedCopies(withRightsAwaited(input, record, next), record.flow, target), retentionMs, restore },
    actions,
    problems,
  };
}

const REFILLING = waiting("Starting", "Starting afresh on the rebuilt cluster.");

function isGivenUp({ acceptReplaced }: LinkSpec, linked: FlowTopic, flow: Flow): boolean {
  const acceptance = acceptanceOf(linked);
  return (
    Boolean(acceptReplaced?.includes(acceptance)) && !flow.topics.some((topic) => acceptanceOf(topic) === acceptance)
  );
}

/** A plan that is behind the link has missed a move, and its goal would undo it. */
function goalIsCurrent(record: LinkRecord, goal: MoveOrders | undefined): goal is MoveOrders {
  return goal !== undefined && goal.epoch >= record.epoch;
}

export function applyPlanGoal(record: LinkRecord, name: string, goal: MoveOrders | undefined): LinkRecord {
  if (!goalIsCurrent(record, goal)) return record;
  const { sealedBy } = record;
  const member = goal.links.includes(name);
  if (!member && record.serving !== goal.serving) return record;
  // The second case is a link that was absent while its plan moved.
  const promoted = goal.promoted >= (sealedBy ?? Number.POSITIVE_INFINITY) || record.serving !== goal.serving;
  // This record will outrank the other side's, and must not lose a turn that that one owes, even if the move is called off.
  const reversalPending = record.reversalPending || promoted || goal.stays || undefined;
  const sealed = goal.step === "seal" || reversalPending;
  return {
    ...record,
    epoch: Math.max(record.epoch, goal.step === "seal" ? goal.epoch : 0, promoted ? goal.promoted : 0),
    serving: goal.serving,
    sealedBy: sealed ? (sealedBy ?? (promoted ? goal.promoted : goal.epoch)) : undefined,
    reversalPending,
    drainFor: goal.step === "drain" ? goal.epoch : undefined,
  };
}

/** A topic leaves only after the replicator's rights on it have, or nobody would know to take them. */
function withoutLeavers(input: PairedLink, { stranded, diverted }: LinkRecord, flow: Flow): Flow {
  const leavers = flow.topics
    .map(({ name }) => name)
    .filter((name) => !isWanted({ spec: input.link.spec, stranded, diverted }, name))
    .filter(
      (name) =>
        // A topic of diverted records has an entry of its own, which lasts until those rights are taken.
        diverted?.some(({ topic }) => divertedTopic(topic) === name) ||
        input.pair.every((side) => copiesNatively(side) || replicatorGrantsOn(input, side, [name]).length === 0),
    );
  return withoutTopics(flow, new Set(leavers));
}
