import { listed } from "../../../../common/text.ts";
import type { Move } from "../../../../crds/schema/plan.ts";
import type { ReadRequest } from "../../model/decision.ts";
import { readersKey, sideNamed } from "../../model/side.ts";
import { hasReached, producersHaveMoved, stepOf } from "../record.ts";
import { isFenced, type PlanView, planTopics, runningConsumers, workloadsAt } from "../view.ts";
import { heldWorkloads, pausesFor } from "../workloads/autoscalers.ts";
import { podsAwaited, producersToStop } from "../workloads/producers.ts";

/** How long a planned move lets the old side's consumers commit and leave. */
const LEAVE_MS = 10_000;

export function msInStep({ now }: PlanView, move: Move): number {
  return now.ms - Date.parse(move.steps.at(-1)?.time ?? "");
}

/** Set while a planned move would wait for the old side's readers. */
export function readersAwaited(view: PlanView): ReadRequest["readers"] {
  const { move } = view.record;
  if (move?.kind !== "planned" || stepOf(move) !== "Fence" || msInStep(view, move) >= LEAVE_MS) return undefined;
  const consumers = workloadsAt(view.plan.spec.consumers, sideNamed(view.pair, move.from));
  return consumers.length > 0 ? { on: move.from, topics: planTopics(view) } : undefined;
}

/** A consumer that loses its rights cannot commit what it has done. Writes go on while this holds. */
export function consumersAreLeaving(view: PlanView): boolean {
  const awaited = readersAwaited(view);
  if (!awaited) return false;
  const old = sideNamed(view.pair, awaited.on);
  const readers = old.facts?.readers;
  if (!readers) return false;
  return runningConsumers(view, old).length > 0 || readers.get(readersKey(awaited.topics))?.length !== 0;
}

/** What the fence is still waiting for, or undefined once it holds. */
export function fence(view: PlanView, move: Move): string | undefined {
  const old = sideNamed(view.pair, move.from);
  const byRights = view.plan.spec.fence === "rights";
  const writing = view.pair.filter((side) => producersToStop(view, side).length > 0).map(({ name }) => name);
  if (!view.current.has(old.name) || !isFenced(view, old) || writing.length > 0) {
    if (consumersAreLeaving(view)) return `letting the consumers on ${old.name} commit and leave`;
    if (byRights) return `taking the application's rights on ${old.name}`;
    return writing.length > 0
      ? `stopping the producers at the site of ${listed(writing)}${podsAwaited(view)}`
      : `observing ${old.name}`;
  }
  if (!byRights && hasReached(move, "Promote") && !producersHaveMoved(view.record))
    return `restarting the producers at the site of ${listed(view.record.restart)}`;
  const scaling = view.pair.find((side) => pausesFor(view, side, heldWorkloads(view, side)).length > 0);
  if (scaling) return `pausing the ScaledObjects at the site of ${scaling.name}`;
  return runningConsumers(view, old).length > 0 ? `stopping the consumers at the site of ${old.name}` : undefined;
}
