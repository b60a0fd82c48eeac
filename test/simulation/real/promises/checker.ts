import type { Event, Listener } from "../events.ts";
import type { World } from "../world/world.ts";

export interface Verdicts {
  /** Ends the history. */
  broken(why: string): void;
  /** Counts a breach that the manual names as a limit. */
  excused(limit: Limit): void;
}

/** Follows one history, and says so as soon as its promise no longer holds. */
export type Checker = (world: World, verdicts: Verdicts) => Listener;

/** Whether the event may set an operator's work back, so that a deadline for that work begins again. */
export function disturbsOperators({ installs }: World, event: Event): boolean {
  if (event.is === "mishap") return installs.some(({ machine }) => machine === event.at);
  return event.is === "fault" || event.is === "asked";
}

/** The limits in docs/guarantees.md and docs/kafka.md that a checker allows for. */
export const LIMITS = [
  "a loss that only a rebuilt cluster knew of is not named",
  "a grant that was on its way opens a fenced side",
  "a replicator copies to a side that another install has opened",
] as const;
export type Limit = (typeof LIMITS)[number];
