import { afterAll, beforeAll, expect, type TestContext, test } from "vitest";
import { partitionId } from "../../brokers/api/model/offsets.ts";
import { KafkaClient } from "../../brokers/kafka/client/client.ts";
import { FetchSession, MOST_BY_NAME } from "../../brokers/kafka/client/watch/fetch-session.ts";
import { splitBatches } from "../../brokers/records/batch.ts";
import { waitFor } from "../sandbox/process.ts";
import { sharedKafka, type TestKafka, uniqueKafkaName } from "../support/kafka.ts";
import { recordsOf } from "./harness.ts";
import { type Profile, startProfileProxy } from "./profile-proxy.ts";

const WIDE = uniqueKafkaName("wide");
let kafka: TestKafka;

beforeAll(async () => {
  kafka = await sharedKafka("a");
  await kafka.client.createTopic(WIDE, { partitions: MOST_BY_NAME });
});

afterAll(async () => {
  await kafka.client.deleteTopic(WIDE);
  await kafka.stop();
});

/** A session that has as many partitions as may go by name, and a topic of one partition that is not in it yet. */
async function fullSession({ onTestFinished }: TestContext, upTo: Profile["upTo"]) {
  const proxy = await startProfileProxy(kafka.endpoints.direct[0] ?? "", { upTo });
  const client = new KafkaClient({ ...kafka.connection, endpoints: [proxy.endpoint] });
  const [session, narrow] = [new FetchSession(), uniqueKafkaName("narrow")];
  await kafka.client.createTopic(narrow);
  onTestFinished(async () => {
    await Promise.all([client.close(), kafka.client.deleteTopic(narrow)]);
    await proxy.close();
  });
  const add = async (topic: string): Promise<void> => {
    client.forgetLayout();
    const { leaders, uuid } = await client.topic({ name: topic });
    for (const index of leaders.keys())
      session.set(partitionId(topic, index), { topic, index, from: 0, bytes: 1024, uuid });
  };
  const fetch = async () => {
    const connection = client.session(await client.leader({ name: WIDE }, 0), "quiet");
    const { sessionId, partitions } = await session.fetch(connection, { waitMs: 0, bytes: 2 ** 20, committed: true });
    const told = partitions.map(({ topic, index, errorCode, records }) => {
      return `${partitionId(topic, index)}: ${errorCode === 0 ? splitBatches(records).length : "refused"}`;
    });
    return { sessionId, told };
  };
  await add(WIDE);
  await waitFor("a quiet session", async () => (await fetch()).told.length === 0);
  return { session, narrow, add, fetch };
}

test("a large session goes by ids, so a topic that is created again does not pass for the old one", async (context) => {
  const { session, narrow, add, fetch } = await fullSession(context, {});
  await add(narrow);
  expect((await fetch()).told).toHaveLength(MOST_BY_NAME + 1);
  await kafka.client.produce(narrow, recordsOf(["old"]));
  const { sessionId, told } = await fetch();
  expect(told).toEqual([`${narrow}/0: 1`]);

  await kafka.client.deleteTopic(narrow);
  await kafka.client.createTopic(narrow);
  for (const value of ["new", "newer"]) await kafka.client.produce(narrow, recordsOf([value]));
  expect((await fetch()).told).toEqual([`${narrow}/0: refused`]);
  await add(narrow);
  expect(await fetch()).toEqual({ sessionId, told: [`${narrow}/0: 2`] });
  session.delete(partitionId(narrow, 0));
  expect(await fetch()).toEqual({ sessionId, told: [] });
});

test("a broker that cannot fetch by id is asked for no large session", async (context) => {
  const { session, narrow, add, fetch } = await fullSession(context, { fetch: 12 });
  await add(narrow);
  await kafka.client.produce(narrow, recordsOf(["one"]));
  await fetch();
  const { sessionId, told } = await fetch();
  expect([sessionId, told.length]).toEqual([0, MOST_BY_NAME + 1]);
  expect(told).toContain(`${narrow}/0: 1`);

  session.delete(partitionId(narrow, 0));
  await fetch();
  expect((await fetch()).told).toEqual([]);
});
