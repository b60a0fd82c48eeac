import { type PartitionId, partitionId } from "../api/model/offsets.ts";
import type { NaradClient } from "./client.ts";

/** Narad refreshes its gauges every 5 s, from memory. The rest covers the refresh itself. */
export const GAUGE_REFRESH_MS = 5250;

/** The metrics that Understudy uses from one node's /metrics. */
export interface NodeGauges {
  lag: Map<PartitionId, number>;
  sizeBytes: Map<PartitionId, number>;
  corruptSkipped: Map<PartitionId, number>;
  /** When the node started, and so began to count, in seconds. */
  startedAt: number | undefined;
  /** Summed over all topics. Narad reports it since 3.1. */
  dispatchBacklog: number | undefined;
}

export async function scrape(client: NaradClient, url: string): Promise<NodeGauges> {
  // A separate metrics listener is plain HTTP and needs no login, so the password must not be sent to it.
  const mayLogIn = url.startsWith("https:") || client.urls.api.some((base) => url.startsWith(`${base}/`));
  const reply = await client.expect({ method: "GET", base: url, path: "", login: mayLogIn ? undefined : null }, 200);
  return parseGauges(reply.body.toString());
}

export function parseGauges(text: string): NodeGauges {
  const series = (name: string): [labels: string, value: number][] =>
    [...text.matchAll(new RegExp(`^narad_${name}(\\{[^}]*\\})? (\\S+)`, "gm"))].map(([, labels, value]) => [
      labels ?? "",
      Number(value),
    ]);
  const byPartition = (name: string): Map<PartitionId, number> =>
    new Map(
      series(name).map(([labels, value]) => [
        partitionId(/\btopic="([^"]*)"/.exec(labels)?.[1] ?? "", Number(/\bpartition="(\d+)"/.exec(labels)?.[1])),
        value,
      ]),
    );
  return {
    lag: byPartition("consumer_lag_messages"),
    sizeBytes: byPartition("partition_size_bytes"),
    corruptSkipped: byPartition("consumer_corrupt_skipped_total"),
    startedAt: Number(/^process_start_time_seconds (\S+)/m.exec(text)?.[1]) || undefined,
    dispatchBacklog: series("ingress_dispatch_backlog_records")[0]?.[1],
  };
}
