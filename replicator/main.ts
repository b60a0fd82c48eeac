import type { Logger } from "pino";
import { collectDefaultMetrics } from "prom-client";
import { type ListenAddress, serveHealth } from "../common/health-server.ts";
import { steerHeapGrowth } from "../common/heap-growth.ts";
import type { AccessFile } from "../pod-contract/access-file.ts";
import { readAccessFile } from "./read-access.ts";
import { Replicator } from "./replicator.ts";
import { ReplicatorMetrics } from "./run/metrics.ts";

export interface ReplicatorSettings {
  accessFile: string;
  ordinal: number;
  listen: ListenAddress;
}

export async function runReplicator(settings: ReplicatorSettings, log: Logger, stop: AbortSignal): Promise<void> {
  steerHeapGrowth();
  const readAccess = (): Promise<AccessFile> => readAccessFile(settings.accessFile);
  const { link } = await readAccess();
  const metrics = new ReplicatorMetrics();
  metrics.registry.setDefaultLabels({ link });
  collectDefaultMetrics({ register: metrics.registry });
  // Ready whatever the brokers do: an outage is the link's state to report, and must not hold up a rollout.
  const server = await serveHealth(settings.listen, metrics.registry, () => true);
  const replicator = new Replicator({ ordinal: settings.ordinal, readAccess, log: log.child({ link }), metrics });
  stop.addEventListener("abort", () => replicator.stop());
  if (!stop.aborted) await replicator.run();
  server.close();
}
