import { formatDuration, parseDuration } from "../../../../common/duration.ts";
import type { LinkSpec } from "../../../../crds/schema/link.ts";
import type { Drill, LinkStatus } from "../../../../crds/schema/link-status.ts";
import type { DrillRecord, LinkRecord } from "../../../../pod-contract/link-record.ts";
import { timeToCatchUp } from "../status/lag.ts";

const MAX_DRILLS = 10;
/** No further behind than polling and whole-second timestamps explain. */
const CAUGHT_UP_SECONDS = 3;

export interface DrillInput {
  paused: LinkSpec["paused"];
  status: LinkStatus;
  /** Whether the link's plan has begun a move. */
  moving: boolean;
  nowMs: number;
}

const iso = (ms: number): string => new Date(ms).toISOString();
const lostIn = ({ records }: LinkStatus): number | undefined => records && records.dropped + records.skipped;

function headroomMs({ retentionHeadroom }: LinkStatus): number {
  return retentionHeadroom === undefined ? 0 : parseDuration(retentionHeadroom);
}

/** The pods' order. A drill's end is in it, so that they resume in time even if the operator is gone. */
export function pauseOrder(paused: LinkSpec["paused"], drills: DrillRecord[] = []): LinkRecord["settings"]["paused"] {
  if (!paused?.drill) return paused && { until: paused.until };
  const drill = drills.find(({ until }) => until === paused.until);
  return drill && !drill.resumeTime ? { until: drill.resumeBy } : undefined;
}

/** The drills after the next step of the newest: begin, resume, or end. */
export function advanceDrills(drills: DrillRecord[] = [], input: DrillInput): DrillRecord[] | undefined {
  const [newest, ...older] = drills;
  const open = newest && !newest.endTime ? newest : undefined;
  if (open && !open.resumeTime) return [resume(open, input), ...older];
  const begun = begin(drills, input);
  if (begun)
    return [begun, ...(open ? [{ ...open, endTime: iso(input.nowMs) }, ...older] : drills)].slice(0, MAX_DRILLS);
  return open ? [end(open, input), ...older] : newest && drills;
}

/** A pause may use half of the headroom, which leaves the other half for whatever goes wrong next. */
function begin(drills: DrillRecord[], { paused, status, nowMs }: DrillInput): DrillRecord | undefined {
  const { drill, reason = "", until } = paused ?? {};
  if (!drill || !until || Date.parse(until) <= nowMs || drills.some((it) => it.until === until)) return undefined;
  const resumeBy = iso(Math.min(Date.parse(until), nowMs + headroomMs(status) / 2));
  return { reason, until, startTime: iso(nowMs), resumeBy, capacity: status.capacity, lostBefore: lostIn(status) };
}

function whyResume(drill: DrillRecord, { paused, status, moving, nowMs }: DrillInput): Drill["resumedBecause"] {
  if (nowMs >= Date.parse(drill.resumeBy))
    return Date.parse(drill.resumeBy) < Date.parse(drill.until) ? "headroom" : "due";
  if (!paused?.drill || paused.until !== drill.until) return "edit";
  if (moving) return "move";
  return headroomMs(status) <= nowMs - Date.parse(drill.startTime) ? "headroom" : undefined;
}

function resume(drill: DrillRecord, input: DrillInput): DrillRecord {
  const resumedBecause = whyResume(drill, input);
  if (!resumedBecause) return drill;
  const resumedMs = Math.min(input.nowMs, Date.parse(drill.resumeBy));
  const { lagRecords, produceRate, retentionHeadroom: leastHeadroom } = input.status;
  const capacity = drill.capacity ?? input.status.capacity;
  const predictedCatchUp = predict(resumedMs - Date.parse(drill.startTime), produceRate, capacity);
  const measured = { leastHeadroom, lagRecords, produceRate, capacity, predictedCatchUp };
  return { ...drill, resumeTime: iso(resumedMs), resumedBecause, ...measured };
}

function predict(pausedMs: number, produceRate: number | undefined, capacity: number | undefined): string | undefined {
  if (produceRate === 0) return "0s";
  return produceRate === undefined ? undefined : timeToCatchUp((pausedMs * produceRate) / 1000, capacity, produceRate);
}

function end(drill: DrillRecord, { status, nowMs }: DrillInput): DrillRecord {
  const { lagRecords, lagSeconds = Number.POSITIVE_INFINITY, state } = status;
  const gaining = lagRecords !== undefined && lagRecords < (drill.lagRecords ?? Number.POSITIVE_INFINITY);
  const caughtUp = lagRecords === 0 || (gaining && lagSeconds <= CAUGHT_UP_SECONDS);
  if (!caughtUp && state !== "sealed") return drill;
  const [before, after] = [drill.lostBefore, lostIn(status)];
  return {
    ...drill,
    endTime: iso(nowMs),
    catchUp: caughtUp ? wholeSeconds(nowMs - Date.parse(drill.resumeTime ?? "")) : undefined,
    lost: before === undefined || after === undefined ? undefined : after - before,
  };
}

function wholeSeconds(ms: number): string {
  return formatDuration(Math.ceil(ms / 1000) * 1000);
}

export function shownDrill({ resumeBy: _, lostBefore: __, ...drill }: DrillRecord): Drill {
  return drill;
}
