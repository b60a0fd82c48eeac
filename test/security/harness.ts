import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { KubeConfig } from "@kubernetes/client-node";
import { onTestFinished } from "vitest";
import type { Broker } from "../../brokers/api/broker.ts";
import type { Allowlist, Connection } from "../../brokers/api/model/connection.ts";
import { connect } from "../../brokers/drivers.ts";
import { systemClock } from "../../common/clock.ts";
import { mapValues } from "../../common/collections.ts";
import type { Cluster } from "../../crds/schema/cluster.ts";
import type { Secret } from "../../kube/secrets.ts";
import type { ClusterInput } from "../../operator/decide/cluster/decide.ts";
import { decideCluster } from "../../operator/decide/cluster/decide.ts";
import type { Outcome } from "../../operator/decide/model/conditions.ts";
import type { Cache } from "../../operator/observe/caches.ts";
import { ConnectionPool } from "../../operator/observe/connection-pool.ts";
import { InputBuilder } from "../../operator/runtime/inputs/builder.ts";
import { type Call, mockApi, reply, silent } from "../kube/mock-api.ts";

export const LOGIN = { username: "admin", password: "PASSWORD-MARKER" };

/** A loopback port that counts who dials it, and hangs up. */
export async function listener(): Promise<{ port: number; dials: number }> {
  const seen = { port: 0, dials: 0 };
  const server = createServer((socket) => {
    seen.dials++;
    socket.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  seen.port = (server.address() as AddressInfo).port;
  return seen;
}

export function open(connection: Connection): Broker {
  const broker = connect(connection);
  onTestFinished(broker.close);
  return broker;
}

export function kubeconfig(server: string): string {
  return JSON.stringify({
    "current-context": "site",
    clusters: [{ name: "c", cluster: { server, "insecure-skip-tls-verify": true } }],
    users: [{ name: "u", user: { token: "TOKEN-MARKER" } }],
    contexts: [{ name: "site", context: { cluster: "c", user: "u" } }],
  });
}

function metadataOf(key: string): Cluster["metadata"] {
  const [namespace = "", name = ""] = key.split("/");
  return { namespace, name, uid: key, resourceVersion: "1", creationTimestamp: "" };
}

function cacheOf<T extends Pick<Cluster, "metadata">>(items: T[]): Cache<T> {
  const list = (namespace?: string): T[] => items.filter((it) => !namespace || it.metadata.namespace === namespace);
  return { list, get: (namespace, name) => list(namespace).find((it) => it.metadata.name === name) };
}

export interface Watched {
  /** What the operator asked of its own API server. */
  homeCalls: Call[];
  seen(): ClusterInput;
  outcome(): Outcome;
}

/** The operator's real monitors and decision for the Cluster `shop/a`. `secrets` are by `namespace/name`. */
export async function watchCluster(
  spec: Omit<Cluster["spec"], "adminSecretRef">,
  secrets: Record<string, Record<string, string>>,
  allowlist: Allowlist = { hosts: [], ports: [] },
): Promise<Watched> {
  const api = await mockApi((_, response) => reply(response, {}, 404));
  const home = new KubeConfig();
  home.loadFromString(kubeconfig(api.url));
  const cluster: Cluster = { metadata: metadataOf("shop/a"), spec: { ...spec, adminSecretRef: { name: "admin" } } };
  const stored = Object.entries(secrets).map(
    ([key, values]): Secret => ({ metadata: metadataOf(key), data: mapValues(values, (it) => btoa(it)) }),
  );
  const none = cacheOf<never>([]);
  const pool = new ConnectionPool({
    allowlist,
    home,
    log: silent,
    leading: () => true,
    wake: () => undefined,
    clock: systemClock,
  });
  const inputs = new InputBuilder(
    { clusters: cacheOf([cluster]), secrets: cacheOf(stored), remotes: none, links: none, plans: none },
    pool,
    { image: "understudy", imagePullSecrets: [] },
  );
  onTestFinished(() => pool.stop());
  const seen = (): ClusterInput =>
    inputs.cluster(cluster, {
      resourceKey: "Cluster/shop/a",
      now: { ms: Date.now(), monotonicMs: performance.now() },
      deletingForMs: undefined,
    });
  const outcome = (): Outcome => {
    const decision = decideCluster(seen());
    pool.submit("Cluster/shop/a", "shop", { ...decision, actions: [] });
    return decision.outcome;
  };
  return { homeCalls: api.calls, seen, outcome };
}
