import { isDefined } from "../../../common/collections.ts";
import type { Arrival } from "../../api/model/chunk.ts";

/** Records that were first seen within this time of each other share a block, and so share its arrival times. */
const RESOLUTION_MS = 100;

export function areTogether(first: Arrival | undefined, later: Arrival | undefined): boolean {
  return !first || !later || later.byMs - first.byMs < RESOLUTION_MS;
}

/** The arrival times that are true of every record from `first` to `last`. */
export function spanning(first: Arrival | undefined, last: Arrival | undefined): Arrival | undefined {
  return first && last && { afterMs: first.afterMs, byMs: last.byMs };
}

/**
 * Converts local arrival times to the store's clock, rounded outwards to whole milliseconds. `notBeforeMs` replaces an
 * `afterMs` that was not observed.
 */
export function onStoreClock(observed: Arrival, clockOffsetMs: number, notBeforeMs: number | undefined): Arrival {
  return {
    afterMs: observed.afterMs === undefined ? notBeforeMs : Math.floor(observed.afterMs + clockOffsetMs),
    byMs: Math.ceil(observed.byMs + clockOffsetMs),
  };
}

export function latestKnown(times: (number | undefined)[]): number | undefined {
  const known = times.filter(isDefined);
  return known.length > 0 ? known.reduce((latest, time) => Math.max(latest, time)) : undefined;
}
