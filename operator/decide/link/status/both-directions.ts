import { mapValues, unlessEmpty } from "../../../../common/collections.ts";
import type { Link } from "../../../../crds/schema/link.ts";
import type { Drill, LinkStatus } from "../../../../crds/schema/link-status.ts";
import type { Flow } from "../../../../pod-contract/link-record.ts";
import type { DecidedCondition, Outcome } from "../../model/conditions.ts";
import type { Decision } from "../../model/decision.ts";
import type { MetricFigures } from "../../model/figures.ts";
import { formatFigures } from "./figures.ts";

/** What was decided for one direction of a link. */
export interface DirectionDecision extends Decision<LinkStatus> {
  /** Undefined while the direction has no record. */
  flow: Flow | undefined;
}

const GRAVITY: Outcome["state"][] = ["ready", "suspended", "waiting", "stalled"];
const MAX_BLOCKED = 10;

/** One decision for both directions of an active-active link. It reads as the worse of the two. */
export function bothDirections(link: Link, forth: DirectionDecision, back: DirectionDecision): Decision<LinkStatus> {
  const directions = [forth, back];
  const worse = GRAVITY.indexOf(back.outcome.state) > GRAVITY.indexOf(forth.outcome.state) ? back : forth;
  // A problem with one topic leaves a direction running, and must not hide that the other direction has stopped.
  const { state, cause } = ([worse, ...directions].find(({ status }) => status.state !== "running") ?? worse).status;
  const isWell = directions.every(({ status, outcome }) => status.state === "running" && outcome.state === "ready");
  const bothCauses = `${forth.status.cause} ${back.status.cause}`;
  const figures = {
    sourceRetentionMs: ofBoth(forth.figures?.sourceRetentionMs, back.figures?.sourceRetentionMs, Math.min),
    retentionHeadroomMs: ofBoth(forth.figures?.retentionHeadroomMs, back.figures?.retentionHeadroomMs, Math.min),
  };
  const direction = forth.flow ? `${forth.flow.from} <-> ${forth.flow.to}` : link.status?.direction;
  return {
    outcome: isWell ? { ...worse.outcome, message: bothCauses } : worse.outcome,
    conditions: worseConditions(forth.conditions, back.conditions),
    status: {
      direction,
      state,
      cause: isWell ? bothCauses : cause,
      ...combinedStatus(forth.status, back.status, figures),
    },
    figures,
    readRequest: {
      ...forth.readRequest,
      topics: directions.flatMap(({ readRequest }) => readRequest.topics ?? []),
      objects: directions.flatMap(({ readRequest }) => readRequest.objects ?? []),
    },
    actions: directions.flatMap(({ actions }) => actions),
    deletionMessage: fullerMessage(forth.deletionMessage, back.deletionMessage),
  };
}

/** The link is gone only when both directions are. Their messages differ only in what one has left undone. */
function fullerMessage(forth: string | undefined, back: string | undefined): string | undefined {
  if (forth === undefined || back === undefined) return undefined;
  return back.length > forth.length ? back : forth;
}

/** A condition that only one direction has is left out, since nothing can be said of it for both. */
function worseConditions(forth: DecidedCondition[] = [], back: DecidedCondition[] = []): DecidedCondition[] {
  const rank = ({ holds }: DecidedCondition): number => [true, undefined, false].indexOf(holds);
  return forth.flatMap((one) => {
    const other = back.find(({ type }) => type === one.type);
    return other ? [rank(other) > rank(one) ? other : one] : [];
  });
}

/** A figure of the whole link is unknown unless it is known of both directions. */
function ofBoth<T>(forth: T | undefined, back: T | undefined, combine: (forth: T, back: T) => T): T | undefined {
  return forth === undefined || back === undefined ? undefined : combine(forth, back);
}

const add = (left: number, right: number): number => left + right;

function combinedStatus(forth: LinkStatus, back: LinkStatus, durations: MetricFigures): LinkStatus {
  const both = [forth, back];
  const blocked = both.flatMap((it) => it.blocked ?? []).slice(0, MAX_BLOCKED);
  const rebuilds = both.flatMap((it) => it.rebuilds ?? []);
  const unmatched = forth.unmatchedTopics?.filter((pattern) => back.unmatchedTopics?.includes(pattern));
  const backDrill = ({ until }: Drill): Drill | undefined => back.drills?.find((it) => it.until === until);
  return {
    mode: forth.mode,
    clusters: forth.clusters,
    topics: forth.topics,
    unmatchedTopics: unmatched?.length ? unmatched : undefined,
    ...formatFigures({
      lagRecords: ofBoth(forth.lagRecords, back.lagRecords, add),
      lagSeconds: ofBoth(forth.lagSeconds, back.lagSeconds, Math.max),
      produceRate: ofBoth(forth.produceRate, back.produceRate, add),
      records: ofBoth(forth.records, back.records, addCounts),
      sourceRetentionMs: durations.sourceRetentionMs,
      retentionHeadroomMs: durations.retentionHeadroomMs,
    }),
    dataAtRisk: both.map(({ direction, dataAtRisk }) => [direction, dataAtRisk].filter(Boolean).join(": ")).join("; "),
    silentSince: both.flatMap((it) => it.silentSince ?? []).sort()[0],
    blocked: unlessEmpty(blocked),
    drills: forth.drills?.map((drill) => slowerDrill(drill, backDrill(drill))),
    rebuilds: unlessEmpty(rebuilds),
    directions: both.map(shownDirection),
  };
}

/** An optional count that a direction lacks is zero there. */
function addCounts<T extends Record<string, number | undefined>>(forth: T, back: T): T {
  return mapValues(forth, (count = 0, name) => count + (back[name] ?? 0)) as T;
}

/** The drill of the direction that caught up last, with the losses of both. It has not ended until both have. */
function slowerDrill(forth: Drill, back: Drill | undefined): Drill {
  if (!back) return { ...forth, endTime: undefined, catchUp: undefined, lost: undefined };
  const endOf = ({ endTime }: Drill): number => (endTime ? Date.parse(endTime) : Number.POSITIVE_INFINITY);
  const lost = ofBoth(forth.lost, back.lost, add);
  const slower = endOf(back) > endOf(forth) ? back : forth;
  const isCutShort = [forth, back].some(({ resumedBecause }) => resumedBecause === "headroom");
  return { ...slower, lost, resumedBecause: isCutShort ? "headroom" : slower.resumedBecause };
}

function shownDirection(status: LinkStatus): NonNullable<LinkStatus["directions"]>[number] {
  const { direction, state, cause, lagRecords, lagSeconds, lastMeasured, silentSince, records } = status;
  return { direction, state, cause, lagRecords, lagSeconds, lastMeasured, silentSince, records };
}
