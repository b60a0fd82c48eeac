import { isDefined } from "../../../../common/collections.ts";
import { counted, listed } from "../../../../common/text.ts";
import type { Move, StepName } from "../../../../crds/schema/plan.ts";
import type { Assessment } from "../../link/assess.ts";
import { modeOf } from "../../link/modes/modes.ts";
import { type Side, sideNamed } from "../../model/side.ts";
import { rightsToGive } from "../acls/mirror.ts";
import { isAliasCurrent } from "../alias/alias.ts";
import { consumersToScaleUp } from "../fence/enforce.ts";
import { fence, msInStep } from "../fence/fence.ts";
import { preflight } from "../preflight/checks.ts";
import { joinedLinks, type PlanView, servingSide, standbySide } from "../view.ts";
import { unpauses } from "../workloads/autoscalers.ts";
import { producersToRestart, producersToRestore } from "../workloads/producers.ts";
import { unusableAt } from "../workloads/workloads.ts";
import { undrainedTopics, unjoinedTopics, unrecoveredTopics } from "./drain.ts";
import { unconfirmedPositions } from "./positions.ts";
import { isSealed, replicatorGrantsLeft, tellAbsentLinks } from "./seal.ts";

/** How long a forced move tries to fence an old side that still seems to answer. */
const FORCED_FENCE_MS = 1500;

const UNREMARKABLE_STATES = ["running", "metadataOnly", "starting", "sealed"];

/** What a step is still waiting for, or undefined once its postcondition holds. */
type Postcondition = (view: PlanView, move: Move) => string | undefined;

function eachLink(
  view: PlanView,
  waitingFor: string,
  done: (link: Assessment) => boolean | undefined,
  topicsOf: (link: Assessment) => string[] = () => [],
): string | undefined {
  const late = joinedLinks(view).filter((link) => !done(link));
  const named = late.map((link) => {
    const { state = "running" } = link.status;
    const topics = topicsOf(link);
    const notes = [
      ...(UNREMARKABLE_STATES.includes(state) ? [] : [state]),
      ...(topics.length > 0 ? [`${topics.length === 1 ? "topic" : "topics"} ${listed(topics, 3)}`] : []),
    ];
    return link.seen.link.metadata.name + (notes.length > 0 ? ` (${notes.join("; ")})` : "");
  });
  return late.length > 0 ? `${waitingFor} ${listed(named)}` : undefined;
}

const drain: Postcondition = (view, move) =>
  fence(view, move) ??
  view.absent.find(({ name }) => view.record.links.includes(name))?.problem.message ??
  eachLink(
    view,
    `waiting for the new topics and partitions on ${move.from} to join`,
    (link) => unjoinedTopics(link).length === 0,
    unjoinedTopics,
  ) ??
  eachLink(
    view,
    `waiting for ${move.from} to go quiet and for its last records to be copied by`,
    ({ copying }) => copying?.isDrained(move.epoch),
    undrainedTopics,
  );

const positions: Postcondition = (view, move) =>
  drain(view, move) ??
  eachLink(
    view,
    `waiting for the consumers' positions on ${move.to} to be set by`,
    ({ copying }) => copying?.isPositioned(move.epoch, msInStep(view, move)),
    ({ copying }) => copying?.lateTopics?.positions ?? [],
  );

const seal: Postcondition = (view, move) => {
  const doing = `taking away the replicator's rights on ${move.to}`;
  const gone = view.current.has(move.to) && replicatorGrantsLeft(view, move).length === 0;
  return (
    eachLink(view, `${doing} for`, (link) => isSealed(link, move)) ?? (gone ? unconfirmedPositions(view, move) : doing)
  );
};

const absentLinksKnow: Postcondition = (view) =>
  tellAbsentLinks(view).length > 0 ? "journalling the move for the links that are missing" : undefined;

const promote: Postcondition = (view, move) =>
  view.current.has(move.to) && rightsToGive(view, servingSide(view)).length === 0
    ? absentLinksKnow(view, move)
    : `giving the application its rights on ${move.to}`;

function redirectAt(view: PlanView, side: Side): string | undefined {
  const at = `at the site of ${side.name}`;
  if (!isAliasCurrent(view, side)) return `switching the alias ${at}`;
  if (unpauses(view, side).length > 0) return `unpausing the ScaledObjects ${at}`;
  const consumers = side.name === view.record.serving ? consumersToScaleUp(view) : [];
  const left = [...consumers, ...producersToRestart(view, side), ...producersToRestore(view, side)];
  if (left.length === 0) return undefined;
  const doing = consumers.length > 0 ? "scaling the consumers up" : "restarting the producers";
  return (
    unusableAt(
      left.map(({ workload }) => workload),
      side,
    ) ?? `${doing} ${at}`
  );
}

const redirect: Postcondition = (view, move) => {
  const old = standbySide(view);
  return (
    redirectAt(view, servingSide(view)) ??
    (move.kind === "planned" && old.site.value ? redirectAt(view, old) : undefined)
  );
};

/** The steps that a forced move went on without, and Protect. They are owed until their postconditions hold. */
export function owedSteps(view: PlanView, move: Move): string[] {
  const copiesAny = view.links.some(({ seen }) => modeOf(seen.link).copies);
  const unrecovered = eachLink(
    view,
    copiesAny ? `recovering what is stranded on ${move.from} for` : `looking for new topics on ${move.from} for`,
    ({ journal: { record }, copying }) => {
      return record?.sealedBy === undefined && copying?.hasRecovered && !record?.blockedTopics?.length;
    },
    unrecoveredTopics,
  );
  const unprotected = eachLink(
    view,
    copiesAny
      ? `starting to copy from ${move.to} to ${move.from} for`
      : `keeping ${move.from} in step with ${move.to} for`,
    ({ journal: { record }, copying }) => {
      return record?.sealedBy === undefined && copying?.protects;
    },
    ({ copying }) => copying?.lateTopics?.protection ?? [],
  );
  const owed = {
    Fence: fence(view, move),
    Drain: unrecovered,
    Redirect: redirectAt(view, standbySide(view)),
    Protect: unprotected ?? absentLinksKnow(view, move),
  };
  return Object.entries(owed).flatMap(([step, waitingFor]) =>
    isDefined(waitingFor) ? [`${step}: ${waitingFor}`] : [],
  );
}

const protect: Postcondition = (view, move) => {
  const owed = owedSteps(view, move);
  return owed.length > 0 ? `${counted(owed.length, "step")} owed` : undefined;
};

/** Whatever the last move still owes shows here too: as a standby that is not held, or a link that is not ready. */
const check: Postcondition = (view, move) =>
  preflight(view).objection?.message ??
  view.links.map(({ copying }) => copying?.holdsCheck?.(msInStep(view, move))).find(isDefined);

const fenceBriefly: Postcondition = (view, move) =>
  msInStep(view, move) < FORCED_FENCE_MS && sideNamed(view.pair, move.from).facts ? fence(view, move) : undefined;

/** The one step table. A step that a forced move has no entry for is owed. */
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
