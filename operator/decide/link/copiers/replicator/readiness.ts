import { sum } from "../../../../../common/collections.ts";
import { formatDuration, HOUR_MS, parseDuration } from "../../../../../common/duration.ts";
import { counted, listed } from "../../../../../common/text.ts";
import type { LinkStatus } from "../../../../../crds/schema/link-status.ts";
import { isRestored } from "../../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../../pod-contract/link-record.ts";
import { otherSide, sideNamed } from "../../../model/side.ts";
import type { PairedLink } from "../../input.ts";
import { modeOf } from "../../modes/modes.ts";
import { lossVerdict } from "../../risks/losses.ts";
import { recoveryPointVerdict, type Verdict } from "../../status/conditions.ts";
import type { Heartbeats } from "../../status/lag.ts";
import { lowHeadroomMessage, oldestUnconsumedMs, outlasts } from "../../topics/retention.ts";

const LOW_HEADROOM_MS = 12 * HOUR_MS;
/** Following may be behind by a few seconds' work, or by a few seconds' traffic if that is more. */
const FOLLOWING_SLACK = { records: 1000, seconds: 5 };

/** Longer than a position takes to come due when several pods learn of each other through the journal. */
const HELD_SECONDS = 10;

interface Evidence {
  input: PairedLink;
  record: LinkRecord;
  beats: Heartbeats;
  status: LinkStatus;
  /** Records on the standby that someone else wrote, and that no plan delivers. */
  unreplicated: number;
}

const CHECKS: Record<string, (evidence: Evidence) => Verdict> = {
  RecoveryPointMet: ({ input, status }) => recoveryPointVerdict(input, status.lagSeconds),

  CapacitySufficient({ status: { capacity, produceRate } }) {
    if (capacity === undefined || produceRate === undefined)
      return [undefined, "NotMeasured", "The capacity is known only while records are being copied."];
    if (capacity >= 2 * produceRate)
      return [true, "EnoughToCatchUp", "The capacity is at least twice the produce rate."];
    const message = `It can copy ${capacity} records a second and ${produceRate} arrive. Raise lanes, replicas or the Remote's maxInFlight until that is twice as many.`;
    return [false, capacity > produceRate ? "SlowToCatchUp" : "FallingBehind", message];
  },

  RetentionSufficient({ input, record, beats, status: { retentionHeadroom } }) {
    if (retentionHeadroom !== undefined && parseDuration(retentionHeadroom) < LOW_HEADROOM_MS) {
      return [false, "HeadroomLow", lowHeadroomMessage(record, retentionHeadroom)];
    }
    const [source, target] = [sideNamed(input.pair, record.serving), otherSide(input.pair, record.serving)];
    const { advisedRetentionMs: advisedMs = 0, log } = source.broker?.traits ?? {};
    let unknown = false;
    for (const { name } of record.flow.topics) {
      const [sourceMs, targetMs] = [source, target].map(({ facts }) => facts?.topics.get(name)?.value?.retentionMs);
      if (sourceMs !== undefined && sourceMs < advisedMs) {
        const message = `${name} on ${source.name} keeps records for ${formatDuration(sourceMs)}. Raise that to ${formatDuration(advisedMs)} to outlast a weekend's outage.`;
        return [false, "SourceRetentionShort", message];
      }
      if (!modeOf(input.link).syncsPositions) continue;
      // A log's copies keep their timestamps, so they last as long as their originals.
      if (log && sourceMs !== undefined && targetMs !== undefined && targetMs >= sourceMs) continue;
      const ageMs = beats.fresh ? oldestUnconsumedMs(beats.snapshots, name) : undefined;
      if (targetMs === undefined || sourceMs === undefined || ageMs === undefined) unknown = true;
      else if (!outlasts(targetMs, ageMs)) {
        const message = `${name} on ${target.name} keeps copies for ${formatDuration(targetMs)}, and the oldest unconsumed record is ${formatDuration(ageMs)} old. Raise spec.targetRetention, or let the consumers catch up.`;
        return [false, "TargetRetentionShort", message];
      }
    }
    const capped = record.flow.topics.find(({ name }) => source.facts?.topics.get(name)?.value?.capped);
    if (capped) {
      const message = `${capped.name} on ${source.name} is capped by size, so how long it keeps a record depends on the traffic. Make sure that the cap holds an outage's worth, or lift it.`;
      return [undefined, "CappedBySize", message];
    }
    if (unknown) return [undefined, "AgeUnknown", "The age of the oldest unconsumed record is not known."];
    const copies = modeOf(input.link).syncsPositions ? ", and the copies outlast the oldest unconsumed record" : "";
    return [true, "Sufficient", `The source outlasts an outage${copies}.`];
  },

  FollowingAcks({ record: { flow, sealedBy }, beats, unreplicated, status: { produceRate = 0 } }) {
    const reports = beats.snapshots.map(({ positionSync }) => positionSync);
    if (!beats.fresh || sealedBy !== undefined || reports.includes(undefined))
      return [undefined, "NotReported", "The replicator has not reported on this yet."];
    // First, so that no lasting reason hides it from a plan. Without one, foreign records may be what stops the audit.
    const behind = sum(reports.map((report) => report?.behind ?? 0));
    if (unreplicated === 0 && behind > Math.max(FOLLOWING_SLACK.records, FOLLOWING_SLACK.seconds * produceRate)) {
      const message = `${counted(behind, "record")} on ${flow.to} are still to be checked or marked consumed. A planned move would wait for that, and a forced one may repeat them.`;
      return [false, "FollowingBehind", message];
    }
    const failed = reports.find((report) => !report?.ok);
    if (failed?.failed)
      return [false, "PositionsFailing", `The consumers' positions on ${flow.to} are going stale. ${failed.problem}`];
    if (failed)
      return [false, "FrontierUnknown", `A failover would repeat all that ${flow.to} still holds. ${failed.problem}`];
    const waiting = reports.flatMap((report) => report?.waiting ?? []).find(({ seconds }) => seconds > HELD_SECONDS);
    if (waiting) {
      const message = `No position is set on ${flow.to} until ${waiting.by} has caught up, so a forced move would repeat all that was consumed meanwhile.`;
      return [false, "PositionsHeld", message];
    }
    if (unreplicated > 0) {
      const message = `${counted(unreplicated, "record")} on ${flow.to} did not come from ${flow.from}, and following stops there. A FailoverPlan would deliver them to ${flow.from}.`;
      return [false, "ForeignRecords", message];
    }
    const partitions = beats.snapshots.flatMap((snapshot) => Object.entries(snapshot.partitions));
    const held = partitions.filter(([, { standby }]) => standby.keeping).map(([id]) => id);
    if (held.length > 0) {
      const message = `Records may have left ${listed(held)} on ${flow.from} unconsumed, or before their copies were checked. The copies are kept until they expire, and a failover would repeat all that follows them.`;
      return [false, "KeepingCopies", message];
    }
    return [true, "Following", `What is consumed on ${flow.from} is marked consumed on ${flow.to}.`];
  },

  NothingLost: ({ input, record, status }) => lossVerdict(input, record, status.records),
};

export function replicatorVerdicts(evidence: Evidence): Record<string, Verdict> {
  const { input, record } = evidence;
  const applies = (type: string): boolean =>
    isRestored(record) ? type === "NothingLost" : type !== "FollowingAcks" || modeOf(input.link).syncsPositions;
  return Object.fromEntries(
    Object.entries(CHECKS).flatMap(([type, check]) => (applies(type) ? [[type, check(evidence)]] : [])),
  );
}
