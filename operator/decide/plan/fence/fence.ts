import { listed, printable } from "../../../../common/text.ts";
import type { Move } from "../../../../crds/schema/plan.ts";
import type { ReadRequest } from "../../model/decision.ts";
import { readersKey, sideNamed } from "../../model/side.ts";
import { areGrantsFenced, fencesByRights, unfencedNodes } from "../acls/fence-grants.ts";
import { grantsToRestore } from "../acls/suspended.ts";
import { hasReached, producersHaveMoved, stepOf } from "../record.ts";
import { planTopics } from "../scope.ts";
import { lacksPauses } from "../strimzi/pauses.ts";
import { msInStep, type PlanView, servingSide } from "../view.ts";
import { fencedWorkloads, pausesFor, unpauses } from "../workloads/autoscalers.ts";
import { consumersToScaleUp, runningConsumers } from "../workloads/consumers.ts";
import { podsAwaited, producersToRestore, writersToStop } from "../workloads/producers.ts";
import { workloadsAt } from "../workloads/workloads.ts";

/** How long a planned move lets the old side's consumers commit and leave. */
const LEAVE_MS = 10_000;

/** The postcondition of Fence: what the fence on the old side is still waiting for, or undefined once it is complete. */
export function fence(view: PlanView, move: Move): string | undefined {
  const old = sideNamed(view.pair, move.from);
  const byRights = fencesByRights(view);
  const writing = view.pair.filter((side) => writersToStop(view, side).length > 0).map(({ name }) => name);
  const haveWritesStopped = view.current.has(old.name) && areGrantsFenced(view, old) && writing.length === 0;
  if (!haveWritesStopped) {
    if (consumersAreLeaving(view)) return `letting the consumers on ${old.name} commit and leave${groupsAwaited(view)}`;
    if (byRights) return `taking the application's rights on ${old.name}`;
    if (writing.length > 0) return `stopping the producers at the site of ${listed(writing)}${podsAwaited(view)}`;
    return `observing ${old.name}`;
  }
  const behind = unfencedNodes(view, old);
  if (behind.length > 0) return `waiting for the fence on ${old.name} to hold on ${listed(behind)}`;
  // KafkaUsers that cannot be read may not be paused. A forced move goes on without them, and owes the fence.
  const mayGoOn = move.kind === "forced" && stepOf(move) === "Fence";
  if (byRights && old.strimzi?.resources.unknown !== undefined && !mayGoOn)
    return `reading the KafkaUsers of ${old.name}`;
  if (lacksPauses(view, old)) return `pausing the KafkaUsers of ${old.name}`;
  if (!byRights && hasReached(move, "Promote") && !producersHaveMoved(view.record))
    return `restarting the producers at the site of ${listed(view.record.restart)}`;
  const scaling = view.pair.find((side) => pausesFor(view, side, fencedWorkloads(view, side)).length > 0);
  if (scaling) return `pausing the ScaledObjects at the site of ${scaling.name}`;
  return runningConsumers(view, old).length > 0 ? `stopping the consumers at the site of ${old.name}` : undefined;
}

/** Asks the old side which groups are reading, for as long as a planned move would wait for them to leave. */
export function readersAwaited(view: PlanView): ReadRequest["readers"] {
  const { move } = view.record;
  if (move?.kind !== "planned" || stepOf(move) !== "Fence" || msInStep(view, move) >= LEAVE_MS) return undefined;
  const consumers = workloadsAt(view.plan.spec.consumers, sideNamed(view.pair, move.from));
  return consumers.length > 0 ? { on: move.from, topics: planTopics(view) } : undefined;
}

/** The groups that are still reading, to follow a step's description. */
function groupsAwaited(view: PlanView): string {
  const awaited = readersAwaited(view);
  const groups = awaited && sideNamed(view.pair, awaited.on).facts?.readers?.get(readersKey(awaited.topics));
  return groups?.length ? ` (${printable(listed(groups.toSorted(), 3))})` : "";
}

/**
 * Whether a planned move is letting the old side's consumers stop before it revokes any grant. A consumer that has lost
 * its grants cannot commit what it has processed. The producers go on writing meanwhile.
 */
export function consumersAreLeaving(view: PlanView): boolean {
  const awaited = readersAwaited(view);
  if (!awaited) return false;
  const old = sideNamed(view.pair, awaited.on);
  const readers = old.facts?.readers;
  if (!readers) return false;
  const haveAllLeft = readers.get(readersKey(awaited.topics))?.length === 0;
  return runningConsumers(view, old).length > 0 || !haveAllLeft;
}

/**
 * Whether a fence is still being lifted, after a Promote or an undo: the application is still to be given grants or
 * pods. The producers at a standby's site that cannot be read do not count, since that site may be lost.
 */
export function isRestoring(view: PlanView): boolean {
  const serving = servingSide(view);
  const producers = view.pair
    .filter((side) => side === serving || side.site.value)
    .flatMap((side) => producersToRestore(view, side));
  const pending = [grantsToRestore(view, serving), consumersToScaleUp(view), producers, unpauses(view, serving)];
  return pending.some((items) => items.length > 0);
}
