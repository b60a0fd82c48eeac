import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { range } from "../../common/collections.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import { planControls } from "../demo/plan.ts";
import { named, recordsOf, valuesOf } from "../kafka/harness.ts";
import { numbers } from "../replicator/harness.ts";
import { type KafkaClient, kafkaClient } from "../sandbox/kafka/client.ts";
import { type NaradClient, naradClient } from "../sandbox/narad/client.ts";
import { waitFor } from "../sandbox/process.ts";
import { inRepository } from "../sandbox/repository.ts";
import { resource, type World } from "./world.ts";

// Each story needs Clusters a and b and Remote a-b.

const PASSWORD = "PASSWORD-MARKER";
const PATIENCE_MS = 150_000;
const SIDES = ["a", "b"] as const;
type Side = (typeof SIDES)[number];

const example = (name: string) => readFileSync(inRepository(`docs/examples/${name}.yaml`), "utf8");

async function asKafkaUser<T>(
  { sandbox }: World<KafkaClient>,
  on: Side,
  username: string,
  use: (client: KafkaClient) => Promise<T>,
): Promise<T | "refused"> {
  const client = kafkaClient(sandbox.regions[on].directUrl.split(","), { username, password: PASSWORD });
  const refused = (error: Error) => (/not authorized/i.test(error.message) ? "refused" : Promise.reject(error));
  return use(client).catch(refused).finally(client.close);
}

/** This scenario cuts a region off, so no other may run beside it. */
export async function activeActiveStory(world: World<KafkaClient>): Promise<void> {
  const { sandbox, a, until, untilCondition, untilGone, podNames } = world;
  await a.createTopic("clicks", { partitions: 2 });
  await a.produce("clicks", recordsOf(["a 0"]));
  await sandbox.apply(example("active-active"));
  await untilCondition("ReplicationLink", "clicks", "Ready", "True");

  const acknowledged = { a: ["a 0"], b: [] as string[] };
  let writing = true;
  const writers = SIDES.map(async (side) => {
    for (const sent = acknowledged[side]; writing; await sleep(50)) {
      const values = range(sent.length, sent.length + 3).map((n) => `${side} ${n}`);
      await world[side].produce("clicks", recordsOf(values));
      sent.push(...values);
    }
  });
  const held = async (on: Side, origin: Side) =>
    valuesOf(await world[on].read("clicks")).filter((value) => value.startsWith(origin));
  async function untilExchanged(): Promise<void> {
    const [fromA, fromB] = [acknowledged.a.length, acknowledged.b.length];
    const isSo = async () => (await held("b", "a")).length > fromA && (await held("a", "b")).length > fromB;
    await waitFor("newer records to cross both ways", isSo, PATIENCE_MS);
  }
  try {
    await untilExchanged();
    for (const { namespace } of Object.values(sandbox.regions))
      for (const pod of await podNames(namespace, "clicks-")) sandbox.node.kill(namespace, pod);
    await untilExchanged();
    sandbox.blackHole("a");
    await until<Link>("ReplicationLink", "clicks", ({ status }) => status?.lagRecords === undefined);
    sandbox.heal("a");
    await untilExchanged();
  } finally {
    sandbox.heal("a");
    writing = false;
    await Promise.all(writers);
  }

  const total = acknowledged.a.length + acknowledged.b.length;
  for (const side of SIDES)
    await waitFor("the last copies", async () => (await world[side].bounds("clicks")).end >= total);
  const { status } = await until<Link>("ReplicationLink", "clicks", (it) => it.status?.lagRecords === 0);
  expect(status).toMatchObject({
    direction: "a <-> b",
    directions: [{ direction: "a -> b" }, { direction: "b -> a" }],
  });
  for (const on of SIDES) for (const origin of SIDES) expect(await held(on, origin)).toEqual(acknowledged[origin]);

  await sandbox.remove("ReplicationLink", "clicks");
  await untilGone("ReplicationLink", "clicks");
  for (const side of SIDES) expect(await world[side].acls({ name: "clicks" })).toEqual([]);
}

export async function readReplicaStory(world: World<KafkaClient>): Promise<void> {
  const { sandbox, a, b, untilCondition } = world;
  await a.createTopic("prices");
  await a.produce("prices", recordsOf(named("p", 0, 5)));
  await a.commitOffsets("quotes", "prices", { 0: 4 });
  await b.createUser("analyst", PASSWORD);
  await b.createAcls([{ user: "analyst", resource: "topic", name: "prices", operation: "all" }]);
  await sandbox.apply(example("read-replica"));
  await untilCondition("ReplicationLink", "prices", "ReadOnly", "True");
  await a.produce("prices", recordsOf(named("p", 5, 8)));
  await waitFor("the copies", async () => (await b.read("prices")).length === 8, PATIENCE_MS);

  expect(await asKafkaUser(world, "b", "analyst", (it) => it.produce("prices", recordsOf(["x"])))).toBe("refused");
  expect(await asKafkaUser(world, "b", "analyst", (it) => it.read("prices").then(valuesOf))).toEqual(named("p", 0, 8));
  expect(await b.committedOffsets("quotes", "prices")).toEqual({});

  await sandbox.apply([resource("FailoverPlan", "prices", { links: ["prices"], active: "a", epoch: 1 })]);
  expect((await untilCondition("FailoverPlan", "prices", "Stalled", "True")).message).toContain("never moved");
  await Promise.all([sandbox.remove("FailoverPlan", "prices"), sandbox.remove("ReplicationLink", "prices")]);
}

export async function metadataOnlyStory(world: World<KafkaClient>): Promise<void> {
  const { sandbox, a, b, podNames } = world;
  await a.createTopic("telemetry", { configs: { "message.timestamp.type": "LogAppendTime" } });
  await Promise.all([a, b].map((side) => side.createUser("sensor", PASSWORD)));
  await a.createAcls([{ user: "sensor", resource: "topic", name: "telemetry", operation: "all" }]);
  await a.produce("telemetry", recordsOf(named("t", 0, 3)));
  await sandbox.apply(example("metadata-only"));
  const plan = planControls(sandbox, "telemetry");
  await plan.untilProtected();
  const write = (on: Side) =>
    asKafkaUser(world, on, "sensor", (it) => it.produce("telemetry", recordsOf([`on ${on}`])));
  const read = (on: Side) => asKafkaUser(world, on, "sensor", (it) => it.read("telemetry").then(valuesOf));
  const { status } = (await sandbox.get<Link>("ReplicationLink", "telemetry")) as Link;
  expect(status).toMatchObject({ state: "metadataOnly", dataAtRisk: expect.stringContaining("stay behind") });
  const caveats = (await sandbox.get<Plan>("FailoverPlan", "telemetry"))?.status?.caveats;
  expect(caveats).toContainEqual(expect.stringContaining("would stay behind on a"));
  expect((await b.topicConfigs("telemetry"))["message.timestamp.type"]).toBe("LogAppendTime");
  expect(await write("b")).toBe("refused");

  await plan.move({ active: "b", epoch: 2, presumeLost: null });
  await plan.untilProtected();
  expect([await write("a"), await write("b")]).toEqual(["refused", [0]]);
  expect([await read("a"), await read("b")]).toEqual([named("t", 0, 3), ["on b"]]);
  const alias = async (name: string) => Object.values((await sandbox.get("ConfigMap", name))?.data ?? {});
  expect(await alias("telemetry-broker")).toContain(sandbox.regions.b.url);
  expect(await alias("telemetry-broker-a")).toContain(sandbox.regions.a.url);

  await b.growTopic("telemetry", 2);
  await waitFor("a to follow", async () => (await a.partitions("telemetry")).length === 2, PATIENCE_MS);
  for (const { namespace } of Object.values(sandbox.regions))
    expect(await podNames(namespace, "telemetry")).toEqual([]);
}

export async function topicPerOriginStory(world: World<NaradClient>): Promise<void> {
  const { sandbox, untilCondition, untilGone } = world;
  for (const side of SIDES) {
    await world[side].createTopic(`visits.${side}`);
    await world[side].createUser("site", PASSWORD, [
      { action: "produce", patterns: ["visits.a", "visits.b"] },
      { action: "consume", patterns: ["visits.a", "visits.b"] },
    ]);
  }
  const both = { remote: "a-b", source: "a", mode: "activeActive", topics: ["visits"] };
  await sandbox.apply([resource("ReplicationLink", "visits", both)]);
  const { message } = await untilCondition("ReplicationLink", "visits", "Stalled", "WouldEcho");
  expect(message).toMatch(/cannot mark a record's origin.*a topic of its own/);

  await sandbox.apply(example("topic-per-origin"));
  for (const side of SIDES) await untilCondition("ReplicationLink", `visits-from-${side}`, "ReadOnly", "True");
  const [a, b] = SIDES.map((side) =>
    naradClient(sandbox.regions[side].directUrl, { username: "site", password: PASSWORD }),
  ) as [NaradClient, NaradClient];
  try {
    for (const n of range(0, 6))
      expect([await a.produce("visits.a", { n }), await b.produce("visits.b", { n })]).toEqual([202, 202]);
    expect([await a.produce("visits.b", { n: 9 }), await b.produce("visits.a", { n: 9 })]).toEqual([403, 403]);
    // What one side has consumed, the other still has to.
    for (const [topic, first, second] of [
      ["visits.a", a, b],
      ["visits.b", b, a],
    ] as const) {
      expect(numbers(await first.takeAll(topic))).toEqual(range(0, 6));
      await waitFor("the copies", async () => (await second.readAll(topic)).length >= 6, PATIENCE_MS);
      expect(numbers(await second.takeAll(topic))).toEqual(range(0, 6));
    }
  } finally {
    await Promise.all([a.close(), b.close()]);
  }
  for (const name of ["visits", "visits-from-a", "visits-from-b"]) {
    await sandbox.remove("ReplicationLink", name);
    await untilGone("ReplicationLink", name);
  }
}
