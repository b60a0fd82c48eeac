import { unlessEmpty } from "../../../../common/collections.ts";
import { formatDuration } from "../../../../common/duration.ts";
import { required } from "../../../../common/required.ts";
import type { LinkSpec } from "../../../../crds/schema/link.ts";
import type { Drill, LinkState } from "../../../../crds/schema/link-status.ts";
import type { DrillRecord, LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { LinkFigures } from "../model/copier.ts";
import { formatCatchUp, formatKnown } from "./figures.ts";
import { timeToCatchUpMs } from "./lag.ts";

const MAX_DRILLS = 10;
/** Polling and whole-second timestamps explain a lag this long, so a link within it has caught up. */
const CAUGHT_UP_SECONDS = 3;

export interface DrillInput {
  paused: LinkSpec["paused"];
  figures: LinkFigures;
  state: LinkState;
  /** Whether the link's plan has begun a move. */
  moving: boolean;
  nowMs: number;
}

const iso = (ms: number): string => new Date(ms).toISOString();
const lostIn = ({ records }: LinkFigures): number | undefined => records && records.dropped + records.skipped;

/** A drill must not risk records, so a headroom that is unknown allows no pause. */
function safeHeadroomMs({ retentionHeadroomMs }: LinkFigures): number {
  return retentionHeadroomMs ?? 0;
}

/**
 * The pause that the pods are ordered to keep. The order includes a drill's end, so that the pods resume in time even
 * if the operator is gone.
 */
export function pauseOrder(paused: LinkSpec["paused"], drills: DrillRecord[] = []): LinkRecord["settings"]["paused"] {
  if (!paused?.drill) return paused && { until: paused.until };
  const drill = drills.find(({ until }) => until === paused.until);
  return drill && !drill.resumeTime ? { until: drill.resumeBy } : undefined;
}

/**
 * A drill pauses the link on purpose and measures how it catches up. This gives the link's drills, newest first, after
 * the next step of the newest: it begins, then resumes the copying, then ends once the link has caught up.
 */
export function advanceDrills(drills: DrillRecord[] = [], input: DrillInput): DrillRecord[] | undefined {
  const [newest, ...older] = drills;
  const open = newest && !newest.endTime ? newest : undefined;
  if (open && !open.resumeTime) return [resume(open, input), ...older];
  const begun = begin(drills, input);
  if (begun) {
    const earlier = open ? [{ ...open, endTime: iso(input.nowMs) }, ...older] : drills;
    return [begun, ...earlier].slice(0, MAX_DRILLS);
  }
  if (open) return [end(open, input), ...older];
  return unlessEmpty(drills);
}

/** A pause may use half of the headroom, which leaves the other half for whatever goes wrong next. */
function begin(drills: DrillRecord[], { paused, figures, nowMs }: DrillInput): DrillRecord | undefined {
  const { drill, reason = "", until } = paused ?? {};
  if (!drill || !until || Date.parse(until) <= nowMs || drills.some((it) => it.until === until)) return undefined;
  const resumeBy = iso(Math.min(Date.parse(until), nowMs + safeHeadroomMs(figures) / 2));
  return { reason, until, startTime: iso(nowMs), resumeBy, capacity: figures.capacity, lostBefore: lostIn(figures) };
}

function whyResume(drill: DrillRecord, { paused, figures, moving, nowMs }: DrillInput): Drill["resumedBecause"] {
  if (nowMs >= Date.parse(drill.resumeBy))
    return Date.parse(drill.resumeBy) < Date.parse(drill.until) ? "headroom" : "due";
  if (!paused?.drill || paused.until !== drill.until) return "edit";
  if (moving) return "move";
  return safeHeadroomMs(figures) <= nowMs - Date.parse(drill.startTime) ? "headroom" : undefined;
}

function resume(drill: DrillRecord, input: DrillInput): DrillRecord {
  const resumedBecause = whyResume(drill, input);
  if (!resumedBecause) return drill;
  const resumedMs = Math.min(input.nowMs, Date.parse(drill.resumeBy));
  const { lagRecords, produceRate, retentionHeadroomMs } = input.figures;
  const leastHeadroom = formatKnown(retentionHeadroomMs);
  const capacity = drill.capacity ?? input.figures.capacity;
  const predictedCatchUp = formatCatchUp(predictMs(resumedMs - Date.parse(drill.startTime), produceRate, capacity));
  const measured = { leastHeadroom, lagRecords, produceRate, capacity, predictedCatchUp };
  return { ...drill, resumeTime: iso(resumedMs), resumedBecause, ...measured };
}

function predictMs(
  pausedMs: number,
  produceRate: number | undefined,
  capacity: number | undefined,
): number | undefined {
  if (produceRate === 0) return 0;
  return produceRate === undefined
    ? undefined
    : timeToCatchUpMs((pausedMs * produceRate) / 1000, capacity, produceRate);
}

function end(drill: DrillRecord, { figures, state, nowMs }: DrillInput): DrillRecord {
  const { lagRecords, lagSeconds = Number.POSITIVE_INFINITY } = figures;
  const gaining = lagRecords !== undefined && lagRecords < (drill.lagRecords ?? Number.POSITIVE_INFINITY);
  const caughtUp = lagRecords === 0 || (gaining && lagSeconds <= CAUGHT_UP_SECONDS);
  if (!caughtUp && state !== "sealed") return drill;
  return {
    ...drill,
    endTime: iso(nowMs),
    catchUp: caughtUp
      ? wholeSeconds(nowMs - Date.parse(required(drill.resumeTime, "the time when a drill resumed")))
      : undefined,
    lost: lostDuring(drill, figures),
  };
}

/**
 * The link's count of lost records falls if the target loses its progress journal. The drill's share is then unknown.
 * A negative count could not be journalled, and would block every later change to the link record, a seal included.
 */
function lostDuring({ lostBefore }: DrillRecord, figures: LinkFigures): number | undefined {
  const lostNow = lostIn(figures);
  if (lostBefore === undefined || lostNow === undefined || lostNow < lostBefore) return undefined;
  return lostNow - lostBefore;
}

function wholeSeconds(ms: number): string {
  return formatDuration(Math.ceil(ms / 1000) * 1000);
}

export function shownDrill({ resumeBy: _, lostBefore: __, ...drill }: DrillRecord): Drill {
  return drill;
}
