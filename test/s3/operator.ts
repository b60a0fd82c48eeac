import { KubeConfig } from "@kubernetes/client-node";
import { onTestFinished } from "vitest";
import type { Connection } from "../../brokers/api/model/connection.ts";
import { mapValues } from "../../common/collections.ts";
import { KINDS } from "../../crds/schema/kinds.ts";
import type { Link } from "../../crds/schema/link.ts";
import { Operator } from "../../operator/runtime/operator.ts";
import { clientOf, silent } from "../kube/mock-api.ts";
import { memoryApi } from "../operator/memory-api.ts";
import { waitFor } from "../sandbox/process.ts";
import { uniqueName } from "../support/brokers.ts";
import { runReplicator } from "../support/replicator.ts";
import type { Archive } from "./harness.ts";

const PATIENCE_MS = 120_000;

export type Status = NonNullable<Link["status"]>;
export type Install = Awaited<ReturnType<typeof startInstall>>;

export const conditionOf = (status: Status, type: string) => status.conditions?.find((it) => it.type === type);

/** An install of its own that pairs one real broker with a real bucket. Its operator and pods run in this process. */
export async function startInstall(broker: Connection, archive: Pick<Archive, "connection" | "secret">) {
  // Brokers are shared with other tests, and only one install may run a namespace on a broker.
  const namespace = uniqueName("team");
  const api = await memoryApi(namespace);
  const home = new KubeConfig();
  home.loadFromClusterAndUser({ name: "mock", server: api.url, skipTLSVerify: true }, { name: "user" });
  const id = uniqueName("install");
  const operator = new Operator({
    home,
    client: clientOf(api.url, 10_000),
    log: silent,
    namespaces: [],
    allowlist: { hosts: [], ports: [] },
    podIdentityNamespaces: [],
    pods: { image: "understudy", imagePullSecrets: [] },
    install: { id },
    leading: () => true,
  });

  const pods = { running: new Set<() => Promise<void>>(), logged: [] as string[] };
  const started = new Map<string, () => Promise<void>>();
  const kubelet = setInterval(() => {
    const wanted = api.list("statefulsets").map(({ metadata }) => metadata.name);
    for (const name of wanted.filter((it) => !started.has(it))) {
      const mounted = async () => JSON.parse(atob(api.get("secrets", name)?.data?.["access.json"] ?? ""));
      started.set(name, runReplicator(0, mounted, pods).stop);
    }
    for (const [name, stop] of started) if (!wanted.includes(name) && started.delete(name)) void stop();
  }, 50);
  const stopper = new AbortController();
  onTestFinished(async () => {
    clearInterval(kubelet);
    stopper.abort();
    await Promise.all([operator.stop(), ...[...pods.running].map((stop) => stop())]);
  }, 60_000);

  function apply(kind: string, name: string, spec: object): void {
    const withDefaults = KINDS.find((it) => it.kind === kind)?.spec.parse(spec) as object;
    api.put(`${kind.toLowerCase()}s`, name, { spec: withDefaults });
  }

  function addCluster(name: string, { driver, endpoints, tls }: Connection, keys: Record<string, string>, more = {}) {
    api.put("secrets", name, { data: mapValues(keys, (it) => btoa(it)) });
    apply("Cluster", name, { driver, endpoints, tls, adminSecretRef: { name }, ...more });
  }

  const [brokerName, bucketName] = ["broker", "bucket"];
  const { driver, settings } = archive.connection;
  addCluster(brokerName, broker, { username: broker.login.username, password: broker.login.password });
  addCluster(bucketName, archive.connection, archive.secret, {
    [driver]: { ...(settings as object), segmentAge: "1s" },
  });
  apply("Remote", id, { clusters: [brokerName, bucketName] });
  void operator.watch(stopper.signal);
  await waitFor("the caches", () => operator.synced());
  operator.start();

  function addLink(source: string, topics: string[], spec: object) {
    const name = uniqueName("link");
    apply("ReplicationLink", name, { remote: id, source, mode: "readReplica", topics, ...spec });
    const status = () => (api.get("replicationlinks", name) as Link).status;
    return {
      key: `${namespace}/${name}`,
      async until(isSo: (status: Status) => unknown): Promise<Status> {
        const probe = () => (isSo(status() ?? {}) ? status() : undefined);
        return waitFor(`${name} to satisfy ${isSo}`, probe, PATIENCE_MS).catch((error: Error) => {
          throw new Error(`${error.message} It shows ${JSON.stringify(status())}`);
        });
      },
      delete: () => api.put("replicationlinks", name, { metadata: { deletionTimestamp: new Date().toISOString() } }),
    };
  }

  return {
    archive: (topics: string[], spec = {}) => addLink(brokerName, topics, spec),
    replica: (topics: string[], spec = {}) => addLink(bucketName, topics, spec),
    /** Gives the restore's result. */
    async restore(topics: string | string[], until?: string, prefix?: string): Promise<string> {
      const link = addLink(bucketName, [topics].flat(), { restore: { until, prefix } });
      return (await link.until(({ state }) => state === "restored")).cause ?? "";
    },
  };
}
