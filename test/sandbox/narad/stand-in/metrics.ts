import type { Broker } from "./broker.ts";
import { NO_SUCH_PAGE, type Reply } from "./http.ts";
import type { Partition } from "./partition.ts";

export const GAUGE_REFRESH_MS = 5000;

const GAUGES: Record<string, (partition: Partition) => number> = {
  narad_acked_ahead_size: (partition) => partition.ackedAhead.size,
  narad_consumer_dropped_messages: (partition) => Math.max(partition.oldest - partition.frontier, 0),
  narad_consumer_lag_messages: (partition) => partition.end - partition.frontier,
  narad_inflight_size: (partition) => partition.inFlight,
  narad_partition_size_bytes: (partition) => partition.sizeBytes,
};

export function refreshGauges(broker: Broker): void {
  const { v3 } = broker.features;
  const families = Object.entries(GAUGES).map(([name, read]) =>
    family(
      name,
      "gauge",
      perPartition(broker, (partition) => (v3 || partition.opened ? read(partition) : undefined)),
    ),
  );
  if (v3) families.push(family("narad_ingress_dispatch_backlog_records", "gauge", [` ${broker.ingress.backlog}`]));
  families.push(family("narad_topics_total", "gauge", [` ${broker.topics.size}`]));
  broker.gauges = families.join("");
}

/** The counter is live, and has no series until it first counts. */
export function metricsPage(broker: Broker): Reply {
  if (broker.metricsHidden) return NO_SUCH_PAGE;
  const skipped = perPartition(broker, (partition) => partition.skipped || undefined);
  const started = family("process_start_time_seconds", "gauge", [` ${broker.startedAtMs / 1000}`]);
  return {
    status: 200,
    headers: { "content-type": "text/plain; version=0.0.4; charset=utf-8" },
    body: broker.gauges + family("narad_consumer_corrupt_skipped_total", "counter", skipped) + started,
  };
}

function perPartition(broker: Broker, read: (partition: Partition) => number | undefined): string[] {
  return [...broker.topics.values()].flatMap((topic) =>
    topic.partitions.flatMap((partition) => {
      const value = read(partition);
      if (value === undefined) return [];
      // Go's client writes a million and above with an exponent.
      const text = value < 1e6 ? value : value.toExponential().replace(/e\+(\d)$/, "e+0$1");
      return `{partition="${partition.index}",topic="${topic.name}"} ${text}`;
    }),
  );
}

function family(name: string, type: string, samples: string[]): string {
  if (samples.length === 0) return "";
  return `# TYPE ${name} ${type}\n${samples.map((sample) => `${name}${sample}\n`).join("")}`;
}
