import { isDefined, sum } from "../../../../common/collections.ts";
import { FOREVER_MS } from "../../../../common/duration.ts";
import { counted, listed } from "../../../../common/text.ts";
import { timeOf } from "../../../../common/time.ts";
import type { LinkStatus } from "../../../../crds/schema/link-status.ts";
import type { Move, PastMove, StepName } from "../../../../crds/schema/plan.ts";
import type { LinkReport } from "../../link/report.ts";
import { hasReached } from "../record.ts";
import type { PlanView } from "../view.ts";

type Counts = NonNullable<PastMove["records"]>;

/** A move as `status.history` keeps it. A move that is undone has paused writes until now. */
export function pastMove(view: PlanView, { countsBefore, ...move }: Move, outcome: PastMove["outcome"]): PastMove {
  // What a promoted move left on the old side is not all counted until the move is complete.
  const isCountable = outcome === "completed" || !hasReached(move, "Promote");
  const countsNow = isCountable ? recordCounts(view, move.kind) : undefined;
  const records = countsNow && countsBefore && countsBetween(countsBefore, countsNow);
  const isExact = records !== undefined && outcome === "completed" && !records.replacedTopics;
  return {
    ...move,
    dataAtRisk: move.dataAtRisk && isExact ? counted(records.stranded, "stranded record") : move.dataAtRisk,
    writePause: move.writePause ?? writePause(move, view.now.ms),
    records,
    outcome,
    endTime: timeOf(view.now.ms),
  };
}

/** The links' running totals, which a move notes as it begins and ends. Undefined unless every link has been counted. */
export function recordCounts({ links, absent }: PlanView, kind: Move["kind"]): Counts | undefined {
  // Brokers that copy by themselves count nothing, but a planned move drains them, and so leaves nothing to count.
  const leavesNothing = ({ copiesRecords, countsRecords }: LinkReport): boolean =>
    kind === "planned" && copiesRecords && !countsRecords;
  const all = links.filter((link) => !leavesNothing(link)).map(({ status }) => status.records);
  if (absent.length > 0 || !all.every(isDefined)) return undefined;
  return {
    stranded: sum(all.map(({ stranded }) => stranded)),
    recovered: sum(all.map(({ recovered }) => recovered)),
    diverted: sum(all.map(({ diverted = 0 }) => diverted)) || undefined,
    lost: sum(all.map(({ dropped, skipped }) => dropped + skipped)),
    replacedTopics: sum(all.map(({ replacedTopics }) => replacedTopics)) || undefined,
  };
}

/** What a move added to the totals. How many records went with a replaced topic is unknown, so `lost` then is too. */
function countsBetween(before: Counts, after: Counts): Counts {
  // The totals leave out `diverted` and `replacedTopics` while those are zero.
  const added = (count: keyof Counts): number => Math.max(0, (after[count] ?? 0) - (before[count] ?? 0));
  const replacedTopics = added("replacedTopics") || undefined;
  return {
    stranded: added("stranded"),
    recovered: added("recovered"),
    diverted: added("diverted") || undefined,
    lost: replacedTopics ? undefined : added("lost"),
    replacedTopics,
  };
}

/**
 * For how long a move has paused writes. A planned move's pause is counted from Drain, which begins as soon as the fence
 * is seen complete. A forced move has no Drain, and its writes had stopped before it began.
 */
export function writePause({ steps }: Move, untilMs: number): string | undefined {
  const began = (step: StepName): string | undefined => steps.find(({ name }) => name === step)?.time;
  const since = began("Drain") ?? (began("Seal") && steps[0]?.time);
  return since && `${((untilMs - Date.parse(since)) / 1000).toFixed(1)}s`;
}

/** What a forced move that begins now leaves on the old side, and when those records begin to age out there. */
export function exposure({ links, now }: PlanView): Pick<Move, "dataAtRisk" | "strandedExpiryTime"> {
  const headrooms = links.map(({ retentionHeadroomMs }) => retentionHeadroomMs);
  const areAllKnown = headrooms.length > 0 && headrooms.every(isDefined);
  // A broker may accept a retention that ends after the last date which can be written.
  const headroomMs = areAllKnown ? Math.min(...headrooms, FOREVER_MS) : undefined;
  return {
    dataAtRisk: listed(links.map(({ name, status }) => `${name}: ${leftBehind(status)}`)),
    strandedExpiryTime: headroomMs === undefined ? undefined : timeOf(now.ms + headroomMs),
  };
}

/** The lag is a lower bound: it was measured before the move, and the old side may have taken more records since. */
function leftBehind({ lagRecords, lagSeconds, dataAtRisk = "unknown" }: LinkStatus): string {
  if (lagRecords === undefined) return dataAtRisk;
  return `at least ${counted(lagRecords, "record")} (${lagSeconds}s) when last measured`;
}
