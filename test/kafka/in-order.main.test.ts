import { expect, test } from "vitest";
import { divertedTopic } from "../../brokers/api/model/diverted-topics.ts";
import { FOREVER_MS } from "../../common/duration.ts";
import { divertedOn, keyed, parted, recover } from "./stranded.ts";

test("a stranded record is delivered unless its key has been written since, and the rest are kept on both sides", async (context) => {
  const link = await parted(context, { configs: { "retention.ms": 3_600_000, "retention.bytes": 1_000_000 } });
  const { a, b, topic, group } = link;
  await a.client.produce(topic, keyed(["k0=s0", "k1=s1", "no key", "k2=s2", "k1=s3", "k2=s4"]));
  await b.client.produce(topic, keyed(["k1=new", "newer, with no key"]));

  expect(await recover(link)).toMatchObject({ stranded: 6, recovered: 6, diverted: 2, dropped: 0 });
  const delivered = ["k0=s0", "no key", "k2=s2", "k2=s4"];
  expect(await link.values("b")).toEqual(["k0=copied", "k1=new", "newer, with no key", ...delivered]);
  expect(await divertedOn(link, "b")).toEqual(["k1=s1", "k1=s3"]);

  await b.client.commitOffsets(group, topic, { 0: 5 });
  await b.client.commitOffsets(`${group}-done`, topic, { 0: 7 });
  await link.drain();
  expect(await divertedOn(link, "a")).toEqual(["k1=s1", "k1=s3"]);
  expect(await link.unread("a")).toEqual(["k2=s2", "k1=s3", "k2=s4", "k1=new", "newer, with no key"]);
  expect(await link.unread("a", `${group}-done`)).toEqual([]);
  expect(await link.values("a")).toHaveLength(9);
  for (const broker of Object.values(link.brokers)) {
    const kept = (await broker.topics([divertedTopic(topic)])).get(divertedTopic(topic))?.value;
    expect(kept).toMatchObject({ compacted: false, capped: false, retentionMs: FOREVER_MS });
  }
});
