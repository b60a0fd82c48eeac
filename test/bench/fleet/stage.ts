import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import pLimit from "p-limit";
import { range } from "../../../common/collections.ts";
import { required } from "../../../common/required.ts";
import { resource, secret } from "../../e2e/manifests.ts";
import { kafkaClient } from "../../sandbox/kafka/client.ts";
import { startKafka } from "../../sandbox/kafka/start.ts";
import { kubeconfigFor } from "../../sandbox/kubeconfig.ts";
import { startKubernetes } from "../../sandbox/kubernetes.ts";
import { objectsIn } from "../../sandbox/objects.ts";
import { createAuthority } from "../../sandbox/pki.ts";
import { freePort, startProcess, waitFor } from "../../sandbox/process.ts";
import { startProxy } from "../../sandbox/proxy.ts";
import { inRepository } from "../../sandbox/repository.ts";
import { ensureTools } from "../../sandbox/tools.ts";
import type { BenchContext } from "../benchmark.ts";

export const NAMESPACE = "dr";
const AT_ONCE = 8;
export const PAIRS = [
  ["a", "b"],
  ["c", "d"],
] as const;
export const CLUSTERS = PAIRS.flat();
const APP = { username: "app", password: "a-long-enough-password" };

export type Stage = Awaited<ReturnType<typeof startStage>>;
export const linkName = (index: number): string => `link-${index}`;
export const pairOfLink = (index: number) => PAIRS[index % PAIRS.length] as (typeof PAIRS)[number];
export const siteOf = (cluster: string): string => `site-${cluster}`;

function chartNodeOptions(): string {
  const template = readFileSync(inRepository("charts/understudy/templates/deployment.yaml"), "utf8");
  return required(/name: NODE_OPTIONS\s+value: (.*)/.exec(template)?.[1], "the chart's NODE_OPTIONS");
}

/** Two pairs of real Kafka clusters, a real API server with a site for each, and the operator. No pod is ever run. */
export async function startStage({ dir, narrate }: BenchContext, cleanUp: (() => Promise<unknown>)[]) {
  const [tools, authority] = await Promise.all([ensureTools(join(dir, "bin"), narrate), createAuthority()]);
  const kubernetes = await startKubernetes({ dir, tools, authority, defaultNamespace: NAMESPACE });
  cleanUp.push(kubernetes.stop);
  const { api } = kubernetes;
  const objects = objectsIn(api, NAMESPACE);
  for (const file of readdirSync(inRepository("crds")).filter((name) => name.endsWith(".yaml"))) {
    const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${file.replace(/\.yaml$/, "")}`;
    const definition = load(readFileSync(inRepository(`crds/${file}`), "utf8")) as object;
    await api.call("PATCH", `${path}?fieldManager=bench`, definition, "application/apply-patch+yaml");
  }
  for (const name of [NAMESPACE, ...CLUSTERS.map(siteOf)])
    await api.call("POST", "/api/v1/namespaces", { metadata: { name } });

  async function startCluster(name: string) {
    const kafka = await startKafka({
      dir,
      name,
      authority,
      progress: narrate,
      properties: { "log.retention.check.interval.ms": 300_000, "log.cleaner.backoff.ms": 15_000 },
    });
    const site = await startProxy({ upstreamPort: kubernetes.port });
    const client = kafkaClient(kafka.endpoints.direct, kafka.admin);
    cleanUp.push(kafka.stop, site.close, client.close);
    await client.createUser(APP.username, APP.password);
    const kubeconfig = kubeconfigFor({ ...api.access, server: `https://127.0.0.1:${site.port}` }, siteOf(name));
    await objects.apply([
      secret(name, { ...kafka.admin, "ca.crt": authority.caPem, kubeconfig }),
      resource("Cluster", name, {
        driver: "kafka",
        endpoints: kafka.endpoints.tls,
        adminSecretRef: { name },
        tls: { caSecretRef: { name } },
        site: { kubeconfigSecretRef: { name } },
      }),
    ]);
    return { kafka, client, paths: [...kafka.proxies, site] };
  }

  const clusters = {} as Record<(typeof CLUSTERS)[number], Awaited<ReturnType<typeof startCluster>>>;
  for (const pair of PAIRS) {
    for (const [name, started] of await Promise.all(pair.map(async (it) => [it, await startCluster(it)] as const)))
      clusters[name] = started;
    await objects.apply([resource("Remote", pair.join("-"), { clusters: pair })]);
  }

  const port = await freePort();
  const flags = [
    "--replicator-image=none",
    `--lease-namespace=${NAMESPACE}`,
    "--listen-host=127.0.0.1",
    `--listen-port=${port}`,
  ];
  const operator = startProcess([process.execPath, inRepository("dist/cmd/understudy.js"), "operator", ...flags], {
    env: { KUBECONFIG: kubernetes.kubeconfig, NODE_OPTIONS: chartNodeOptions() },
    logFile: join(dir, "logs/operator.log"),
  });
  cleanUp.push(() => operator.stop(20_000));
  await waitFor("the operator", async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).ok);

  /** Each has its own plan, with a consumer, a producer and an alias. The topics are made on both sides. */
  async function addLinks(from: number, to: number, topicsPerLink: number): Promise<void> {
    await pLimit(AT_ONCE).map(range(from, to), async (index) => {
      const [name, [source, target]] = [linkName(index), pairOfLink(index)];
      const topics = range(0, topicsPerLink).map((topic) => `${name}.topic-${topic}`);
      await Promise.all([source, target].map((it) => createTopics(clusters[it].client, topics)));
      await allowApplication(clusters[source].client, topics);
      await objects.apply([deployment(`${name}-worker`, 2), deployment(`${name}-web`, 1)], siteOf(source));
      await objects.apply([deployment(`${name}-worker`, 0), deployment(`${name}-web`, 1)], siteOf(target));
      await objects.apply([
        resource("ReplicationLink", name, { remote: `${source}-${target}`, source, topics }),
        resource("FailoverPlan", name, {
          links: [name],
          active: source,
          epoch: 1,
          consumers: [{ kind: "Deployment", name: `${name}-worker` }],
          producers: [{ kind: "Deployment", name: `${name}-web` }],
          alias: { name: `${name}-broker` },
        }),
      ]);
    });
  }

  return { ...objects, clusters, operator, addLinks };
}

type Client = ReturnType<typeof kafkaClient>;

async function createTopics(client: Client, topics: string[]): Promise<void> {
  await (await client.admin()).createTopics({
    topics: topics.map((topic) => ({ topic, numPartitions: 1 })),
    waitForLeaders: false,
  });
}

function allowApplication(client: Client, topics: string[]): Promise<void> {
  const acls = topics.flatMap((name) =>
    (["read", "write"] as const).map((operation) => ({
      user: APP.username,
      resource: "topic" as const,
      name,
      operation,
    })),
  );
  return client.createAcls(acls);
}

function deployment(name: string, replicas: number): object {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: "app", image: "none" }] } };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name },
    spec: { replicas, selector: { matchLabels: labels }, template },
  };
}
