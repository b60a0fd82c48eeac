import { isDefined } from "../../../common/collections.ts";
import type { Arrival } from "../../api/model/chunk.ts";

/** Records that were first seen this close together share a block, and so one time of arrival. */
const RESOLUTION_MS = 100;

export function areTogether(first: Arrival | undefined, later: Arrival | undefined): boolean {
  return !first || !later || later.byMs - first.byMs < RESOLUTION_MS;
}

/** What holds for all the records from `first` to `last`. */
export function spanning(first: Arrival | undefined, last: Arrival | undefined): Arrival | undefined {
  return first && last && { afterMs: first.afterMs, byMs: last.byMs };
}

/** In whole milliseconds, rounded outwards. `notBeforeMs` stands in for a beginning that was not seen. */
export function onStoreClock(seen: Arrival, clockOffsetMs: number, notBeforeMs: number | undefined): Arrival {
  return {
    afterMs: seen.afterMs === undefined ? notBeforeMs : Math.floor(seen.afterMs + clockOffsetMs),
    byMs: Math.ceil(seen.byMs + clockOffsetMs),
  };
}

export function latestKnown(times: (number | undefined)[]): number | undefined {
  const known = times.filter(isDefined);
  return known.length > 0 ? known.reduce((latest, time) => Math.max(latest, time)) : undefined;
}
