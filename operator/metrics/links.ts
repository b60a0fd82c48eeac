import { DURATION_PATTERN, parseDuration } from "../../common/duration.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { WithFigures } from "../observe/caches.ts";
import type { Metric } from "./metric.ts";

/** Whole seconds, rounded down. A headroom that has run out is zero, as in the status. */
function secondsOf(ms: number | undefined): number | undefined {
  return ms === undefined ? undefined : Math.max(0, Math.floor(ms / 1000));
}

/** A pattern in the CRD guards the spec. Should one get past it, only this series is lost and not the whole scrape. */
function objectiveSeconds({ spec: { recoveryPointObjective, restore } }: Link): number | undefined {
  // A restore's lag is the age of the archive, which must not raise the alert for a missed recovery point.
  if (restore) return undefined;
  return DURATION_PATTERN.test(recoveryPointObjective) ? parseDuration(recoveryPointObjective) / 1000 : undefined;
}

/** Whether the link is in a pause drill, which lasts from the pause to the end of the catch-up. */
export function isDrilling({ status }: Link): boolean {
  const [latest] = status?.drills ?? [];
  return latest !== undefined && latest.endTime === undefined;
}

export const LINK_METRICS: Metric<WithFigures<Link>>[] = [
  {
    name: "link_state",
    help: "1 for the link's state.",
    labels: ["state"],
    read: ({ status }) => [[{ state: status?.state ?? "unknown" }, 1]],
  },
  {
    name: "link_lag_records",
    help: "Records on the source that the target has not acknowledged.",
    read: ({ status }) => status?.lagRecords,
  },
  {
    name: "link_lag_seconds",
    help: "The age of the oldest record that the target has not acknowledged.",
    read: ({ status }) => status?.lagSeconds,
  },
  {
    name: "link_recovery_point_objective_seconds",
    help: "spec.recoveryPointObjective.",
    read: objectiveSeconds,
  },
  {
    name: "link_silent_seconds",
    help: "How long an overdue replicator has not reported; 0 while all do.",
    read({ status: { silentSince, lagSeconds } = {} }, { nowMs }) {
      if (silentSince) return Math.max(0, Math.round((nowMs - Date.parse(silentSince)) / 1000));
      return lagSeconds === undefined ? undefined : 0;
    },
  },
  {
    name: "link_dispatch_backlog_records",
    help: "Records acknowledged by the source's nodes and in no partition yet.",
    read: ({ status }) => status?.dispatchBacklog,
  },
  {
    name: "link_retention_seconds",
    help: "The source's shortest retention.",
    read: ({ figures }) => secondsOf(figures?.sourceRetentionMs),
  },
  {
    name: "link_retention_headroom_seconds",
    help: "Time left before an uncopied record ages out.",
    read: ({ figures }) => secondsOf(figures?.retentionHeadroomMs),
  },
  {
    name: "link_produce_records_per_second",
    help: "The rate at which records arrive on the source.",
    read: ({ status }) => status?.produceRate,
  },
  {
    name: "link_capacity_records_per_second",
    help: "The rate at which the link can copy.",
    read: ({ status }) => status?.capacity,
  },
  {
    name: "link_chunk_bytes_limit",
    help: "The current limit on a batch's size.",
    read: ({ status }) => status?.chunkBytes,
  },
  {
    name: "link_records",
    help: "Records that did not take the ordinary path, as in status.records.",
    labels: ["outcome"],
    read: ({ status }) => Object.entries(status?.records ?? {}).map(([outcome, count]) => [{ outcome }, count]),
  },
  { name: "link_drilling", help: "1 from a drill's pause to the end of its catch-up.", read: isDrilling },
  {
    name: "link_moving",
    help: "1 while its plan has a move that is not finished.",
    read: ({ metadata: { namespace, name } }, { caches }) =>
      caches.plans.list(namespace).some(({ status }) => status?.move && status.links?.includes(name)),
  },
];
