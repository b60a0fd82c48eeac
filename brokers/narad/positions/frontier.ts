import { sum } from "../../../common/collections.ts";
import type { Known } from "../../../common/known.ts";
import { type Offsets, partitionId } from "../../api/model/offsets.ts";
import type { Consumed } from "../../api/pipe/source.ts";
import { GAUGE_REFRESH_MS, type NodeGauges } from "../gauges.ts";
import type { PartitionStats } from "../topics.ts";

/** One reading of a topic's bounds, with the local times between which it was taken. */
export interface BoundsReading {
  begunMs: number;
  endedMs: number;
  bounds: PartitionStats[];
}

export interface Scrape {
  begunMs: number;
  nodes: NodeGauges[];
}

/** One topic's offsets, by partition index. */
export function offsetsOfTopic(offsets: Offsets, topic: string): number[] {
  const found: number[] = [];
  for (let at = offsets[partitionId(topic, 0)]; at !== undefined; at = offsets[partitionId(topic, found.length)])
    found.push(at);
  return found;
}

export const METRICS_CURE = "List every node's metrics URL in the Cluster's spec.narad.metricsEndpoints.";

/**
 * A lower bound on each partition's ack frontier, the offset below which every record has been acknowledged. Narad
 * shows only the consumer lag: a gauge of the log's end minus the frontier. The gauge is subtracted from an end that
 * was read at least one gauge refresh earlier, because a later end would put the frontier too high.
 *
 * `history` has each topic's samples, oldest first. The last sample was taken after the scrape.
 */
export function ackFrontier(history: Map<string, BoundsReading[]>, scrape: Scrape): Known<Consumed> | "soon" {
  const consumed: Required<Pick<Consumed, "offsets" | "bounds" | "unreadable" | "countedSince" | "asOfMs">> = {
    offsets: {},
    bounds: {},
    unreadable: {},
    countedSince: {},
    asOfMs: scrape.begunMs,
  };
  for (const [topic, samples] of history) {
    const latest = samples.at(-1)?.bounds ?? [];
    const owners = new Set(latest.map((stats) => stats.owner)).size;
    if (owners > scrape.nodes.length) {
      return {
        unknown: `${topic} is spread over ${owners} nodes and ${scrape.nodes.length} can be scraped. ${METRICS_CURE}`,
      };
    }
    const sample = samples.findLast(({ endedMs }) => endedMs <= scrape.begunMs - GAUGE_REFRESH_MS);
    if (!sample) return "soon";
    consumed.asOfMs = Math.min(consumed.asOfMs, sample.begunMs);

    for (const [index, { oldest, end }] of latest.entries()) {
      const id = partitionId(topic, index);
      const earlier = sample.bounds[index];
      const reporting = scrape.nodes.filter((node) => node.lag.has(id));
      if (earlier && earlier.end > oldest && reporting.length === 0) {
        return { unknown: `No scraped node reports the consumer lag of ${id}. ${METRICS_CURE}` };
      }
      // A node whose gauge shows a smaller log than the sample is stale: it is a former owner, or has stopped
      // refreshing.
      const lags = reporting
        .filter((node) => earlier && (node.sizeBytes.get(id) ?? earlier.sizeBytes) >= earlier.sizeBytes)
        .map((node) => node.lag.get(id) ?? 0);
      const frontier = earlier && lags.length > 0 ? earlier.end - Math.max(...lags) : 0;
      consumed.offsets[id] = Math.max(frontier, oldest);
      consumed.bounds[id] = { oldest, end };
      consumed.unreadable[id] = sum(scrape.nodes.map((node) => node.corruptSkipped.get(id) ?? 0));
      const starts = reporting.flatMap(({ startedAt }) => startedAt ?? []);
      if (starts.length > 0) consumed.countedSince[id] = Math.max(...starts);
    }
  }
  return { value: consumed };
}
