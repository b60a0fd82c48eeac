import { expect, test } from "vitest";
import { pulsarDescription } from "../../brokers/pulsar/description.ts";
import { range } from "../../common/collections.ts";
import { DAY_MS, HOUR_MS } from "../../common/duration.ts";
import { required } from "../../common/required.ts";
import { linkKind } from "../../crds/schema/link.ts";
import type { PairedLink } from "../../operator/decide/link/model/input.ts";
import { withPurges } from "../../operator/decide/link/purges/schedule.ts";
import { decideTopics } from "../../operator/decide/link/topic-sync/decide.ts";
import type { TopicsInput } from "../../operator/decide/link/topics/input.ts";
import type { LinkRecord } from "../../pod-contract/link-record.ts";
import { driverFor, mockPulsar } from "./mock.ts";

const TOPIC = "shop/eu/orders";
const NOW_MS = 1000 * DAY_MS;
const WEEK_MS = 7 * DAY_MS;
const POLICIES = { auth_policies: { namespace_auth: {}, destination_auth: {} }, replication_clusters: ["a"] };

/** A broker whose topics in shop/eu are alike, and were made by a link. It adds those that it is told to create. */
async function brokerWith(topics: string[], { retentionMs = WEEK_MS, storageSize = 1, ageMs = DAY_MS } = {}) {
  const ofTopic: Record<string, unknown> = {
    stats: { storageSize, publishers: [], subscriptions: {}, replication: {}, topicCreationTimeStamp: NOW_MS - ageMs },
    replication: ["a"],
    retention: { retentionTimeInMinutes: retentionMs / 60_000, retentionSizeInMB: -1 },
    inactiveTopicPolicies: { deleteWhileInactive: false },
  };
  const mock = await mockPulsar(({ method, path }) => {
    const [kind, , , name, rest = ""] = path.replace(/\?.*/, "").split("/");
    if (path === "namespaces/shop/eu") return { body: POLICIES };
    if (kind !== "persistent") return undefined;
    if (method === "PUT" && !rest) topics.push(`shop/eu/${name}`);
    if (method !== "GET") return undefined;
    if (!rest) return { body: name ? [] : topics.map((it) => `persistent://${it}`) };
    return { body: ofTopic[rest] ?? null };
  });
  const driver = driverFor([mock.url]);
  return { ...mock, driver, topics: await driver.topics([TOPIC]) };
}

/** Cuts the source's retention from a week to an hour, and gives the retentions that the standby is then ordered to have. */
async function afterCut(standby: { storageSize?: number; ageMs?: number }) {
  const sides = { a: await brokerWith([TOPIC], { retentionMs: HOUR_MS }), b: await brokerWith([TOPIC], standby) };
  const { traits } = pulsarDescription;
  const pair = Object.entries(sides).map(([name, { topics }]) => ({
    name,
    broker: { traits },
    facts: { topics, patterns: [TOPIC], info: { hiddenSettings: [] }, control: new Map(), progress: new Map() },
  }));
  const [source, target] = pair.map(({ facts }) => facts);
  const [sourceId, targetId] = pair.map(({ facts }) => facts.topics.get(TOPIC)?.value?.id);
  const spec = linkKind.spec.parse({ remote: "a-b", source: "a", topics: [TOPIC] });
  const topics = [{ name: TOPIC, partitions: 1, generation: 0, sourceId, targetId }];
  const flow = { id: "flow", from: "a", to: "b", topics, targetStartOffsets: {} };
  let record = { phase: { name: "running" }, settings: {}, stranded: [], flow } as unknown as LinkRecord;
  return (laterMs: number) => {
    const input = { link: { metadata: { name: "link" }, spec }, pair, now: { ms: NOW_MS + laterMs } };
    record = withPurges(input as unknown as PairedLink, record);
    const { actions } = decideTopics({ ...record, spec, source, target, traits } as unknown as TopicsInput);
    return actions.map((action) => action.do === "ensureTopic" && action.topic.retentionMs);
  };
}

test("a cut of a topic's retention that could remove records reaches the standby after a day", async () => {
  const ordered = await afterCut({});
  expect([0, DAY_MS - 1, DAY_MS].map(ordered)).toEqual([[], [], [HOUR_MS]]);
});

test.each([
  ["is empty", { storageSize: 0 }],
  ["is younger than the new retention", { ageMs: 60_000 }],
])("a cut of a topic's retention reaches at once a standby that %s", async (_, standby) => {
  expect((await afterCut(standby))(0)).toEqual([HOUR_MS]);
});

test("setting up a topic takes no more calls for the topics before it, and does not write to the namespace", async () => {
  const { driver, topics, asked, writes } = await brokerWith([TOPIC]);
  const source = required(topics.get(TOPIC)?.value, "the topic");
  const calls: number[] = [];
  for (const number of range(0, 10)) {
    const before = asked.length;
    await driver.ensureTopic({ ...source, name: `shop/eu/${number}` });
    calls.push(asked.length - before);
  }
  expect(new Set(calls).size).toBe(1);
  expect(writes().filter(({ path }) => path.startsWith("namespaces/"))).toEqual([]);
});
