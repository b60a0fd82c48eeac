import type { Probe } from "./probe.ts";

/** How long the decisions on one observation are waited for. The next observation would discard their actions. */
const DECIDE_WITHIN_MS = 2000;
/** The least pause before an observation that a watch asks for, so that a burst of events shares one. */
const GATHER_MS = 20;
/** The least pause after an observation that failed. */
const RETRY_MS = 250;
/** While a move waits, the pause between observations grows to the wait divided by this, so a stuck move costs little. */
const LOOKS_PER_WAIT = 40;
/** What each moving resource adds to that pause, since an observation reads all their topics. */
const PER_MOVING_MS = 5;

/** What some of a monitor's resources are waiting for. */
export interface Backlog {
  /** One has yet to be decided on the last observation. */
  awaitsDecision: boolean;
  /** One has asked for facts that the last observation lacks. */
  awaitsObservation: boolean;
  hasActions: boolean;
}

/** How a monitor stands between two observations. */
export interface Standing {
  intervalMs: Probe<unknown, unknown>["intervalMs"];
  /** Whether the last observation succeeded. */
  hasFacts: boolean;
  /** Whether a watch has reported a change since the last observation began. */
  hasNews: boolean;
  all: Backlog;
  /** The backlog of the resources in a move, and how long they have had no action here. Absent while none is moving. */
  moving?: (Backlog & { count: number; stoodMs: number }) | undefined;
}

/** How long after the last observation a monitor goes on. A move waits only for its own decisions. */
export function pauseMs({ intervalMs: { resting, urgent }, hasFacts, hasNews, all, moving }: Standing): number {
  const movingMs = moving && Math.max(urgent, moving.stoodMs / LOOKS_PER_WAIT, moving.count * PER_MOVING_MS);
  const intervalMs = Math.min(resting, movingMs ?? resting);
  if (!hasFacts) return all.awaitsObservation ? RETRY_MS : Math.max(RETRY_MS, intervalMs);
  for (const backlog of moving ? [moving, all] : [all]) {
    if (backlog.awaitsDecision) return DECIDE_WITHIN_MS;
    if (backlog.awaitsObservation || backlog.hasActions) return 0;
  }
  return hasNews ? GATHER_MS : intervalMs;
}
