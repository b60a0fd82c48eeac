import { describe, type TestContext, test } from "vitest";
import { DAY_MS, HOUR_MS } from "../../common/duration.ts";
import { copyThenStop, tableOn, untilRepaired } from "./compacted.ts";
import { kafkaLink } from "./harness.ts";
import { purgeOperator } from "./purge-operator.ts";

const PATIENCE = { timeout: 90_000, interval: 500 };

/** b serves one old record. On a, its copy is followed by a stranded value and by the repairs, of which one is new. */
async function repaired(context: TestContext) {
  const link = await kafkaLink(context, { configs: { "cleanup.policy": "compact,delete", "retention.ms": -1 } });
  const write = (key: string, value: string) =>
    link.a.client.produce(link.topic, [{ key, value, partition: 0, timestamp: Date.now() - 3 * HOUR_MS }]);
  await write("k1", "v1");
  await copyThenStop(link);
  await write("k1", "stranded");
  await write("k2", "stranded");
  await link.turnTo("b");
  await link.start();
  await untilRepaired(link);
  return { link, operator: purgeOperator(link) };
}

describe.concurrent("after a repair", () => {
  test("expiry is no purge, although the repair is newer than the retention", async (context) => {
    const { expect } = context;
    const { link, operator } = await repaired(context);
    const { a, b, topic } = link;
    await Promise.all([a, b].map(({ client }) => client.alterTopic(topic, { "retention.ms": HOUR_MS })));
    await expect.poll(() => link.values("b"), PATIENCE).toEqual([]);
    const retentions = async () =>
      (await operator.see()).pair.map((it) => it.facts?.topics.get(topic)?.value?.retentionMs);
    await expect.poll(retentions, PATIENCE).toEqual([HOUR_MS, HOUR_MS]);
    const reported = async () => (await link.snapshots())[0]?.goneFromSource;
    await expect.poll(reported, PATIENCE).toMatchObject({ [`${topic}/0`]: { below: 5 } });
    expect((await operator.decide()).shown).toBeUndefined();
  });

  test("a purge of everything takes the repairs too", async (context) => {
    const { link, operator } = await repaired(context);
    await link.b.client.deleteRecords(link.topic, { 0: 1 });
    await context.expect.poll(async () => (await operator.decide()).shown, PATIENCE).toMatchObject([{ records: 5 }]);
    await operator.decide(DAY_MS);
    context.expect(await tableOn(link, "a")).toEqual({});
  });
});
