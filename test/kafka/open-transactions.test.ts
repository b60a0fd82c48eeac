import { describe, test } from "vitest";
import { range } from "../../common/collections.ts";
import { kafkaLink, named, recordsOf } from "./harness.ts";

const PATIENCE = { timeout: 90_000, interval: 250 };

describe.concurrent("an open transaction", () => {
  test("is named with its age and timeout, and forgotten once it ends", async (context) => {
    const { expect } = context;
    const { a, brokers, topic } = await kafkaLink(context, { partitions: 2 });
    const open = async () => (await brokers.a.topics([topic])).get(topic)?.value?.openTransactions;
    const beforeMs = Date.now();
    const transaction = await a.client.openTransaction(`${topic}-billing`, 300_000);
    await transaction.send(topic, recordsOf(["pending"], 1));
    const sentMs = Date.now();
    await expect
      .poll(open, PATIENCE)
      .toMatchObject([{ partition: 1, transactionalId: `${topic}-billing`, timeoutMs: 300_000 }]);
    const leastMs = Date.now() - sentMs;
    const ageMs = (await open())?.[0]?.ageMs;
    expect(ageMs).toBeGreaterThanOrEqual(leastMs);
    expect(ageMs).toBeLessThanOrEqual(Date.now() - beforeMs);
    await transaction.abort();
    await expect.poll(open, PATIENCE).toEqual([]);
  });

  test("is not seen in plain traffic, and does not inherit the age of the one before", async (context) => {
    const { expect } = context;
    const { a, brokers, topic } = await kafkaLink(context);
    const open = async () => (await brokers.a.topics([topic])).get(topic)?.value?.openTransactions;
    for (const n of range(0, 20)) {
      const [found] = await Promise.all([open(), a.client.produce(topic, recordsOf([`r${n}`]))]);
      expect(found).toEqual([]);
    }
    for (const n of range(0, 3)) {
      const beforeMs = performance.now();
      const transaction = await a.client.openTransaction(`${topic}-short`);
      await transaction.send(topic, recordsOf([`t${n}`]));
      const ages = (await open())?.map(({ ageMs }) => ageMs);
      expect(ages).toHaveLength(1);
      expect(ages?.[0]).toBeLessThan(performance.now() - beforeMs);
      await transaction.commit();
    }
  });

  test("does not pass for a link that has measured its capacity", async (context) => {
    const link = await kafkaLink(context, { partitions: 2 });
    const { a, topic } = link;
    await link.start();
    const transaction = await a.client.openTransaction(`${topic}-slow`, 300_000);
    context.onTestFinished(() => transaction.abort());
    await transaction.send(topic, recordsOf(["pending"]));
    const trickle = async () => {
      await a.client.produce(topic, recordsOf(named("r", 0, 1), 1));
      return (await link.snapshots())[0]?.measures;
    };
    await context.expect.poll(async () => (await trickle())?.lagSeconds, PATIENCE).toBeGreaterThan(16);
    context.expect((await trickle())?.capacity?.measured).not.toBe(true);
  });
});
