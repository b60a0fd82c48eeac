import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { KubeConfig } from "@kubernetes/client-node";
import type { Logger } from "pino";
import { collectDefaultMetrics } from "prom-client";
import { type ListenAddress, serveHealth } from "../common/health-server.ts";
import { steerHeapGrowth } from "../common/heap-growth.ts";
import { KubeClient } from "../kube/client.ts";
import { operatorMetrics } from "./metrics/registry.ts";
import { readInstallId } from "./runtime/install-id.ts";
import { Election, type ElectionOptions } from "./runtime/lease.ts";
import { Operator, type OperatorOptions } from "./runtime/operator.ts";

export interface OperatorSettings
  extends Pick<OperatorOptions, "namespaces" | "allowlist" | "podIdentityNamespaces" | "dnsSuffixes" | "pods"> {
  lease: ElectionOptions;
  listen: ListenAddress;
  region: string | undefined;
}

/**
 * How long a new leader needs to hear from the brokers and the replicators. Until then every lag is unknown, so it
 * exports no metrics about resources.
 */
const SETTLE_MS = 10_000;

/** Runs one replica of the operator until `stop`. Throws if the leader lease is lost, which must end the process. */
export async function runOperator(settings: OperatorSettings, log: Logger, stop: AbortSignal): Promise<void> {
  steerHeapGrowth();
  const home = new KubeConfig();
  home.loadFromDefault();
  // Lease renewals get a short deadline, so that one lost request does not cost the lease.
  const election = new Election(new KubeClient(home, 4000), log, settings.lease);
  const leading = (): boolean => election.leading();
  const client = new KubeClient(home);
  const id = await readInstallId(client, settings.lease.namespace, log, stop);
  if (id === undefined) return;
  const operator = new Operator({ ...settings, home, client, log, leading, install: { id, region: settings.region } });
  let settledAtMs = Number.POSITIVE_INFINITY;
  const settled = (): boolean => performance.now() >= settledAtMs;
  const registry = operatorMetrics(operator.caches, { leading, settled, region: settings.region, nowMs: Date.now });
  collectDefaultMetrics({ register: registry });
  await serveHealth(settings.listen, registry, () => operator.synced());

  // Each kind adds a listener to `stop` for each watched namespace, which Node would report as a leak.
  setMaxListeners(0, stop);
  const watching = operator.watch(stop);
  while (!operator.synced() && !stop.aborted) await sleep(50);
  await election.acquire(stop);
  if (!stop.aborted) {
    log.info({ identity: settings.lease.identity, install: id }, "leading");
    operator.start();
    settledAtMs = performance.now() + SETTLE_MS;
    await election.hold(stop);
  }
  await operator.stop();
  await Promise.all([election.release(), watching]);
}
