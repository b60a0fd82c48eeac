import { hasReached, type PlanRecord } from "../../operator/decide/plan/record.ts";
import { type Listener, MISHAPS } from "./events.ts";
import { FAULTS } from "./faults.ts";
import { PLAN_KEY, planRecordIn } from "./model/cluster.ts";
import { BROKER_KINDS, type World } from "./model/world.ts";

const STATES = [
  "planned move completed",
  "forced move completed",
  "planned move timed out",
  "planned move cancelled",
  "planned move turned into a forced one",
  "edit during a move",
  "second disaster while steps are pending",
  "both sides took writes",
  "stranded records delivered",
  "stranded records diverted",
  "expiry counted",
  "zombie copied",
  "zombie refused",
  "stale manifest stalled",
  "journals disagreed",
  "second install made changes",
  "second install promoted a side",
  "rebuilt cluster filled afresh",
] as const;
type State = (typeof STATES)[number];

/** All that a run should have seen, or it proves less than it seems to. */
export const NOTABLE = [...BROKER_KINDS, ...MISHAPS, ...FAULTS.map(({ name }) => name), ...STATES];

const ENDINGS: Partial<Record<string, State>> = {
  "planned completed": "planned move completed",
  "forced completed": "forced move completed",
  "planned timedOut": "planned move timed out",
  "planned cancelled": "planned move cancelled",
};

function statesOf(
  { move, history: [last] }: PlanRecord,
  before: PlanRecord | undefined,
): (State | false | undefined)[] {
  const earlier = before?.move;
  const forced = move?.kind === "forced";
  return [
    ENDINGS[`${last?.kind} ${last?.outcome}`],
    forced && earlier?.kind === "planned" && earlier.epoch === move.epoch && "planned move turned into a forced one",
    forced &&
      earlier?.kind === "forced" &&
      earlier.to === move.from &&
      hasReached(earlier, "Promote") &&
      "second disaster while steps are pending",
  ];
}

/** Notes in `seen` each fault and notable state of one seed. */
export function observer(world: World, seen: Set<string>): Listener {
  const note = (...states: (State | false | undefined)[]): void => {
    for (const state of states) if (state) seen.add(state);
  };
  seen.add(world.kind);
  return (event) => {
    switch (event.is) {
      case "fault":
        return void seen.add(event.name);
      case "asked": {
        const { move } = event.install.decided?.plan.status ?? {};
        return note(hasReached(move, "Fence") && !hasReached(move, "Protect") && "edit during a move");
      }
      case "journalled": {
        const record = event.entry.key === PLAN_KEY ? planRecordIn(event.entry) : undefined;
        return record && note(...statesOf(record, planRecordIn(event.before)));
      }
      case "acted":
        if (event.install === world.installs[0] || event.action.do !== "grant") return;
        return note(
          "second install made changes",
          hasReached(event.on.planRecord?.move, "Promote") &&
            event.action.grants.some(({ user }) => user === "shop") &&
            "second install promoted a side",
        );
      case "produced":
        return note(world.clusters.every(({ open }) => open) && "both sides took writes");
      case "recovered":
        return note(
          event.partition.id.includes(".stranded") ? "stranded records diverted" : "stranded records delivered",
        );
      case "copied":
      case "refused":
        return note(event.by.zombie && `zombie ${event.is}`);
      case "decided": {
        const reason = event.install.decided?.plan.outcome.reason;
        return note(
          reason === "StaleManifest" && "stale manifest stalled",
          reason === "JournalsDisagree" && "journals disagreed",
        );
      }
      case "settled": {
        const { records, rebuilds } = event.install.decided?.link.status ?? {};
        return note(Boolean(records?.dropped) && "expiry counted", rebuilds && "rebuilt cluster filled afresh");
      }
    }
  };
}
