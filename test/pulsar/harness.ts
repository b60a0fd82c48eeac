import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Connection } from "../../brokers/api/model/connection.ts";
import { type Cluster, groupOf, type Harness, type Seen } from "../contract/harness.ts";
import { type Authority, createAuthority } from "../sandbox/pki.ts";
import { pulsarClient } from "../sandbox/pulsar/client.ts";
import { type PulsarOptions, startPulsar } from "../sandbox/pulsar/start.ts";
import { TOO_SLOW } from "./slow.ts";
import { type Delivery, pulsarSockets } from "./sockets.ts";

export type TestPulsar = Awaited<ReturnType<typeof startTestPulsar>>;

let authority: Promise<Authority> | undefined;

/** One cluster, which the driver reaches over TLS, with clients that share no code with it. */
export async function startTestPulsar(name: string, config?: PulsarOptions["config"]) {
  authority ??= createAuthority();
  const dir = mkdtempSync(join(tmpdir(), "understudy-pulsar-"));
  const running = await startPulsar({ dir, name, authority: await authority, config });
  const { url, directUrl, admin, settings } = running;
  const tls = { disabled: false, ca: (await authority).caPem };
  const connection: Connection = { driver: "pulsar", endpoints: [url], tls, settings, login: admin };
  const [client, sockets] = [pulsarClient(directUrl, admin), pulsarSockets(directUrl, admin)];
  const seen = (partition: number, deliveries: Delivery[]): Seen[] =>
    deliveries.map(({ payload }) => ({ partition, key: undefined, payload: Buffer.from(payload, "base64") }));

  const cluster: Cluster = {
    connection,
    issueLogin: running.issueLogin,
    produce: (topic, { payload, partition = 0 }, login) =>
      sockets.produce(`${topic}-partition-${partition}`, [payload], login),
    consume: async (topic, partition, count) =>
      seen(partition, await sockets.consume(`${topic}-partition-${partition}`, groupOf(topic), count)),
    // The clauses that apply write to the first partition only.
    read: async (topic, count) => seen(0, await sockets.read(`${topic}-partition-0`, count)),
    writeToJournal: (journal, payload) =>
      client.call("PUT", `namespaces/understudy/${name}.${journal}/properties`, { [randomUUID()]: payload.toString() }),
    deleteTopic: (topic) => client.call("DELETE", `persistent/${topic}/partitions?force=true`),
    async stop() {
      await running.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
  return { name, dir, running, client, sockets, cluster };
}

export const PULSAR_HARNESS: Harness = {
  name: "real Pulsar",
  driver: "pulsar",
  unavailable: async () => TOO_SLOW,
  release: /^Pulsar 4\./,
  capabilities: ["replicatedSubscriptions"],
  settings: {
    initial: { messageTTL: 500_000, maxMessageSize: 100_000, retentionSizeInMB: 50 },
    changed: { messageTTL: 700_000, maxMessageSize: null, deduplicationEnabled: true, retentionSizeInMB: -1 },
    fixed: { partitioned: true },
  },
  start: async (role) => (await startTestPulsar(role)).cluster,
};
