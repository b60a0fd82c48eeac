import { KubeConfig } from "@kubernetes/client-node";
import { onTestFinished } from "vitest";
import { mapValues } from "../../common/collections.ts";
import type { Resource } from "../../crds/schema/common.ts";
import { KINDS } from "../../crds/schema/kinds.ts";
import type { Link } from "../../crds/schema/link.ts";
import { Operator } from "../../operator/runtime/operator.ts";
import { progressKey } from "../../pod-contract/progress.ts";
import { SigningKey } from "../../pod-contract/signing.ts";
import { clientOf, silent } from "../kube/mock-api.ts";
import { waitFor } from "../sandbox/process.ts";
import { startTestNarad, type TestNarad } from "../support/brokers.ts";
import { runReplicator } from "../support/replicator.ts";
import { memoryApi } from "./memory-api.ts";

export type Rig = Awaited<ReturnType<typeof startRig>>;

const PATIENCE_MS = 90_000;
const pluralOf = (kind: string) => `${kind.toLowerCase()}s`;

/**
 * The whole operator and its replicators in this process, over an API server in memory and two brokers, which it stops.
 * A test that runs beside others must pass its own `onTestFinished`.
 */
export async function startRig(brokers?: [TestNarad, TestNarad], atEnd = onTestFinished) {
  const api = await memoryApi("dr", atEnd);
  const [a, b] = brokers ?? [await startTestNarad("a", "3.2"), await startTestNarad("b", "3.2")];
  const home = new KubeConfig();
  home.loadFromClusterAndUser({ name: "mock", server: api.url, skipTLSVerify: true }, { name: "user" });
  const operator = new Operator({
    home,
    client: clientOf(api.url, 10_000, {}, atEnd),
    log: silent,
    namespaces: [],
    allowlist: { hosts: ["127.0.0.1"], ports: [] },
    podIdentityNamespaces: [],
    pods: { image: "understudy", imagePullSecrets: [] },
    install: { id: "rig" },
    leading: () => true,
  });

  const pods = { running: new Set<() => Promise<void>>(), logged: [] as string[] };
  const started = new Map<string, { stop(): Promise<void> }>();
  const kubelet = setInterval(() => {
    for (const [name, pod] of started) {
      if (api.get("statefulsets", name)) continue;
      started.delete(name);
      void pod.stop();
    }
    for (const { metadata } of api.list("statefulsets").filter((it) => !started.has(it.metadata.name))) {
      const mounted = async () => JSON.parse(atob(api.get("secrets", metadata.name)?.data?.["access.json"] ?? ""));
      started.set(metadata.name, runReplicator(0, mounted, pods));
    }
  }, 50);
  const stopper = new AbortController();
  atEnd(async () => {
    clearInterval(kubelet);
    stopper.abort();
    api.faults.answer = undefined;
    for (const broker of [a, b]) if (broker.hasStandIn) broker.standIn.intercept(undefined);
    await Promise.all([operator.stop(), ...[...pods.running].map((stop) => stop())]);
    await Promise.all([a.stop(), b.stop()]);
  }, 60_000);

  function apply(kind: string, name: string, spec: object): void {
    const withDefaults = KINDS.find((it) => it.kind === kind)?.spec.parse(spec) as object;
    api.put(pluralOf(kind), name, { spec: withDefaults });
  }

  function addCluster(name: string, { url, connection }: Pick<TestNarad, "url" | "connection">): void {
    const { username, password } = connection.login;
    api.put("secrets", name, { data: mapValues({ username, password }, (it) => btoa(it)) });
    const endpoints = connection.endpoints.length > 1 ? connection.endpoints : [url];
    apply("Cluster", name, { driver: "narad", endpoints, adminSecretRef: { name }, tls: { disabled: true } });
  }

  /** As the API server holds it. */
  const get = <R extends Resource>(kind: string, name: string) => api.get(pluralOf(kind), name) as R | undefined;
  const condition = (kind: string, name: string, type = "Ready") =>
    get(kind, name)?.status?.conditions?.find((it) => it.type === type);

  async function until(kind: string, name: string, reason: string, type = "Ready") {
    const wanted = () => (condition(kind, name, type)?.reason === reason ? condition(kind, name, type) : undefined);
    return waitFor(`${kind} ${name} to show ${reason}`, wanted, PATIENCE_MS).catch((error: Error) => {
      throw new Error(`${error.message} It shows ${JSON.stringify(condition(kind, name, type))}`);
    });
  }

  /** A link on a new topic of that name, which the user `shop` writes. */
  async function addLink(name: string, spec: object = {}): Promise<void> {
    await a.client.createTopic(name);
    const grants = (await a.client.user("shop"))?.grants ?? [];
    await a.client.request("PUT", "/v1/users/shop/grants", {
      grants: [...grants, { action: "produce", patterns: [name] }],
    });
    apply("ReplicationLink", name, { remote: "a-b", source: "a", topics: [name], from: "earliest", ...spec });
  }

  function addPlan(name: string, spec: object = {}): void {
    const clients = [{ user: "shop", passwordSecretRef: { name: "shop" } }];
    apply("FailoverPlan", name, { links: [name], active: "a", epoch: 1, clients, ...spec });
  }

  /** The topic of the link's own progress journal on b. */
  function journalOf(link: string): Promise<string> {
    const find = async () =>
      (await b.client.topicNames()).find((it) => it.startsWith(`understudy.progress.dr.${link}.`));
    return waitFor(`the journal of ${link}`, find);
  }

  /** What a pod of a later release would write for the link. */
  async function writeNewerProgress(link: string): Promise<void> {
    const accessFiles = api.list("secrets").flatMap(({ data }) => data?.["access.json"] ?? []);
    const access = accessFiles.map((it) => JSON.parse(atob(it))).find((it) => it.link === `dr/${link}`);
    const head = { key: progressKey(access.link, 0), version: 2 ** 40 };
    const signed = new SigningKey(access.signingKey).sign({ ...head, value: {}, newer: { format: 2, stored: "" } });
    await b.client.produce(
      await journalOf(link),
      { format: 2, ...head, ...(signed.value as object) },
      { partition: 0 },
    );
  }

  const shop = { username: "shop", password: "a-long-enough-password" };
  await a.client.createUser(shop.username, shop.password, []);
  api.put("secrets", "shop", { data: { password: btoa(shop.password) } });
  addCluster("a", a);
  addCluster("b", b);
  apply("Remote", "a-b", { clusters: ["a", "b"] });
  void operator.watch(stopper.signal);
  await waitFor("the caches", () => operator.synced());
  operator.start();

  return {
    a,
    b,
    api,
    apply,
    addCluster,
    addLink,
    addPlan,
    journalOf,
    writeNewerProgress,
    condition,
    until,
    podLog: () => pods.logged.join(""),
    link: (name: string) => get<Link>("ReplicationLink", name)?.status,
    force: (plan: string) => api.put("failoverplans", plan, { spec: { active: "b", epoch: 2, presumeLost: "a" } }),
    untilCopied: (topic: string, count: number) =>
      waitFor(`${count} copies of ${topic}`, () => b.standIn.records(topic).length >= count, PATIENCE_MS),
    /** The topics that the application may write on a side. */
    async writable({ client }: Pick<TestNarad, "client">): Promise<string[]> {
      const grants = (await client.user("shop"))?.grants ?? [];
      return grants.flatMap(({ action, patterns = [] }) => (action === "produce" ? patterns : [])).sort();
    },
  };
}
