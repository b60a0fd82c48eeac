import { isDefined, range, sum } from "../../../../common/collections.ts";
import { counted } from "../../../../common/text.ts";
import { timeOf } from "../../../../common/time.ts";
import type { LinkStatus } from "../../../../crds/schema/link-status.ts";
import { keyOf } from "../../../../kube/paths.ts";
import { isSealed } from "../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { progressKey, type Snapshot } from "../../../../pod-contract/progress.ts";
import type { Side } from "../../model/side.ts";
import { sideNamed } from "../../model/side.ts";
import type { LinkFigures } from "../model/copier.ts";
import { flowProgress, type PairedLink } from "../model/input.ts";
import { isRebuilt } from "../topics/rebuilt.ts";
import { longestOutageMs } from "../topics/retention.ts";

/** Pods report every 2 s, and the journal is read every second. */
export const USUAL_SILENCE_MS = 4000;
export const STALE_AFTER_MS = 10_000;
const RENEW_EVERY_MS = 60_000;

export interface Heartbeats {
  /** The last snapshot of each pod that has ever written one. */
  snapshots: Snapshot[];
  /** How long the quietest pod has been silent, by the operator's clock. Undefined if a pod has never been heard. */
  silentForMs: number | undefined;
  fresh: boolean;
}

export function heartbeats(input: PairedLink, record: LinkRecord): Heartbeats {
  const { snapshots } = flowProgress(input, record);
  const target = sideNamed(input.pair, record.flow.to);
  // A pod that outlives a rebuilt target measures from checkpoints whose copies are gone, so it counts as unheard.
  const heardAtMs = isRebuilt(record, target) ? undefined : target.facts?.heardAtMs;
  const pods = range(0, record.settings.replicas).map((ordinal) => {
    const snapshot = snapshots.find((it) => it.ordinal === ordinal);
    return { snapshot, atMs: snapshot && heardAtMs?.get(progressKey(keyOf(input.link), ordinal)) };
  });
  const times = pods.map(({ atMs }) => atMs);
  const silentForMs = times.every(isDefined) ? input.now.monotonicMs - Math.min(...times) : undefined;
  const fresh = silentForMs !== undefined && silentForMs < STALE_AFTER_MS;
  return { snapshots: pods.flatMap(({ snapshot }) => snapshot ?? []), silentForMs, fresh };
}

/**
 * When the pods fell silent. The time is kept from the last status, so that it survives a change of leader and costs no
 * writes. A pod that has yet to start is not silent.
 */
export function silentSince({ link, now }: PairedLink, record: LinkRecord, beats: Heartbeats): string | undefined {
  if (beats.fresh || isSealed(record) || beats.snapshots.length < record.settings.replicas) return undefined;
  return link.status?.silentSince ?? timeOf(now.ms - (beats.silentForMs ?? 0));
}

/** Whether one pod has stopped reporting, or never began. An operator that has only just begun to listen cannot tell. */
export function isPodSilent(input: PairedLink, record: LinkRecord, ordinal: number): boolean {
  const { link, pair, now } = input;
  const heardAtMs = sideNamed(pair, record.flow.to).facts?.heardAtMs.get(progressKey(keyOf(link), ordinal));
  if (heardAtMs !== undefined) return now.monotonicMs - heardAtMs >= STALE_AFTER_MS;
  const since = silentSince(input, record, heartbeats(input, record));
  return since === undefined || now.ms - Date.parse(since) >= STALE_AFTER_MS;
}

/** The part of a link's figures that follows from its lag. */
export type LagFigures = Pick<
  LinkFigures,
  | "lagRecords"
  | "lagSeconds"
  | "dataAtRisk"
  | "dispatchBacklog"
  | "lastMeasured"
  | "retentionHeadroomMs"
  | "produceRate"
  | "capacity"
  | "capacityBasis"
  | "catchUpMs"
>;

function headroomMs(record: LinkRecord, lagMs: number): number | undefined {
  const outageMs = longestOutageMs(record);
  return outageMs === undefined ? undefined : Math.max(0, outageMs - lagMs);
}

export function lastKnownRisk(last: Measured | undefined, serving: string): string {
  if (!last) return "unknown";
  return `unknown: ${counted(last.lagRecords, "record")} at ${last.time}, and all that ${serving} has acknowledged since`;
}

/** What can still be said of the lag while nothing measures it. */
export function unknownLag({ link, now }: PairedLink, record: LinkRecord): LagFigures {
  const { flow, serving } = record;
  if (serving !== flow.from)
    return { dataAtRisk: `all that ${serving} holds: nothing is being copied to ${flow.from} yet` };
  const lastMeasured = link.status?.lastMeasured;
  if (!lastMeasured) return { dataAtRisk: "unknown" };
  const { time, lagSeconds } = lastMeasured;
  return {
    lastMeasured,
    dataAtRisk: lastKnownRisk(lastMeasured, serving),
    retentionHeadroomMs: headroomMs(record, now.ms - Date.parse(time) + lagSeconds * 1000),
  };
}

/** The lag as the replicator pods have measured it, summed over the pods. */
export function lagFigures(input: PairedLink, record: LinkRecord, beats: Heartbeats): LagFigures {
  const { flow, serving } = record;
  const { snapshots, silentForMs, fresh } = beats;
  const measures = snapshots.map((snapshot) => snapshot.measures);
  if (serving !== flow.from || !fresh || silentForMs === undefined || !measures.every(isDefined))
    return unknownLag(input, record);

  const lagRecords = sum(measures.map((it) => it.lagRecords));
  const measuredSeconds = Math.ceil(Math.max(...measures.map((it) => it.lagSeconds)));
  // While a pod's report is overdue, the source may be taking records that nothing copies, so the lag rises.
  const overdueSeconds = Math.ceil(Math.max(0, silentForMs - USUAL_SILENCE_MS) / 1000);
  const lagSeconds = measuredSeconds + overdueSeconds;
  const backlog = dispatchBacklogOf(sideNamed(input.pair, flow.from), measures);
  const { produceRate, capacity, capacityBasis } = ratesOf(measures);
  const measuredAt = timeOf(input.now.ms - silentForMs - USUAL_SILENCE_MS);
  return {
    lagRecords,
    lagSeconds,
    dataAtRisk: `${overdueSeconds > 0 ? "at least " : ""}${counted(lagRecords, "record")} (${lagSeconds}s)${backlog.remark}`,
    dispatchBacklog: backlog.records,
    lastMeasured: remembered(input, { time: measuredAt, lagRecords, lagSeconds: measuredSeconds }),
    retentionHeadroomMs: headroomMs(record, lagSeconds * 1000),
    produceRate,
    capacity,
    capacityBasis,
    catchUpMs: timeToCatchUpMs(lagRecords, capacity, produceRate),
  };
}

type Measures = NonNullable<Snapshot["measures"]>;

/** A source whose Cluster is missing might have a dispatch backlog. */
export function mayHaveDispatchBacklog({ broker }: Side): boolean {
  return broker?.traits.hasDispatchBacklog ?? true;
}

/** The backlog is known only from a pod that has heard from every node of the source. */
function dispatchBacklogOf(source: Side, measures: Measures[]): { records: number | undefined; remark: string } {
  if (!mayHaveDispatchBacklog(source)) return { records: 0, remark: "" };
  const nodes = source.facts?.info.nodes ?? Number.POSITIVE_INFINITY;
  const records = measures.map((it) => it.backlog).find((it) => it && it.nodes >= nodes)?.records;
  const amount = records === undefined ? "an unknown dispatch backlog" : `at most ${records} in the dispatch backlog`;
  return { records, remark: `, plus ${amount}` };
}

export function ratesOf(measures: Measures[]): Pick<LinkFigures, "produceRate" | "capacity" | "capacityBasis"> {
  const rates = measures.map((it) => it.produceRate);
  // A pod derives its rate from the source's end offsets, so the rate is negative for a while after a truncation.
  const isKnown = (rate: number | undefined): rate is number => rate !== undefined && rate >= 0;
  const produceRate = rates.every(isKnown) ? Math.ceil(sum(rates)) : undefined;
  // A pod with nothing to copy has measured no round trip. Leaving that pod out understates the capacity.
  const capacities = measures.flatMap((it) => it.capacity ?? []);
  const isBusyAndUnknown = (it: Measures): boolean => !it.capacity && (it.produceRate ?? 0) > 0;
  if (capacities.length === 0 || measures.some(isBusyAndUnknown)) return { produceRate };
  return {
    produceRate,
    capacity: Math.floor(sum(capacities.map((it) => it.recordsPerSecond))),
    capacityBasis: capacities.every((it) => it.measured) ? "measured" : "estimated",
  };
}

/** A link gains on its lag by its capacity less the produce rate, each second. Infinite if it does not gain. */
export function timeToCatchUpMs(
  lagRecords: number,
  capacity: number | undefined,
  produceRate: number | undefined,
): number | undefined {
  if (capacity === undefined || produceRate === undefined) return lagRecords === 0 ? 0 : undefined;
  if (capacity <= produceRate) return Number.POSITIVE_INFINITY;
  return Math.ceil(lagRecords / (capacity - produceRate)) * 1000;
}

/**
 * The value for `status.lastMeasured`. An unchanged lag has its time renewed only once a minute, so that an idle link's
 * status is rarely written.
 */
export function remembered({ link, now }: PairedLink, lag: Measured): Measured {
  const before = link.status?.lastMeasured;
  const same = before?.lagRecords === lag.lagRecords && before.lagSeconds === lag.lagSeconds;
  return same && now.ms - Date.parse(before.time) < RENEW_EVERY_MS ? before : lag;
}

type Measured = NonNullable<LinkStatus["lastMeasured"]>;
