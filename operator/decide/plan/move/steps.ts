import { isDefined } from "../../../../common/collections.ts";
import { counted, listed } from "../../../../common/text.ts";
import type { LinkState } from "../../../../crds/schema/link-status.ts";
import { type Move, STEP_NAMES, type StepName } from "../../../../crds/schema/plan.ts";
import type { FlowReport, StepProgress } from "../../link/report.ts";
import { type Side, sideNamed } from "../../model/side.ts";
import { grantsToRestore } from "../acls/suspended.ts";
import { isAliasCurrent } from "../alias/alias.ts";
import { awaitedDnsName } from "../alias/dns-answers.ts";
import { fence } from "../fence/fence.ts";
import { unconfirmedPositions } from "../groups/standby.ts";
import { preflight } from "../preflight/checks.ts";
import { joinedLinks, msInStep, type PlanView, servingSide, standbySide } from "../view.ts";
import { unpauses } from "../workloads/autoscalers.ts";
import { consumersToScaleUp } from "../workloads/consumers.ts";
import { producersToRestart, producersToRestore } from "../workloads/producers.ts";
import { unusableAt } from "../workloads/workloads.ts";
import type { PendingStep } from "./pending-steps.ts";
import { replicatorGrantsLeft, tellAbsentLinks } from "./seal.ts";

/**
 * How long a forced move tries to fence an old side that still seems to be up. A fence takes three observations at the
 * least, so a side that does not finish one in a third of the time could not be fenced in the whole of it.
 */
const FORCED_FENCE_MS = { whileAnswering: 1500, whileSilent: 500 };

/** The states of a link that do not explain why a step waits for it, and so are left out of the step's message. */
const UNREMARKABLE_STATES: LinkState[] = ["running", "metadataOnly", "starting", "sealed"];

/** What a step is still waiting for, in words for the plan's status, or undefined once the step is done. */
type Postcondition = (view: PlanView, move: Move) => string | undefined;

/**
 * The steps of a move, each with what must be observed before the move may leave it. No step acts: entering one changes
 * the plan record, and `enforce` and the links act on that. A forced move skips the steps that have no entry for it,
 * and makes up for them in Protect, once the old side has returned.
 */
export const STEPS: Record<StepName, Partial<Record<Move["kind"], Postcondition>>> = {
  Check: { planned: check, forced: () => undefined },
  Fence: { planned: fence, forced: fenceBriefly },
  Drain: { planned: drain },
  Positions: { planned: positions },
  Seal: { planned: seal, forced: seal },
  Promote: { planned: promote, forced: promote },
  Redirect: { planned: redirect, forced: redirect },
  Protect: { planned: protect, forced: protect },
};

/** What is pending from the last move shows here too: as a standby that is not fenced, or a link that is not ready. */
function check(view: PlanView, move: Move): string | undefined {
  const { objection } = preflight(view);
  if (objection) return objection.message;
  return view.links.map(({ flow }) => flow?.blocksCheck(msInStep(view, move))).find(isDefined);
}

function fenceBriefly(view: PlanView, move: Move): string | undefined {
  const { facts, silentMs = 0 } = sideNamed(view.pair, move.from);
  const waitedMs = msInStep(view, move);
  const limitMs = silentMs < waitedMs ? FORCED_FENCE_MS.whileAnswering : FORCED_FENCE_MS.whileSilent;
  return facts && waitedMs < limitMs ? fence(view, move) : undefined;
}

function drain(view: PlanView, move: Move): string | undefined {
  const linking = `waiting for the new topics and partitions on ${move.from} to join`;
  const draining = `waiting for ${move.from} to go quiet and for its last records to be copied by`;
  const absentMember = view.absent.find(({ name }) => view.record.links.includes(name));
  return (
    fence(view, move) ??
    absentMember?.problem.message ??
    awaitLinks(view, linking, (flow) => flow.linking()) ??
    awaitLinks(view, draining, (flow) => flow.drain(move.epoch))
  );
}

function positions(view: PlanView, move: Move): string | undefined {
  const doing = `waiting for the consumers' positions on ${move.to} to be set by`;
  return drain(view, move) ?? awaitLinks(view, doing, (flow) => flow.positions(move.epoch, msInStep(view, move)));
}

function seal(view: PlanView, move: Move): string | undefined {
  const doing = `taking away the replicator's rights on ${move.to}`;
  const unsealed = awaitLinks(view, `${doing} for`, (flow) => flow.seal(move.epoch, move.to));
  if (unsealed) return unsealed;
  if (!view.current.has(move.to) || replicatorGrantsLeft(view, move).length > 0) return doing;
  return unconfirmedPositions(view, move);
}

function promote(view: PlanView, move: Move): string | undefined {
  const isGranted = view.current.has(move.to) && grantsToRestore(view, servingSide(view)).length === 0;
  return isGranted ? awaitAbsentLinks(view) : `giving the application its rights on ${move.to}`;
}

/** Only a planned move waits for the old side's site, and only while that site answers. */
function redirect(view: PlanView, move: Move): string | undefined {
  const old = standbySide(view);
  const awaitsOldSite = move.kind === "planned" && old.site.value !== undefined;
  return redirectAt(view, servingSide(view)) ?? (awaitsOldSite ? redirectAt(view, old) : undefined);
}

function protect(view: PlanView, move: Move): string | undefined {
  const pending = pendingSteps(view, move);
  return pending.length > 0 ? `${counted(pending.length, "step")} pending` : undefined;
}

/** What a move in Protect has still to do, for `status.owed`: the steps that it went on without, and Protect itself. */
export function pendingSteps(view: PlanView, move: Move): PendingStep[] {
  const { from, to } = move;
  const copiesAny = view.links.some(({ copiesRecords }) => copiesRecords);
  // A planned move strands only what a writer that no fence stops has added since the drain.
  const mayHaveStranded = move.kind === "forced" || view.links.some(({ status }) => status.records?.waiting);
  const ofRecords = mayHaveStranded ? "recovering what is stranded" : "checking that nothing is left";
  const recovering = `${copiesAny ? ofRecords : "looking for new topics"} on ${from} for`;
  const protecting = copiesAny
    ? `starting to copy from ${to} to ${from} for`
    : `keeping ${from} in step with ${to} for`;
  const waits: Partial<Record<StepName, string>> = {
    Fence: fence(view, move),
    Drain: awaitLinks(view, recovering, (flow) => flow.recovery()),
    // DNS takes a minute or two to follow. Waiting for it in Redirect would leave the new side uncopied for that long.
    Redirect: awaitedDnsName(view) ?? redirectAt(view, standbySide(view)),
    Protect: awaitLinks(view, protecting, (flow) => flow.protection()) ?? awaitAbsentLinks(view),
  };
  return STEP_NAMES.flatMap((step) => {
    const waitingFor = waits[step];
    return waitingFor === undefined ? [] : [{ step, waitingFor }];
  });
}

/** `doing` followed by the links that have not done their part in a step, or undefined if all have. */
function awaitLinks(view: PlanView, doing: string, progressOf: (flow: FlowReport) => StepProgress): string | undefined {
  const late = joinedLinks(view).flatMap(({ name, status: { state }, flow }) => {
    const { isDone, lateTopics } = progressOf(flow);
    if (isDone) return [];
    const notes: string[] = [];
    if (state && !UNREMARKABLE_STATES.includes(state)) notes.push(state);
    if (lateTopics.length > 0) notes.push(`${lateTopics.length === 1 ? "topic" : "topics"} ${listed(lateTopics, 3)}`);
    return [notes.length > 0 ? `${name} (${notes.join("; ")})` : name];
  });
  return late.length > 0 ? `${doing} ${listed(late)}` : undefined;
}

function awaitAbsentLinks(view: PlanView): string | undefined {
  return tellAbsentLinks(view).length > 0 ? "journalling the move for the links that are missing" : undefined;
}

function redirectAt(view: PlanView, side: Side): string | undefined {
  const at = `at the site of ${side.name}`;
  if (!isAliasCurrent(view, side)) return `switching the alias ${at}`;
  if (unpauses(view, side).length > 0) return `unpausing the ScaledObjects ${at}`;
  const consumers = side.name === view.record.serving ? consumersToScaleUp(view) : [];
  const producers = [...producersToRestart(view, side), ...producersToRestore(view, side)];
  const left = [...consumers, ...producers].map(({ workload }) => workload);
  if (left.length === 0) return undefined;
  const doing = consumers.length > 0 ? "scaling the consumers up" : "restarting the producers";
  return unusableAt(left, side) ?? `${doing} ${at}`;
}
