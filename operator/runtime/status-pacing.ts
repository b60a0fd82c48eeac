import { sameJson } from "../../common/json.ts";
import type { CommonStatus } from "../../crds/schema/common.ts";
import type { LinkStatus } from "../../crds/schema/link-status.ts";

export const STATUS_EVERY_MS = 10_000;

/** The part of a status whose change is a change of state. The rest is figures. */
function stateOf(
  { observedGeneration, conditions = [], ...rest }: CommonStatus & LinkStatus,
  stateFields: string[],
): unknown {
  const fields = Object.entries(rest).filter(([name]) => stateFields.includes(name));
  return [
    observedGeneration,
    conditions.map(({ type, status, reason }) => [type, status, reason]),
    Object.fromEntries(fields),
    recoveryStateOf(rest),
  ];
}

/**
 * The figures of a link that are also a state. A plan becomes ready as soon as no stranded record is waiting, so the
 * link must say the same at once, and must name the diverted records by an id that a person can act on.
 */
function recoveryStateOf({ records, diverted = [] }: Pick<LinkStatus, "records" | "diverted">): unknown {
  return [Boolean(records?.waiting), diverted.map(({ topic, state, id }) => [topic, state, id])];
}

/** How long until `status` should be written: never if unchanged, at once if a state changed, else every 10 s. */
export function writeDelayMs(
  written: CommonStatus,
  sinceMs: number,
  status: CommonStatus,
  stateFields: string[],
): number | undefined {
  if (sameJson(written, status)) return undefined;
  const urgent = !sameJson(stateOf(written, stateFields), stateOf(status, stateFields));
  return urgent ? 0 : Math.max(0, STATUS_EVERY_MS - sinceMs);
}
