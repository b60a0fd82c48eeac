import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, type TestContext, test } from "vitest";
import { IDENTITY_KEY } from "../../brokers/api/identity.ts";
import { connect, connectPipe } from "../../brokers/drivers.ts";
import { KafkaClient } from "../../brokers/kafka/client/client.ts";
import { REASSIGN } from "../../brokers/kafka/protocol/apis.ts";
import { BrokerProbe } from "../../operator/observe/broker/probe.ts";
import { ownScope } from "../../pod-contract/own-journal.ts";
import kafkajs from "../sandbox/kafka/kafkajs.mjs";
import { waitFor } from "../sandbox/process.ts";
import { type OwnKafka, startTestKafka } from "../support/kafka.ts";
import { journalOf, recordOf } from "../support/recorded-links.ts";

const JOURNALS = ["understudy.control", "understudy.progress"];
const LINK = "test/weak";
const OWN = ownScope(LINK, recordOf(LINK));
const PATIENCE = { timeout: 90_000, interval: 250 };
/** It is no controller, so stopping it disturbs no election. */
const SPARE = 1;

let kafka: OwnKafka;
beforeAll(async () => {
  // A frozen broker stays registered, and in sync, for as long as a test needs.
  kafka = await startTestKafka("weak", { properties: { "broker.session.timeout.ms": 20_000 } });
  const broker = connect(kafka.connection);
  await Promise.all([broker.journal("control").create(), broker.journal("progress").create()]);
  await broker.journal("progress", OWN).create();
  await broker.journal("control").put({ key: IDENTITY_KEY, version: 1, value: "pinned" });
  await broker.close();
  await kafka.addBroker("west");
  await waitFor("the second broker", async () => (await (await kafka.client.admin()).describeCluster()).brokers[1]);
}, 600_000);
afterAll(() => kafka?.stop());

function observer({ onTestFinished }: TestContext) {
  const probe = new BrokerProbe("a", connect(kafka.connection));
  onTestFinished(() => probe.close());
  const ownershipTerm = { key: "owner/test/a/b", install: "test", term: 1 };
  return (inCharge: boolean) => probe.observe([{ clusters: ["a"], ...(inCharge && { ownershipTerm }) }]);
}

const inSyncOf = async (topic: string) => (await kafka.client.partitions(topic))[0]?.isr.toSorted();

async function place(name: string, replicas: number[]) {
  const client = new KafkaClient(kafka.connection);
  const topics = [{ name, partitions: [{ partitionIndex: 0, replicas }] }];
  await client.anyBroker((it) => it.call(REASSIGN, 4000, true, topics));
  client.close();
  await expect.poll(() => inSyncOf(name), PATIENCE).toEqual(replicas);
}

test("journals with one replica among several brokers are named if they cannot be raised, and otherwise raised", async (context) => {
  for (const name of JOURNALS) await place(name, [0]);
  const login = await kafka.client.createUser("limited", "limited-password");
  await kafka.client.createAcls([
    { user: "limited", resource: "topic", name: "*", operation: "all" },
    { user: "limited", resource: "cluster", name: "kafka-cluster", operation: "describe" },
  ]);
  const limited = connect({ ...kafka.connection, login });
  context.onTestFinished(limited.close);
  const journal = limited.journal("control");
  const weakness = () => journal.maintain().then(() => journal.weakness?.());
  await expect
    .poll(weakness, PATIENCE)
    .toMatch(/understudy\.control has one replica.*CLUSTER_AUTHORIZATION_FAILED.*kafka-reassign-partitions/);
  await place(journalOf(LINK), [0]);
  const own = limited.journal("progress", OWN);
  const ownWeakness = () => own.maintain?.().then(() => own.weakness?.());
  await expect.poll(ownWeakness, PATIENCE).toContain(`${journalOf(LINK)} has one replica`);

  const observe = observer(context);
  await observe(false);
  expect(await Promise.all(JOURNALS.map(inSyncOf))).toEqual([[0], [0]]);
  await expect
    .poll(() => observe(true).then(() => Promise.all(JOURNALS.map(inSyncOf))), PATIENCE)
    .toEqual(JOURNALS.map(() => [0, SPARE]));
  await expect.poll(weakness, PATIENCE).toBeUndefined();

  const admin = connect(kafka.connection);
  context.onTestFinished(admin.close);
  await admin.journal("progress", OWN).maintain?.();
  await expect.poll(ownWeakness, PATIENCE).toBeUndefined();
  expect((await admin.auditZones?.([journalOf(LINK)]))?.unknown).toContain(
    "None of the linked topics exists here yet.",
  );
  await place(journalOf(LINK), [0]);
  const lone = async () => (await admin.auditZones?.([journalOf(LINK)]))?.faults.flatMap(({ topics }) => topics);
  await expect.poll(lone, PATIENCE).toContain(journalOf(LINK));
});

test("a log is not drained while its leader has acknowledged records that a stalled follower has not fetched", async (context) => {
  await kafka.client.createTopic("stalled", { on: [0, SPARE] });
  const broker = connectPipe(kafka.connection);
  const { username, password } = kafka.admin;
  const sasl = { mechanism: "scram-sha-512", username, password } as const;
  const producer = new kafkajs.Kafka({ brokers: kafka.endpoints.direct, sasl, logLevel: 0 }).producer();
  context.onTestFinished(async () => {
    kafka.brokers[SPARE]?.signal("SIGCONT");
    await Promise.all([producer.disconnect(), broker.close()]);
  });
  const source = broker.source([{ name: "stalled" }]);
  await producer.connect();
  await producer.send({ topic: "stalled", acks: -1, messages: [{ value: "everywhere" }] });
  await expect.poll(() => source.finalEnds(0), PATIENCE).toEqual({ "stalled/0": 1 });

  kafka.brokers[SPARE]?.signal("SIGSTOP");
  await producer.send({ topic: "stalled", acks: 1, messages: [{ value: "only on the leader" }] });
  const fencedAtMs = performance.now();
  await sleep(500);
  expect(await source.bounds("stalled")).toEqual({ "stalled/0": { oldest: 0, end: 1 } });
  expect(await source.finalEnds(fencedAtMs)).toBeUndefined();

  kafka.brokers[SPARE]?.signal("SIGCONT");
  await expect.poll(() => source.finalEnds(fencedAtMs), PATIENCE).toEqual({ "stalled/0": 2 });
});

test("a cluster whose progress journal has no leader can still be observed", async (context) => {
  await place("understudy.control", [0]);
  await place("understudy.progress", [SPARE]);
  context.onTestFinished(() => kafka.brokers[SPARE]?.restart(), 120_000);
  await kafka.brokers[SPARE]?.shutDown();
  const facts = await observer(context)(false);
  expect(facts).toMatchObject({ hasJournals: true, isProgressBehind: true });
  expect(facts.control.get(IDENTITY_KEY)?.value).toBe("pinned");
});
