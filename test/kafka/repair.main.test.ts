import { expect, test } from "vitest";
import { divertedTopic } from "../../brokers/api/model/diverted-topics.ts";
import {
  all,
  COMPACTED,
  copyThenStop,
  countsOf,
  EAGER,
  expectTables,
  isRepairPending,
  put,
  untilCleaned,
  untilRepaired,
} from "./compacted.ts";
import { kafkaLink, named, recordsOf } from "./harness.ts";

test.concurrent("after a return, the fenced side gets the serving side's value or absence for each key", async (context) => {
  const link = await kafkaLink(context, { configs: COMPACTED });
  await put(link, "a", { k1: "v1", k2: "v1", k3: "v1", same: "v1" });
  await copyThenStop(link);
  await put(link, "a", { k1: "x", k2: null, k3: "x", k4: "x", same: "v1" });
  await put(link, "b", { k3: "v2" });

  await link.turnTo("b");
  expect(await isRepairPending(link)).toBe(true);
  await link.start();
  await untilRepaired(link);
  await expectTables(link, { k1: "v1", k2: "v1", k3: "v2", same: "v1" });
  expect(await link.values("b", divertedTopic(link.topic))).toEqual(["x", "null", "x", "x", "v1"]);

  await link.reconcile("divert");
  await link.move();
  expect(await isRepairPending(link)).toBe(false);
  await link.drain();
  expect(await link.values("b")).toEqual(["v1", "v1", "v1", "v1", "v2"]);
  expect(await countsOf(link)).toMatchObject({ repaired: 3, stranded: 5, dropped: 0 });
});

test.concurrent("deletions that were compacted away while the link was down take effect", async (context) => {
  const link = await kafkaLink(context, { configs: EAGER });
  const [deleted, kept] = [named("k", 0, 40), named("k", 40, 100)];
  await put(link, "a", all([...deleted, ...kept], "v1"));
  await copyThenStop(link);
  await put(link, "a", all(deleted, null));
  await untilCleaned(link, "a", deleted);
  await link.start();
  await untilRepaired(link);
  await expectTables(link, all(kept, "v1"));
  expect(await countsOf(link)).toMatchObject({ repaired: 40, dropped: 0 });
});

test.concurrent("records without a key, from before the topic was compacted, block no others", async (context) => {
  const link = await kafkaLink(context);
  const { a, topic, group } = link;
  const keyless = named("n", 0, 150).map((value) => ({ value, partition: 0 }));
  await a.client.produce(topic, [...keyless.slice(0, 100), ...recordsOf(["among"]), ...keyless.slice(100)]);
  await a.client.alterTopic(topic, COMPACTED);
  await a.client.produce(topic, recordsOf(["after"]));
  await a.client.commitOffsets(group, topic, { 0: 120 });
  await link.unjournalled(() => copyThenStop(link));
  await link.start();
  await link.untilCaughtUp();
  expect(await link.values("b")).toEqual(["among", "after"]);
  expect(await countsOf(link)).toMatchObject({ keyless: 150, skipped: 0, dropped: 0 });

  const checkpoint = `${topic}/0`;
  await link.untilSnapshot("the unread ones", (it) => it.positionSync?.ok && it.partitions[checkpoint]?.keylessUnread);
  await a.client.commitOffsets(group, topic, { 0: 151 });
  await link.untilSnapshot("the group to have read them", (it) => !it.partitions[checkpoint]?.keylessUnread);
  await link.drain();
  expect(await link.unread("b")).toEqual(["after"]);
});
