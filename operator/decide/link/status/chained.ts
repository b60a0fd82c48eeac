import { counted, listed } from "../../../../common/text.ts";
import type { Link } from "../../../../crds/schema/link.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { condition } from "../../model/conditions.ts";
import { isRestorable, type Side, sideNamed } from "../../model/side.ts";
import { archiveLag } from "../archive/heartbeat.ts";
import type { Copying } from "../model/copier.ts";
import { conditionOf, withCondition } from "../model/copier.ts";
import type { PairedLink } from "../model/input.ts";
import { remembered } from "../status/lag.ts";
import { recoveryPointCondition } from "./conditions.ts";

/**
 * Adjusts the report of a chained link, whose source is itself a copy. Such a link is no closer to production than that
 * copy is, however small its own lag.
 */
export function withUpstream(input: PairedLink, record: LinkRecord, copying: Copying): Copying {
  const { upstream } = input;
  const source = sideNamed(input.pair, record.flow.from);
  if (isRestorable(source) && !record.restore) {
    const fromOrigin = withArchiveLag(input, record, source, withDeletedTopics(record, source, copying));
    return upstream ? unlessUpstreamLags(upstream, source, fromOrigin) : fromOrigin;
  }
  if (!upstream) return copying;
  const dataAtRisk = `${copying.figures.dataAtRisk}, plus what ReplicationLink ${upstream.metadata.name} has not brought to ${source.name}`;
  return unlessUpstreamLags(upstream, source, { ...copying, figures: { ...copying.figures, dataAtRisk } });
}

function meetsRecoveryPoint(copying: Copying): boolean | undefined {
  return conditionOf(copying, "RecoveryPointMet")?.holds;
}

function unlessUpstreamLags(upstream: Link, source: Side, copying: Copying): Copying {
  const keepsUp = upstream.status?.conditions?.some(
    ({ type, status }) => type === "RecoveryPointMet" && status === "True",
  );
  if (keepsUp || !meetsRecoveryPoint(copying)) return copying;
  const message = `It keeps up with ${source.name}, but ReplicationLink ${upstream.metadata.name}, which feeds that, is behind or cannot be measured.`;
  return withCondition(copying, condition("RecoveryPointMet", undefined, "UpstreamBehind", message));
}

/** Counts the lag from the origin, since a replica that has all of a stale bucket has not caught up. */
function withArchiveLag(input: PairedLink, { flow }: LinkRecord, bucket: Side, copying: Copying): Copying {
  const { figures } = copying;
  if (figures.lagRecords === undefined || figures.lagSeconds === undefined) return copying;
  const upstream = bucket.facts
    ? archiveLag(bucket.facts, flow.topics, input.now.monotonicMs)
    : { unknown: "it cannot be read" };
  if (!upstream.value) return withStaleArchive(bucket, upstream.unknown, figures.lagRecords, copying);
  const lagRecords = figures.lagRecords + upstream.value.records;
  const lagSeconds = figures.lagSeconds + upstream.value.seconds;
  const lastMeasured = figures.lastMeasured && remembered(input, { ...figures.lastMeasured, lagRecords, lagSeconds });
  const dataAtRisk = `${counted(lagRecords, "record")} (${lagSeconds}s)`;
  const fromOrigin = { ...copying, figures: { ...figures, lagRecords, lagSeconds, lastMeasured, dataAtRisk } };
  if (meetsRecoveryPoint(copying) === undefined) return fromOrigin;
  return withCondition(fromOrigin, recoveryPointCondition(input, lagSeconds));
}

function withStaleArchive(bucket: Side, why: string, recordsLeft: number, copying: Copying): Copying {
  const { figures } = copying;
  const message = `How far ${bucket.name} is behind its origin is unknown: ${why}.`;
  const left = counted(recordsLeft, "record");
  const isBehindAnyway = meetsRecoveryPoint(copying) === false;
  const stale = {
    ...withRemark(copying, message),
    figures: {
      ...figures,
      lagRecords: undefined,
      lagSeconds: isBehindAnyway ? figures.lagSeconds : undefined,
      lastMeasured: undefined,
      catchUpMs: undefined,
      dataAtRisk: `unknown: ${left} to copy from ${bucket.name}, and all that the origin has taken and ${bucket.name} lacks`,
    },
  };
  return isBehindAnyway
    ? stale
    : withCondition(stale, condition("RecoveryPointMet", undefined, "ArchiveStale", message));
}

function withDeletedTopics({ flow }: LinkRecord, { facts }: Side, copying: Copying): Copying {
  const deleted = flow.topics.map(({ name }) => name).filter((name) => facts?.topics.get(name)?.value?.origin?.deleted);
  return deleted.length > 0
    ? withRemark(copying, `Deleted on the origin, and kept here: ${listed(deleted)}.`)
    : copying;
}

function withRemark(copying: Copying, remark: string): Copying {
  const { state, cause } = copying.state;
  return state === "running" ? { ...copying, state: { state, cause: `${cause} ${remark}` } } : copying;
}
