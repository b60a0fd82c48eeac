import { expect } from "vitest";
import type { Link } from "../../crds/schema/link.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import { writeManifests } from "../../plugin/manifests.ts";
import { planControls } from "../demo/plan.ts";
import { runDemo } from "../demo/run.ts";
import { conditionOf, resource, secret, useWorld } from "../e2e/world.ts";
import { installShop, type Shop } from "../sandbox/apps/shop.ts";
import type { Broker } from "../sandbox/driver.ts";
import { waitFor } from "../sandbox/process.ts";
import { pulsarClient } from "../sandbox/pulsar/client.ts";
import { slowTest, TOO_SLOW } from "./slow.ts";
import { pulsarSockets, textsOf } from "./sockets.ts";

function clientFor({ directUrl, admin, issueLogin = () => admin }: Broker) {
  return { ...pulsarClient(directUrl, admin), ...pulsarSockets(directUrl, admin), issueLogin };
}

// The tests are one story, in one sandbox.
const world = useWorld({ driver: "pulsar" }, clientFor, TOO_SLOW);
let shop: Shop;

const untilLink = (name: string, isSo: (link: Link) => unknown) => world().until<Link>("ReplicationLink", name, isSo);

slowTest("a replicator that cannot connect reads as unknown lag, and no planned move would be made", async () => {
  const { sandbox, untilCondition } = world();
  shop = await installShop(sandbox, { rate: 10 });
  await sandbox.apply(shop.manifest);
  await planControls(sandbox, shop.names.plan).untilProtected();

  sandbox.regions.b.inbound?.refuse();
  const link = await untilLink(shop.names.link, ({ status }) => status?.state === "disconnected");
  expect([link.status?.lagRecords, link.status?.lagSeconds]).toEqual([undefined, undefined]);
  expect(conditionOf(link, "RecoveryPointMet")?.status).not.toBe("True");
  await untilCondition("FailoverPlan", shop.names.plan, "FailoverReady", "False");

  sandbox.regions.b.inbound?.heal();
  await untilLink(shop.names.link, ({ status }) => status?.state === "running" && status.lagSeconds === 0);
});

slowTest("a region loss, a forced failover, the region's return and a planned failback lose nothing", async () => {
  const { sandbox } = world();
  const options = { shop, records: 0, steadyMs: 3000, betweenStagesMs: 3000, narrate: () => undefined };
  const report = await runDemo(sandbox, options);
  expect(report.failures).toEqual([]);
  expect(report.lost).toBe(0);
  expect(report.stranded).toBeGreaterThan(0);
  expect((await sandbox.get<Plan>("FailoverPlan", shop.names.plan))?.status?.history).toMatchObject([
    { epoch: 3, kind: "planned", outcome: "completed" },
    { epoch: 2, kind: "forced", outcome: "completed" },
  ]);
});

slowTest(
  "a move of a prefix gives a namespace's users their rights topic by topic, and names them unfenceable",
  async () => {
    const { sandbox, a, b } = world();
    const [wide, narrow] = [a.issueLogin("wide"), a.issueLogin("narrow")];
    await a.call("PUT", "tenants/billing", { allowedClusters: ["a"] });
    await a.call("PUT", "namespaces/billing/eu");
    await a.call("POST", "namespaces/billing/eu/permissions/wide", ["produce"]);
    const topic = "billing/eu/invoices.paid";
    await a.createTopic(topic);
    await a.subscribe(topic, "ledger");
    await a.grant(topic, "narrow", ["produce"]);
    await a.produce(topic, ["unconsumed"]);
    await sandbox.apply([
      resource("ReplicationLink", "billing", {
        remote: "a-b",
        source: "a",
        topics: ["persistent://billing/eu/invoices.*"],
      }),
      resource("FailoverPlan", "billing", { links: ["billing"], active: "a", epoch: 1 }),
    ]);
    const plan = planControls(sandbox, "billing");
    await plan.untilProtected();
    expect(await b.produce(topic, ["too early"], narrow)).toBe(false);

    await plan.move({ active: "b", epoch: 2, presumeLost: null });
    expect(await a.produce(topic, ["too late"], narrow)).toBe(false);
    for (const login of [wide, narrow]) expect(await b.produce(topic, [login.username], login)).toBe(true);
    expect(textsOf(await b.consume(topic, "ledger", 3))).toEqual(["unconsumed", "wide", "narrow"]);
    const { status } = (await sandbox.get<Plan>("FailoverPlan", "billing")) ?? {};
    expect(status?.unfenceable).toContain("wide on a (may write billing/eu/*)");
  },
);

slowTest("activeActive gives each side the other's records, once", async () => {
  const { sandbox, a, b, untilCondition } = world();
  const topic = "public/default/chat";
  await a.createTopic(topic);
  await a.subscribe(topic, "keeper");
  await a.produce(topic, ["before"]);
  await sandbox.apply([
    resource("ReplicationLink", "chat", { remote: "a-b", source: "a", topics: ["chat"], mode: "activeActive" }),
  ]);
  await untilCondition("ReplicationLink", "chat", "Ready", "True");

  const expected = ["before"];
  for (const [text, side] of [
    ["from b", b],
    ["from a", a],
    ["last", b],
  ] as const) {
    await side.produce(topic, [text]);
    expected.push(text);
    for (const reader of [a, b])
      expect(textsOf(await reader.read(topic, expected.length)).sort()).toEqual(expected.toSorted());
  }
});

slowTest(
  "a standby's topic that is deleted stalls its link, and once accepted no planned move is made until what it lacks is consumed",
  async () => {
    const { sandbox, a, b, until, untilCondition } = world();
    const topic = "public/default/mail";
    await a.createTopic(topic);
    await a.subscribe(topic, "sender");
    await a.grant(topic, "mailer", ["produce"]);
    await a.produce(topic, ["old"]);
    await sandbox.apply([
      resource("ReplicationLink", "mail", { remote: "a-b", source: "a", topics: [topic] }),
      resource("FailoverPlan", "mail", { links: ["mail"], active: "a", epoch: 1 }),
    ]);
    await planControls(sandbox, "mail").untilProtected();
    await b.call("DELETE", `persistent/${topic}?force=true`);

    const stalled = await untilLink("mail", (link) => conditionOf(link, "Stalled")?.reason.startsWith("Target"));
    const acceptance = /"(.+)"/.exec(conditionOf(stalled, "Stalled")?.message ?? "")?.[1];
    await sandbox.patch("ReplicationLink", "mail", { spec: { acceptReplaced: [acceptance] } });
    await untilCondition("ReplicationLink", "mail", "Ready", "True");
    await until("FailoverPlan", "mail", (plan) =>
      conditionOf(plan, "FailoverReady")?.message.includes(`b lacks what ${topic}`),
    );
    await untilCondition("FailoverPlan", "mail", "FailoverReady", "False");
    await a.produce(topic, ["new"]);
    expect(textsOf(await b.read(topic, 1))).toEqual(["new"]);

    expect(textsOf(await a.consume(topic, "sender", 1))).toEqual(["old"]);
    // Pulsar's own markers are in the backlog too, until a consumer is there to pass them.
    const consumer = await a.attach(topic, "sender");
    const ready = await until<Plan>(
      "FailoverPlan",
      "mail",
      (plan) => conditionOf(plan, "FailoverReady")?.status === "True",
    );
    await consumer.close();
    expect(ready.status?.caveats ?? []).not.toContainEqual(expect.stringContaining("lacks"));
  },
);

slowTest("consumers on the standby keep replication from being turned on, until they stop", async () => {
  const { sandbox, a, b, untilCondition } = world();
  const topic = "public/default/jobs";
  for (const side of [a, b]) await side.createTopic(topic);
  await a.subscribe(topic, "runner");
  await a.produce(topic, ["job"]);
  const consumer = await b.attach(topic, "runner");
  await sandbox.apply([resource("ReplicationLink", "jobs", { remote: "a-b", source: "a", topics: [topic] })]);
  await untilLink("jobs", (link) => conditionOf(link, "Stalled")?.reason === "TargetHasConsumers");
  expect(await a.call("GET", `persistent/${topic}/replication?applied=true`)).toEqual(["a"]);

  await consumer.close();
  await untilCondition("ReplicationLink", "jobs", "FollowingAcks", "True");
  expect(textsOf(await b.read(topic, 1))).toEqual(["job"]);
  expect(await b.call("GET", `persistent/${topic}/inactiveTopicPolicies`)).toMatchObject({
    deleteWhileInactive: false,
  });
});

slowTest("deleting every resource leaves the topics, their records and their replication", async () => {
  const { sandbox, a, b } = world();
  const topics = () =>
    Promise.all(
      [a, b].map(async (side) =>
        [...(await side.topics("public/default")), ...(await side.topics("billing/eu"))].sort(),
      ),
    );
  const before = await topics();
  for (const kind of ["drplan", "drlink", "drremote", "drcluster"])
    await sandbox.kubectl(["delete", kind, "--all", "--timeout=120s"]);

  const topic = "billing/eu/invoices.paid";
  // Loading a topic is when Pulsar checks whether it should still have it.
  for (const side of [a, b]) await side.call("PUT", `persistent/${topic}/unload`);
  await b.produce(topic, ["afterwards"]);
  expect(textsOf(await a.read(topic, 4))).toEqual(["unconsumed", "wide", "narrow", "afterwards"]);
  expect(await topics()).toEqual(before);
});

slowTest("what init writes protects a topic, given only the Secrets that it names", async () => {
  const { sandbox, a, b } = world();
  const topic = "public/default/tickets";
  await a.createTopic(topic);
  await a.subscribe(topic, "desk");
  await a.grant(topic, "kiosk", ["produce"]);
  await a.produce(topic, ["first"]);
  const side = (name: "a" | "b") => ({ name, endpoints: [sandbox.regions[name].directUrl] });
  const lists = { topics: [topic], clients: ["kiosk"], consumers: [], producers: [] };
  const manifests = writeManifests({
    name: "tickets",
    driver: "pulsar",
    source: side("a"),
    standby: side("b"),
    plaintext: true,
    ...lists,
  });
  // The sandbox has made the others.
  await sandbox.apply([secret("kiosk-token", { token: `${a.issueLogin("kiosk").password}\n` })]);
  await sandbox.apply(manifests);
  await planControls(sandbox, "tickets").untilProtected();
  expect(textsOf(await b.read(topic, 1))).toEqual(["first"]);
});

// Last, because it restarts a broker. It uses the Remote that the test before it applies.
slowTest("a cluster's entry follows the other's token, unless that does not work", async () => {
  const { sandbox, a, b, untilCondition } = world();
  await untilCondition("Remote", "a-b", "Ready", "CredentialsWork");
  const registered = async () =>
    (await a.call<{ authenticationParameters: string }>("GET", "clusters/b")).authenticationParameters;
  const before = await registered();
  const { password: token } = b.issueLogin("replicator-on-b");

  await sandbox.apply([secret("b-replicator", { token: `${token.slice(0, -8)}mistyped` })]);
  // Ready is already False before the token has been tried, which would prove nothing.
  await untilCondition("Remote", "a-b", "Ready", "LoginFailed");
  expect((await registered()) === before).toBe(true);

  await sandbox.apply([secret("b-replicator", { token })]);
  await waitFor("the new token to be registered", async () => (await registered()) === `token:${token}`);
  await untilCondition("Remote", "a-b", "Ready", "BrokersNeedRestart");
  await sandbox.regions.a.process?.restart();
  await untilCondition("Remote", "a-b", "Ready", "CredentialsWork");
  for (const kind of ["dr", "events"])
    expect(await sandbox.kubectl(["get", kind, "-o", "yaml"])).not.toContain(token.split(".")[2]);
});
