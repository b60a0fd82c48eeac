import { expect, test, vi } from "vitest";
import { waitFor } from "../sandbox/process.ts";
import { waitTogether } from "../support/concurrent.ts";
import { sharedKafka, type TestKafka, uniqueKafkaName } from "../support/kafka.ts";
import { type KafkaLink, kafkaLink, named, recordsOf } from "./harness.ts";

waitTogether(6);

const PATIENCE = { timeout: 60_000, interval: 200 };

function untilAt({ b, topic, group }: KafkaLink, offsets: Record<number, number>, name = group) {
  return vi.waitFor(async () => expect(await b.client.committedOffsets(name, topic)).toEqual(offsets), PATIENCE);
}

/** Until the pod has been through two whole rounds, as a group of the test's own shows. */
async function twoRounds(link: KafkaLink) {
  const marker = `${link.group}-marker`;
  for (const offset of [1, 2]) {
    await link.a.client.commitOffsets(marker, link.topic, { 0: offset });
    await untilAt(link, { 0: offset }, marker);
  }
}

async function deleteGroup({ client }: TestKafka, group: string) {
  await (await client.admin()).deleteGroups([group]);
}

/** Thirty records, and a group at `offset` on both sides. */
async function following(link: KafkaLink, offset: number) {
  await link.a.client.produce(link.topic, recordsOf(named("r", 0, 30)));
  await link.a.client.commitOffsets(link.group, link.topic, { 0: offset });
  await link.start();
  await untilAt(link, { 0: offset });
}

/** Leaves a transaction open on a second topic of the link, and moves a group, whose position is then held back. */
async function holdPositions(link: KafkaLink) {
  const other = `${link.topic}-other`;
  await link.a.client.createTopic(other);
  link.spec.topics.push(other);
  await link.reconcile();
  const open = await link.a.client.openTransaction();
  await open.send(other, recordsOf(["pending"]));
  await link.a.client.commitOffsets(`${link.group}-held`, link.topic, { 0: 1 });
  return open;
}

test.concurrent("while positions are pending, a new group is at the log's start and an old one where it was", async (context) => {
  const link = await kafkaLink(context);
  const { a, topic, group } = link;
  await following(link, 10);
  const open = await holdPositions(link);
  await link.untilSnapshot("the hold", (it) => it.positionSync?.waiting);
  await a.client.commitOffsets(group, topic, { 0: 20 });
  await a.client.commitOffsets(`${group}-new`, topic, { 0: 12 });
  const member = await a.client.joinGroup(`${group}-uncommitted`, topic);
  await untilAt(link, { 0: 0 }, `${group}-new`);
  await untilAt(link, { 0: 0 }, `${group}-uncommitted`);
  await untilAt(link, { 0: 10 });

  await link.stopPods();
  await link.start();
  await a.client.commitOffsets(`${group}-newer`, topic, { 0: 12 });
  await untilAt(link, { 0: 0 }, `${group}-newer`);
  await untilAt(link, { 0: 10 });

  await open.commit();
  await untilAt(link, { 0: 12 }, `${group}-new`);
  await untilAt(link, { 0: 20 });
  await member.leave();
});

test.concurrent("while positions are pending, a group that goes back on the source goes back at once", async (context) => {
  const link = await kafkaLink(context);
  await following(link, 25);
  const open = await holdPositions(link);
  await link.untilSnapshot("the hold", (it) => it.positionSync?.waiting);
  await link.a.client.commitOffsets(link.group, link.topic, { 0: 5 });
  await untilAt(link, { 0: 5 });
  await deleteGroup(link.a, link.group);
  await untilAt(link, { 0: 0 });
  await open.abort();
});

test.concurrent("a topic that is missing leaves no group of another topic without a position", async (context) => {
  const link = await kafkaLink(context);
  const { a, topic, group } = link;
  await following(link, 10);
  await (await holdPositions(link)).commit();
  await a.client.commitOffsets(group, `${topic}-other`, { 0: 1 });
  const onOther = () => link.b.client.committedOffsets(group, `${topic}-other`);
  await waitFor("the other topic's position", async () => (await onOther())[0] === 1, PATIENCE.timeout);
  await a.client.deleteTopic(`${topic}-other`);
  await link.untilSnapshot("the failure", (it) => it.positionSync?.failed);
  await a.client.commitOffsets(`${group}-new`, topic, { 0: 12 });
  await untilAt(link, { 0: 0 }, `${group}-new`);
  await untilAt(link, { 0: 10 });
  expect(await onOther()).toEqual({ 0: 1 });
});

test.concurrent("a partition that is added gets a position, although positions are pending", async (context) => {
  const link = await kafkaLink(context);
  await following(link, 10);
  const open = await holdPositions(link);
  await link.a.client.growTopic(link.topic, 2);
  await waitFor("the flow to grow", async () => {
    await link.reconcile();
    return link.record().flow.topics.some(({ partitions }) => partitions === 2);
  });
  await untilAt(link, { 0: 10, 1: 0 });
  await open.abort();
});

test.concurrent.for(["running", "stopped"])(
  "a group that is deleted while the pod is %s reads afresh after a move",
  async (pod, context) => {
    const link = await kafkaLink(context);
    await following(link, 30);
    await link.b.client.commitOffsets(`${link.group}-standbys-own`, link.topic, { 0: 7 });
    if (pod === "stopped") await link.stopPods();
    await deleteGroup(link.a, link.group);
    if (pod === "stopped") await link.start();
    await link.drain();
    expect(await link.unread("b")).toEqual(named("r", 0, 30));
    expect(await link.b.client.committedOffsets(`${link.group}-standbys-own`, link.topic)).toEqual({ 0: 7 });
    expect(await link.a.client.groups()).not.toContain(link.group);
  },
);

test.concurrent("a group that is deleted while the old side is away reads afresh after the failback", async (context) => {
  const link = await kafkaLink(context, { settings: { standbyFenced: true } });
  await following(link, 30);
  await link.turnTo("b");
  await deleteGroup(link.b, link.group);
  await link.start();
  await link.drain();
  expect(await link.unread("a")).toEqual(named("r", 0, 30));
});

test.concurrent("a group whose rights went while no pod ran does not stop the others for good", async (context) => {
  const [a, b] = await Promise.all([sharedKafka("a"), sharedKafka("b")]);
  context.onTestFinished(async () => void (await Promise.all([a.stop(), b.stop()])));
  const login = { username: uniqueKafkaName("replicator"), password: "a-long-enough-password" };
  const reach = { a: { ...a.connection, login }, b: { ...b.connection, login } };
  const link = await kafkaLink(context, { clusters: { a, b }, reach, settings: { groups: ["*-readers"] } });
  const user = login.username;
  for (const { client } of [a, b]) {
    await client.createUser(user, login.password);
    await client.createAcls([
      { user, resource: "topic", name: link.topic, operation: "all" },
      { user, resource: "topic", name: "understudy.", pattern: "prefixed", operation: "all" },
      { user, resource: "group", name: link.group, operation: "read" },
    ]);
  }
  await following(link, 10);
  await link.stopPods();
  for (const { client } of [a, b]) await client.deleteAcls({ user, resource: "group" });
  await link.start();
  await link.drain();
  expect(await b.client.committedOffsets(link.group, link.topic)).toEqual({ 0: 10 });
});

test.concurrent("without a plan, a position that was advanced on the standby stays until the source's changes", async (context) => {
  const link = await kafkaLink(context);
  const { a, b, topic, group } = link;
  await following(link, 10);
  await b.client.commitOffsets(group, topic, { 0: 30 });
  await twoRounds(link);
  await link.stopPods();
  await link.start();
  await twoRounds(link);
  expect(await b.client.committedOffsets(group, topic)).toEqual({ 0: 30 });
  await a.client.commitOffsets(group, topic, { 0: 11 });
  await untilAt(link, { 0: 11 });
});

test.concurrent("under a plan, a position that is advanced or lost on the standby is put back", async (context) => {
  const link = await kafkaLink(context, { settings: { standbyFenced: true } });
  await following(link, 10);
  await link.b.client.commitOffsets(link.group, link.topic, { 0: 30 });
  await untilAt(link, { 0: 10 });
  await deleteGroup(link.b, link.group);
  await untilAt(link, { 0: 10 });
});
