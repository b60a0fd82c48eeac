import { isDefined, sum } from "../../../../../common/collections.ts";
import { formatDuration, HOUR_MS } from "../../../../../common/duration.ts";
import { memoize } from "../../../../../common/memoize.ts";
import { counted, listed } from "../../../../../common/text.ts";
import { isRestored, isSealed } from "../../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../../pod-contract/link-record.ts";
import { type FlowProgress, SPARE_CAPACITY_FACTOR } from "../../../../../pod-contract/progress.ts";
import type { DecidedCondition } from "../../../model/conditions.ts";
import { condition } from "../../../model/conditions.ts";
import { isRestorable, otherSide, sideNamed } from "../../../model/side.ts";
import type { LinkFigures } from "../../model/copier.ts";
import type { PairedLink } from "../../model/input.ts";
import { modeOf } from "../../modes/modes.ts";
import { lossCondition } from "../../risks/losses.ts";
import { recoveryPointCondition } from "../../status/conditions.ts";
import type { Heartbeats } from "../../status/lag.ts";
import { lowHeadroomMessage, oldestUnconsumedMs, outlasts } from "../../topics/retention.ts";

const LOW_HEADROOM_MS = 12 * HOUR_MS;
/** Syncing positions may be behind by a few seconds' work, or by a few seconds' traffic if that is more. */
const SYNC_SLACK = { records: 1000, seconds: 5 };

/**
 * A position is normally pending for less than this, even when several pods learn of each other through the journal.
 */
const LONG_PENDING_SECONDS = 10;

interface Evidence {
  input: PairedLink;
  record: LinkRecord;
  beats: Heartbeats;
  figures: LinkFigures;
  /** How many unreplicated writes the standby has that no plan will deliver. */
  unreplicated: number;
}

/** The conditions of a link whose records are copied by replicator pods. */
export function replicatorConditions(evidence: Evidence): DecidedCondition[] {
  const { input, record, figures } = evidence;
  const nothingLost = lossCondition(input, record, figures.records);
  if (isRestored(record)) return [nothingLost];
  // A restore copies old records once, so it has no recovery point to meet and no traffic to keep up with.
  if (record.restore) return [retentionCondition(evidence), nothingLost];
  return [
    recoveryPointCondition(input, figures.lagSeconds),
    capacityCondition(figures),
    retentionCondition(evidence),
    ...(modeOf(input.link).syncsPositions ? [positionsCondition(evidence)] : []),
    ...(archivesPositions(evidence) ? [archivedPositionsCondition(evidence)] : []),
    nothingLost,
  ];
}

function capacityCondition({ capacity, produceRate }: LinkFigures): DecidedCondition {
  const type = "CapacitySufficient";
  if (capacity === undefined || produceRate === undefined)
    return condition(type, undefined, "NotMeasured", "Too little has been copied to tell. A pause drill measures it.");
  if (capacity >= SPARE_CAPACITY_FACTOR * produceRate)
    return condition(type, true, "EnoughToCatchUp", "The capacity is at least twice the produce rate.");
  const message = `It can copy ${capacity} records a second and ${produceRate} arrive. Raise replicas or the Remote's maxInFlight, or lanes if it is below its default, until that is twice as many.`;
  return condition(type, false, capacity > produceRate ? "SlowToCatchUp" : "FallingBehind", message);
}

function retentionCondition({ input, record, beats, figures: { retentionHeadroomMs } }: Evidence): DecidedCondition {
  const type = "RetentionSufficient";
  if (retentionHeadroomMs !== undefined && retentionHeadroomMs < LOW_HEADROOM_MS)
    return condition(type, false, "HeadroomLow", lowHeadroomMessage(record, retentionHeadroomMs));
  const [source, target] = [sideNamed(input.pair, record.serving), otherSide(input.pair, record.serving)];
  const { advisedRetentionMs: advisedMs = 0, keepsTimestamps } = source.broker?.traits ?? {};
  let unknown = false;
  for (const { name } of record.flow.topics) {
    const [sourceMs, targetMs] = [source, target].map(({ facts }) => facts?.topics.get(name)?.value?.retentionMs);
    if (sourceMs !== undefined && sourceMs < advisedMs) {
      const message = `${name} on ${source.name} keeps records for ${formatDuration(sourceMs)}. Raise that to ${formatDuration(advisedMs)} to outlast a weekend's outage.`;
      return condition(type, false, "SourceRetentionShort", message);
    }
    if (!modeOf(input.link).syncsPositions) continue;
    // Copies that keep their timestamps last as long as their originals, given the same retention.
    if (keepsTimestamps && sourceMs !== undefined && targetMs !== undefined && targetMs >= sourceMs) continue;
    const ageMs = beats.fresh ? oldestUnconsumedMs(beats.snapshots, name) : undefined;
    if (targetMs === undefined || sourceMs === undefined || ageMs === undefined) unknown = true;
    else if (!outlasts(targetMs, ageMs)) {
      const message = `${name} on ${target.name} keeps copies for ${formatDuration(targetMs)}, and the oldest unconsumed record is ${formatDuration(ageMs)} old. Raise spec.targetRetention, or let the consumers catch up.`;
      return condition(type, false, "TargetRetentionShort", message);
    }
  }
  const capped = record.flow.topics.find(({ name }) => source.facts?.topics.get(name)?.value?.capped);
  if (capped) {
    const message = `${capped.name} on ${source.name} is capped by size, so how long it keeps a record depends on the traffic. Make sure that the cap holds an outage's worth, or lift it.`;
    return condition(type, undefined, "CappedBySize", message);
  }
  if (unknown) return condition(type, undefined, "AgeUnknown", "The age of the oldest unconsumed record is not known.");
  const copies = modeOf(input.link).syncsPositions ? ", and the copies outlast the oldest unconsumed record" : "";
  return condition(type, true, "Sufficient", `The source outlasts an outage${copies}.`);
}

function archivesPositions({ input: { pair }, record: { flow, settings } }: Evidence): boolean {
  const hasGroups = sideNamed(pair, flow.from).broker?.traits.hasConsumerGroups === true && settings.groups.length > 0;
  return hasGroups && isRestorable(sideNamed(pair, flow.to));
}

/** The condition FollowingAcks of an archive. A position that waits is no fault there, since it waits for its segment. */
function archivedPositionsCondition({ record: { flow }, beats }: Evidence): DecidedCondition {
  const type = "FollowingAcks";
  const reports = beats.snapshots.map(({ positionSync }) => positionSync);
  if (!beats.fresh || !reports.every(isDefined))
    return condition(type, undefined, "NotReported", "The replicator has not reported on this yet.");
  const failed = reports.find(({ ok }) => !ok);
  if (!failed) return condition(type, true, "Following", `The groups' positions on ${flow.from} are being archived.`);
  const message = `The groups' positions on ${flow.from} are not being archived, so a restore would give old ones or none. ${failed.problem}`;
  return condition(type, false, "PositionsFailing", message);
}

/** The condition FollowingAcks: whether the target's positions are kept in step with the source's. */
function positionsCondition({ record, beats, unreplicated, figures }: Evidence): DecidedCondition {
  const type = "FollowingAcks";
  const { flow } = record;
  const { produceRate = 0 } = figures;
  const reports = beats.snapshots.map(({ positionSync }) => positionSync);
  if (!beats.fresh || isSealed(record) || !reports.every(isDefined))
    return condition(type, undefined, "NotReported", "The replicator has not reported on this yet.");
  // This check comes first, so that no lasting reason hides it from a plan. Without a plan, unreplicated writes may
  // be what stops the sync, and they are named below.
  const behind = sum(reports.map((report) => report.behind ?? 0));
  if (unreplicated === 0 && behind > Math.max(SYNC_SLACK.records, SYNC_SLACK.seconds * produceRate)) {
    const message = `${counted(behind, "record")} on ${flow.to} are still to be checked or marked consumed. A planned move would wait for that, and a forced one may repeat them.`;
    return condition(type, false, "FollowingBehind", message);
  }
  const failed = reports.find((report) => !report.ok);
  if (failed?.failed)
    return condition(
      type,
      false,
      "PositionsFailing",
      `The consumers' positions on ${flow.to} are going stale. ${failed.problem}`,
    );
  if (failed)
    return condition(
      type,
      false,
      "FrontierUnknown",
      `A failover would repeat all that ${flow.to} still has. ${failed.problem}`,
    );
  const waiting = reports
    .flatMap((report) => report.waiting ?? [])
    .find(({ seconds }) => seconds > LONG_PENDING_SECONDS);
  if (waiting) {
    const message = `No position is set on ${flow.to} until ${waiting.by} has caught up, so a forced move would repeat all that was consumed meanwhile.`;
    return condition(type, false, "PositionsHeld", message);
  }
  if (unreplicated > 0) {
    const message = `${counted(unreplicated, "record")} on ${flow.to} did not come from ${flow.from}, and syncing positions stops there. A FailoverPlan would deliver them to ${flow.from}.`;
    return condition(type, false, "ForeignRecords", message);
  }
  const keeping = beats.snapshots.flatMap(({ partitions }) => keepingIn(partitions));
  if (keeping.length > 0) {
    const message = `Records may have left ${listed(keeping)} on ${flow.from} unconsumed, or before their copies were checked. The copies are kept until they expire, and a failover would repeat all that follows them.`;
    return condition(type, false, "KeepingCopies", message);
  }
  return condition(type, true, "Following", `What is consumed on ${flow.from} is marked consumed on ${flow.to}.`);
}

const keepingIn = memoize((partitions: FlowProgress["partitions"]) =>
  Object.keys(partitions).filter((id) => partitions[id]?.standby.keeping),
);
