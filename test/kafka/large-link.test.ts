import { expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { sharedKafka } from "../support/kafka.ts";
import { kafkaLink, recordsOf } from "./harness.ts";
import { int32, startRewritingProxy } from "./rewriting-proxy.ts";

const FETCH = 1;
/** Where a fetch's session id is: after the header with its client id, four numbers and the isolation level. */
const SESSION_AT = 10 + "understudy".length + 17;
/** Just enough for bounds to be watched, for heartbeats to have a base, and for groups to take turns. */
const [PARTITIONS, GROUPS] = [260, 110];

test("a large link goes quiet, outlives its sessions, lets topics come and go, and moves", async (context) => {
  const a = await sharedKafka("a");
  const fetches = { emptyInARow: 0, toEvict: 0 };
  const proxy = await startRewritingProxy(a.connection.endpoints[0] as string, {
    request(key, request) {
      if (key !== FETCH) return request;
      const namesNothing = request.slice(SESSION_AT + 8).startsWith(int32(0));
      fetches.emptyInARow = namesNothing ? fetches.emptyInARow + 1 : 0;
      if (!namesNothing || fetches.toEvict === 0) return request;
      fetches.toEvict--;
      return request.slice(0, SESSION_AT) + int32(1) + request.slice(SESSION_AT + 4);
    },
  });
  context.onTestFinished(async () => {
    await proxy.close();
    await a.stop();
  });
  const reach = { a: { ...a.connection, endpoints: [proxy.endpoint] } };
  const link = await kafkaLink(context, { partitions: PARTITIONS, reach });
  const { topic, b } = link;
  const write = (value: string, partition: number) => a.client.produce(topic, recordsOf([value], partition));
  const groups = range(0, GROUPS).map((index) => `${topic}-readers-${index}`);
  await write("first", 7);
  await Promise.all(groups.map((group) => a.client.commitOffsets(group, topic, { 7: 0 })));
  await link.start();
  await link.untilSnapshot("every group", ({ positionSync }) => positionSync?.groups === GROUPS);
  await waitFor("fetches that name no partition", () => fetches.emptyInARow >= 5);

  fetches.toEvict = 4;
  await waitFor("the sessions to be evicted", () => fetches.toEvict === 0);
  await write("after the eviction", 200);
  await link.untilCaughtUp();
  expect(await link.values("b", topic, 200)).toEqual(["after the eviction"]);

  const joiner = `${topic}.joiner`;
  const before = link.record().flow;
  await a.client.createTopic(joiner);
  await a.client.produce(joiner, recordsOf(["joined"]));
  link.spec.topics.push(joiner);
  await link.reconcile();
  await link.reconcile();
  await link.untilSnapshot("the new topic", ({ partitions }) => partitions[`${joiner}/0`]?.next === 1);
  link.spec.topics.pop();
  await link.order({ flow: { ...link.record().flow, topics: before.topics } });
  await Promise.all([a.client.deleteTopic(joiner), b.client.deleteTopic(joiner)]);
  await link.untilSnapshot("the topic to leave", (it) => !it.partitions[`${joiner}/0`] && it.measures && !it.trouble);

  await write("second", 7);
  await a.client.commitOffsets(groups[0] as string, topic, { 7: 1 });
  const member = await b.client.joinGroup(groups[1] as string, topic);
  const draining = link.drain();
  const refused = await link.untilSnapshot("the live group", (it) => it.drained && it.positionSync?.failed);
  expect([refused.positioned, refused.positionSync?.problem]).toEqual([undefined, expect.stringContaining("members")]);
  await member.leave();
  await draining;
  await link.untilSnapshot("the cancelled move to be forgotten", ({ drained }) => drained === undefined);
  expect([await link.unread("b", groups[0], 7), await link.unread("b", groups[1], 7)]).toEqual([
    ["second"],
    ["first", "second"],
  ]);
  expect(link.logged.filter((line) => line.includes("pipeline started"))).toHaveLength(1);
  await link.stopPods();
  await Promise.all([a.client.deleteTopic(topic), b.client.deleteTopic(topic)]);
}, 300_000);
