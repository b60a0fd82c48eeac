import { unique } from "../../../../common/collections.ts";
import { type Action, describeAction } from "../../model/decision.ts";
import type { Pair } from "../../model/side.ts";
import { objectKey } from "../../model/site-objects.ts";
import { aliasAt } from "../alias/alias.ts";
import { enforce, remember } from "../fence/enforce.ts";
import { hasReached, isStale, itemsOn, type PlanRecord } from "../record.ts";
import { type PlanView, workloadsAt } from "../view.ts";
import { unpauses } from "../workloads/autoscalers.ts";
import { enter, takeUpEpoch } from "./transitions.ts";

const MAX_LISTED = 50;

/** With what would follow once the ScaledObjects are paused, and once the alias's other objects exist. */
function changesOf(view: PlanView): Action[] {
  const pair = view.pair.map((side) =>
    side.site.value ? { ...side, site: { value: { ...side.site.value, autoscalers: undefined } } } : side,
  ) as Pair;
  return [
    ...enforce(view),
    ...enforce({ ...view, pair }),
    ...view.pair.flatMap((side) => aliasAt(view, side).adoption ?? []),
  ];
}

/** What the plan would do if `dryRun` were lifted, from the same rules that would then do it. */
export function preview(seen: PlanView): string[] {
  const at = (record: PlanRecord): PlanView => ({
    ...seen,
    plan: { ...seen.plan, spec: { ...seen.plan.spec, dryRun: false } },
    // Without readers to wait for, so that the whole fence shows.
    pair: seen.pair.map((side) => ({ ...side, facts: side.facts && { ...side.facts, readers: undefined } })) as Pair,
    record,
    current: new Set(seen.pair.map(({ name }) => name)),
  });
  const view = at(remember(at(seen.record)));
  const changes = changesOf(view).map(describeAction);
  const begun =
    !isStale(view.plan, view.record) && view.plan.spec.epoch > view.record.epoch ? takeUpEpoch(view) : undefined;
  const move = begun?.move;
  if (begun && move && !hasReached(move, "Promote")) {
    const fenced = remember(at(enter(view, begun, "Fence")));
    const promoted = enter(view, enter(view, fenced, "Promote"), "Redirect");
    const { consumers, producers } = view.plan.spec;
    const grants = itemsOn(promoted.suspendedGrants, move.to);
    changes.push(
      `begin a ${move.kind} move from ${move.from} to ${move.to}`,
      ...changesOf(at(fenced)).map(describeAction),
      ...(grants.length > 0 ? [describeAction({ do: "grant", on: move.to, grants })] : []),
      ...view.pair
        .flatMap((side) => [...aliasAt(at(promoted), side).actions, ...unpauses(at(promoted), side)])
        .map(describeAction),
      ...view.pair.flatMap((side) => [
        ...workloadsAt(side.name === move.to ? consumers : [], side).map(({ workload }) =>
          describeAction({
            do: "scale",
            on: side.name,
            workload,
            replicas: promoted.scaleUp[objectKey(workload)] ?? 1,
          }),
        ),
        ...workloadsAt(producers, side)
          .filter(({ object }) => object !== null)
          .map(({ workload }) => describeAction({ do: "restart", on: side.name, workload, epoch: move.epoch })),
        ...itemsOn(promoted.stopped, side.name).map((workload) =>
          describeAction({ do: "scale", on: side.name, workload, replicas: workload.replicas }),
        ),
      ]),
      `run the links from ${move.to} to ${move.from}`,
    );
  }
  return unique(changes).slice(0, MAX_LISTED);
}
