import { isDefined, range, sum } from "../../../../common/collections.ts";
import { formatDuration } from "../../../../common/duration.ts";
import { counted } from "../../../../common/text.ts";
import type { LinkStatus } from "../../../../crds/schema/link-status.ts";
import { keyOf } from "../../../../kube/paths.ts";
import { isSealed } from "../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { progressKey, type Snapshot } from "../../../../pod-contract/progress.ts";
import { timeOf } from "../../model/conditions.ts";
import { sideNamed } from "../../model/side.ts";
import { flowProgress, type PairedLink } from "../input.ts";
import { isRebuilt } from "../reversal/rebuilt.ts";
import { longestOutageMs } from "../topics/retention.ts";

/** Pods report every 2 s, and the journal is read every second. */
const USUAL_SILENCE_MS = 4000;
const STALE_AFTER_MS = 10_000;
const RENEW_EVERY_MS = 60_000;

export interface Heartbeats {
  /** The last snapshot of each pod that has ever written one. */
  snapshots: Snapshot[];
  /** Of the pod that has been quiet for longest, by the operator's clock. Undefined if one has not been heard at all. */
  silentForMs: number | undefined;
  fresh: boolean;
}

export function heartbeats(input: PairedLink, record: LinkRecord): Heartbeats {
  const { snapshots } = flowProgress(input, record);
  const target = sideNamed(input.pair, record.flow.to);
  // A pod that outlives its target measures from checkpoints whose copies are gone.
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

/** Set once for each silence, so that it outlives a leader and costs no writes. A pod yet to start is not silent. */
export function silentSince({ link, now }: PairedLink, record: LinkRecord, beats: Heartbeats): string | undefined {
  if (beats.fresh || isSealed(record) || beats.snapshots.length < record.settings.replicas) return undefined;
  return link.status?.silentSince ?? timeOf(now.ms - (beats.silentForMs ?? 0));
}

export type LagStatus = Pick<
  LinkStatus,
  | "lagRecords"
  | "lagSeconds"
  | "dataAtRisk"
  | "dispatchBacklog"
  | "lastMeasured"
  | "retentionHeadroom"
  | "produceRate"
  | "capacity"
  | "capacityBasis"
  | "timeToCatchUp"
>;

function headroom(record: LinkRecord, lagMs: number): string | undefined {
  const outageMs = longestOutageMs(record);
  return outageMs === undefined ? undefined : formatDuration(outageMs - lagMs);
}

export function lastKnownRisk(last: Measured | undefined, serving: string): string {
  if (!last) return "unknown";
  return `unknown: ${counted(last.lagRecords, "record")} at ${last.time}, and all that ${serving} has acknowledged since`;
}

/** What can be said while nothing is measured. */
export function unknownLag({ link, now }: PairedLink, record: LinkRecord): LagStatus {
  const { flow, serving } = record;
  if (serving !== flow.from)
    return { dataAtRisk: `all that ${serving} holds: nothing is being copied to ${flow.from} yet` };
  const lastMeasured = link.status?.lastMeasured;
  if (!lastMeasured) return { dataAtRisk: "unknown" };
  const { time, lagSeconds } = lastMeasured;
  return {
    lastMeasured,
    dataAtRisk: lastKnownRisk(lastMeasured, serving),
    retentionHeadroom: headroom(record, now.ms - Date.parse(time) + lagSeconds * 1000),
  };
}

export function lagStatus(
  input: PairedLink,
  record: LinkRecord,
  { snapshots, silentForMs, fresh }: Heartbeats,
): LagStatus {
  const { flow, serving } = record;
  const measures = snapshots.map((snapshot) => snapshot.measures);
  if (serving !== flow.from || !fresh || silentForMs === undefined || !measures.every(isDefined))
    return unknownLag(input, record);

  const lagRecords = sum(measures.map((it) => it.lagRecords));
  const measuredSeconds = Math.ceil(Math.max(...measures.map((it) => it.lagSeconds)));
  // While a pod is overdue, the recovery point rises.
  const lagSeconds = measuredSeconds + Math.ceil(Math.max(0, silentForMs - USUAL_SILENCE_MS) / 1000);
  const nodes = sideNamed(input.pair, flow.from).facts?.info.nodes ?? Number.POSITIVE_INFINITY;
  const dispatches = sideNamed(input.pair, flow.from).broker?.traits.hasDispatchBacklog ?? true;
  const measuredBacklog = measures.map((it) => it.backlog).find((it) => it && it.nodes >= nodes)?.records;
  const backlog = dispatches ? measuredBacklog : 0;
  const undispatched =
    backlog === undefined ? "an unknown dispatch backlog" : `at most ${backlog} in the dispatch backlog`;
  // A pod with nothing to copy has measured no round trip. Leaving it out errs low.
  const capacities = measures.flatMap((it) => it.capacity ?? []);
  const rates = measures.map((it) => it.produceRate);
  const produceRate = rates.every(isDefined) ? Math.ceil(sum(rates)) : undefined;
  const capacity = capacities.length > 0 ? Math.floor(sum(capacities.map((it) => it.recordsPerSecond))) : undefined;
  return {
    lagRecords,
    lagSeconds,
    dataAtRisk: `${lagSeconds > measuredSeconds ? "at least " : ""}${counted(lagRecords, "record")} (${lagSeconds}s)${dispatches ? `, plus ${undispatched}` : ""}`,
    dispatchBacklog: backlog,
    lastMeasured: remembered(input, {
      time: timeOf(input.now.ms - silentForMs - USUAL_SILENCE_MS),
      lagRecords,
      lagSeconds: measuredSeconds,
    }),
    retentionHeadroom: headroom(record, lagSeconds * 1000),
    produceRate,
    capacity,
    capacityBasis:
      capacity === undefined ? undefined : capacities.every((it) => it.measured) ? "measured" : "estimated",
    timeToCatchUp: timeToCatchUp(lagRecords, capacity, produceRate),
  };
}

/** An outage of D leaves D × P records, and the link gains C − P a second on them. */
export function timeToCatchUp(
  lagRecords: number,
  capacity: number | undefined,
  produceRate: number | undefined,
): string | undefined {
  if (capacity === undefined || produceRate === undefined) return lagRecords === 0 ? "0s" : undefined;
  if (capacity <= produceRate) return "never";
  return formatDuration(Math.ceil(lagRecords / (capacity - produceRate)) * 1000);
}

/** A lag that stays the same has its time renewed only now and then, so that an idle link's status is quiet. */
export function remembered({ link, now }: PairedLink, lag: Measured): Measured {
  const before = link.status?.lastMeasured;
  const same = before?.lagRecords === lag.lagRecords && before.lagSeconds === lag.lagSeconds;
  return same && now.ms - Date.parse(before.time) < RENEW_EVERY_MS ? before : lag;
}

type Measured = NonNullable<LinkStatus["lastMeasured"]>;
