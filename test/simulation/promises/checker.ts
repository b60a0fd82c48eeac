import type { Event, Listener } from "../events.ts";
import type { World } from "../world/world.ts";

/** Follows one history, and calls `broken`, which ends it, as soon as its promise no longer holds. */
export type Checker = (world: World, broken: (why: string) => void) => Listener;

/** Whether the event may set an operator's work back, so that a deadline for that work begins again. */
export function disturbsOperators({ installs }: World, event: Event): boolean {
  if (event.is === "mishap") return installs.some(({ machine }) => machine === event.at);
  return event.is === "fault" || event.is === "asked";
}
