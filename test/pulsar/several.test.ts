import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { connect } from "../../brokers/drivers.ts";
import { range } from "../../common/collections.ts";
import { planControls } from "../demo/plan.ts";
import { resource, useWorld } from "../e2e/world.ts";
import { pairManifest } from "../sandbox/apps/manifest.ts";
import type { Broker } from "../sandbox/driver.ts";
import { startProcess, waitFor } from "../sandbox/process.ts";
import { pulsarClient } from "../sandbox/pulsar/client.ts";
import type { RunningCluster } from "../sandbox/pulsar/cluster/start.ts";
import { ensurePulsar } from "../sandbox/pulsar/install.ts";
import { inRepository } from "../sandbox/repository.ts";
import { slowTest, TOO_SLOW } from "./slow.ts";
import { pulsarSockets } from "./sockets.ts";

function clientFor(broker: Broker) {
  const { directUrl, admin, nodes, issueLogin, settings } = broker as RunningCluster;
  const driverAt = (url: string) => {
    const driver = connect({ driver: "pulsar", endpoints: [url], tls: { disabled: true }, settings, login: admin });
    onTestFinished(driver.close);
    return driver;
  };
  const brokerUrls = nodes.map(({ host, webPort }) => `http://${host}:${webPort}`);
  return { ...pulsarClient(directUrl, admin), ...pulsarSockets(directUrl, admin), issueLogin, brokerUrls, driverAt };
}

// Three brokers and bookies a side, behind Pulsar's proxy.
const world = useWorld({ driver: "pulsar", nodes: 3 }, clientFor, TOO_SLOW);
const TOPIC = "public/default/spread";

slowTest("a topic is read through the proxy, and through each broker's redirects", async () => {
  const { sandbox, a } = world();
  await a.createTopic(TOPIC, 6);
  await a.subscribe(TOPIC, "ledger");
  for (const url of [sandbox.regions.a.directUrl, ...a.brokerUrls]) {
    const driver = a.driverAt(url);
    expect((await driver.describe()).nodes).toBe(3);
    expect((await driver.topics([TOPIC])).get(TOPIC)).toMatchObject({ value: { partitions: 6 } });
  }
});

slowTest("the zone audit reads the racks, the quorums, the journals and the disks", async () => {
  const { sandbox, a } = world();
  const audit = () => a.driverAt(sandbox.regions.a.directUrl).auditZones?.([TOPIC]);
  // The sandbox's bookies do not sync their journals.
  expect(await audit()).toMatchObject({
    zones: ["zone-1", "zone-2", "zone-3"],
    faults: [{ reason: "JournalOff" }],
    unknown: [],
    disks: { value: { length: 3 } },
  });
  const quorums = { bookkeeperEnsemble: 3, bookkeeperWriteQuorum: 2, bookkeeperAckQuorum: 2 };
  await a.call("POST", `persistent/${TOPIC}/persistence`, quorums);
  await waitFor("TooFewBookies", async () => (await audit())?.faults.some(({ reason }) => reason === "TooFewBookies"));
  await a.call("DELETE", `persistent/${TOPIC}/persistence`);
});

slowTest("a revoked permission is listed until every broker refuses, even one that is frozen", async () => {
  const { sandbox, a } = world();
  const { admin, directUrl, nodes } = sandbox.regions.a as Broker as RunningCluster;
  const { access } = a.driverAt(directUrl);
  const login = a.issueLogin("revoked");
  const grants = [{ user: "revoked", right: "write", resource: TOPIC }] as const;
  const isListed = async () => (await access.list()).grants.some(({ user }) => user === "revoked");
  const writeToEach = () =>
    Promise.all(a.brokerUrls.map((url) => pulsarSockets(url, admin).produce(TOPIC, ["x"], login)));
  await access.set(grants, true);
  expect(await writeToEach()).toEqual([true, true, true]);

  const fromMs = performance.now();
  await access.set(grants, false);
  console.log(`Revoked on every broker in ${Math.round(performance.now() - fromMs)} ms.`);
  expect(await isListed()).toBe(false);
  expect(await writeToEach()).toEqual([false, false, false]);

  const [first = "", second = ""] = a.brokerUrls;
  const direct = connect({ driver: "pulsar", endpoints: [first, second], tls: { disabled: true }, login: admin });
  onTestFinished(direct.close);
  const wide = [{ user: "frozen", right: "write", resource: "public/default/*" }] as const;
  const isWideListed = async () => (await direct.access.list()).grants.some(({ user }) => user === "frozen");
  await direct.access.set(wide, true);
  await isWideListed();
  nodes[2]?.broker.signal("SIGSTOP");
  try {
    await direct.access.set(wide, false);
    expect(await isWideListed()).toBe(true);
  } finally {
    nodes[2]?.broker.signal("SIGCONT");
  }
  await waitFor("the grant to go", async () => !(await isWideListed()));
});

slowTest("Pulsar's own client follows a move by the alias, without a restart", async () => {
  const { sandbox, a, b } = world();
  const topic = "public/default/followed";
  await a.createTopic(topic);
  await a.subscribe(topic, "ledger");
  await a.grant(topic, "app", ["produce"]);
  await sandbox.apply(pairManifest(sandbox));
  const urlOf = (side: "a" | "b") => `pulsar+ssl://localhost:${sandbox.regions[side].inbound?.port}`;
  for (const side of ["a", "b"] as const)
    await sandbox.patch("Cluster", side, { spec: { pulsar: { brokerServiceUrl: urlOf(side) } } });
  await sandbox.apply([
    resource("ReplicationLink", "followed", { remote: "a-b", source: "a", topics: [topic] }),
    resource("FailoverPlan", "followed", { links: ["followed"], active: "a", epoch: 1, alias: { name: "followed" } }),
  ]);
  const plan = planControls(sandbox, "followed");
  await plan.untilProtected();

  // Stands for a web server on which the alias's ConfigMap is mounted.
  const provider = createServer(async (_, response) =>
    response.end((await sandbox.get("ConfigMap", "followed").catch(() => undefined))?.data?.["failover.json"]),
  );
  await once(provider.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void provider.close().closeAllConnections());
  const providerUrl = `http://127.0.0.1:${(provider.address() as AddressInfo).port}/failover.json`;
  const logFile = join(sandbox.dir, "logs/failover-client.log");
  const env = { TOKEN: a.issueLogin("app").password, CA_FILE: String(sandbox.regions.a.settings?.trustCertsFile) };
  const command = [
    ...(await ensurePulsar()),
    inRepository("test/pulsar/Failover.java"),
    urlOf("a"),
    providerUrl,
    topic,
  ];
  const client = startProcess(command, { env, logFile });
  onTestFinished(() => client.stop());
  const acknowledged = () => readFileSync(logFile, "utf8").match(/^acknowledged /gm)?.length ?? 0;
  await waitFor("the client to write to a", () => acknowledged() > 0);

  await plan.move({ active: "b", epoch: 2, presumeLost: null });
  const count = acknowledged() + 5;
  await waitFor("the client to write to b", () => acknowledged() >= count);
  expect(await b.consumeAll(topic, "ledger")).toEqual(expect.arrayContaining(range(0, count).map(String)));
});
