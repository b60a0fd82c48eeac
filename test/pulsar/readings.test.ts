import { expect, test } from "vitest";
import { settingChanges } from "../../brokers/pulsar/admin/settings.ts";
import { firstUnconsumed } from "../../brokers/pulsar/log/cursors.ts";
import { type PartitionStats, replicationOf } from "../../brokers/pulsar/log/stats.ts";
import { standbySettings } from "../../brokers/pulsar/standby-settings.ts";

const LIMITS = { replicatorPrefix: "pulsar.repl", brokerReplicationInactiveThresholdSeconds: 60 };
const NOW_MS = 1_000_000;

const replicator = (more = {}) => ({
  b: { connected: true, replicationBacklog: 0, replicationDelayInSeconds: 0, ...more },
});
const group = (more = {}) => ({
  msgBacklog: 2,
  earliestMsgPublishTimeInBacklog: 0,
  isDurable: true,
  isReplicated: true,
  consumers: [],
  ...more,
});

function read(partitions: Partial<PartitionStats>[], ages: (number | undefined)[] = [], wokenAgoMs = Infinity) {
  const usual = {
    name: "",
    atMs: NOW_MS,
    storageSize: 0,
    publishers: [],
    subscriptions: {},
    replication: replicator(),
  };
  const whole = partitions.map((it) => ({ ...usual, topicCreationTimeStamp: 1, lastPublishTimeStamp: NOW_MS, ...it }));
  return replicationOf(
    {
      partitions: whole,
      peers: ["b"],
      ages: new Map([["b", ages]]),
      backlogStarts: new Map([["all", 7]]),
      wokenAgoMs: () => wokenAgoMs,
    },
    LIMITS,
  );
}

test("adds up the backlogs, and takes the oldest record's age over Pulsar's delay", () => {
  const behind = { replication: replicator({ replicationBacklog: 5, replicationDelayInSeconds: 1 }) };
  expect(read([behind, behind], [40, 90]).peers.get("b")).toEqual({ connected: true, backlog: 10, delaySeconds: 90 });
  expect(read([behind], [undefined]).peers.get("b")?.delaySeconds).toBeUndefined();
});

test("a partition with no replicator makes the lag unknown", () => {
  const unknown = { connected: false, backlog: undefined, delaySeconds: undefined };
  expect(read([{}, { replication: {} }]).peers.get("b")).toEqual(unknown);
});

test.each([
  ["it has hung up after a long quiet", {}, NOW_MS - 61_000, true],
  ["the topic is in use", {}, NOW_MS - 5000, false],
  ["it has a backlog", { replicationBacklog: 1 }, NOW_MS - 61_000, false],
  ["it is trying to reconnect", { outboundConnection: "[id: 0x1]" }, NOW_MS - 61_000, false],
])(
  "a replicator without a connection never counts as connected, and whether it is to be woken when %s",
  (_, more, lastPublishTimeStamp, isResting) => {
    const replication = replicator({ connected: false, ...more });
    const progress = read([{}, { replication, lastPublishTimeStamp }]).peers.get("b");
    expect([progress?.connected, progress?.resting]).toEqual([false, isResting ? [1] : undefined]);
  },
);

test("a replicator that does not connect once it is woken is not woken again at once", () => {
  const quiet = [{ replication: replicator({ connected: false }), lastPublishTimeStamp: 1 }];
  expect([5000, 61_000].map((agoMs) => read(quiet, [], agoMs).peers.get("b")?.resting)).toEqual([undefined, [0]]);
});

test("a group is read partition by partition, and Pulsar's own subscriptions are none", () => {
  const own = { "pulsar.repl.b": group(), __compaction: group(), reader: group({ isDurable: false }) };
  const { groups } = read([
    { subscriptions: { ...own, all: group(), some: group() } },
    { subscriptions: { all: group({ consumers: [{}], isReplicated: false }), done: group({ msgBacklog: 0 }) } },
  ]);
  const on = (index: number, replicated: boolean, backlog: number) => [index, { replicated, backlog }] as const;
  expect(Object.fromEntries(groups)).toEqual({
    all: { partitions: new Map([on(0, true, 2), on(1, false, 2)]), hasConsumers: true, consumedUntilMs: 7 },
    some: { partitions: new Map([on(0, true, 2)]), hasConsumers: false, consumedUntilMs: 0 },
    done: { partitions: new Map([on(1, true, 0)]), hasConsumers: false, consumedUntilMs: Number.POSITIVE_INFINITY },
  });
});

test("copying what is unconsumed starts after the slowest group, or at the oldest record", () => {
  expect(firstUnconsumed(["10:2", "9:70", "9:8"])).toEqual({ ledgerId: 9, entryId: 9 });
  expect(firstUnconsumed(["10:2", undefined])).toEqual({ ledgerId: -1, entryId: -1 });
  expect(firstUnconsumed([])).toEqual({ ledgerId: -1, entryId: -1 });
});

test("a standby keeps its own schemas and gains those that it lacks, oldest first", () => {
  const schemas = (...texts: string[]) => ({ schemas: texts.map((data) => ({ type: "AVRO", data, properties: {} })) });
  expect(standbySettings(schemas("1", "2", "3"), schemas("own", "2"))).toEqual(schemas("own", "2", "1", "3"));
  const [wanted, actual] = [schemas("1", "2", "3"), schemas("2")].map((settings) => ({ retentionMs: 0, settings }));
  const calls = wanted && actual && settingChanges("t/n/orders", wanted, actual);
  expect(calls?.map(({ body }) => body)).toMatchObject([{ schema: "1" }, { schema: "3" }]);
});

test("refuses a retention that Pulsar would round, since it would never be in step", () => {
  const kept = (retentionMs: number) => ({ retentionMs, settings: {} });
  expect(() => settingChanges("t/n/orders", kept(90_000), kept(0))).toThrow("whole number");
});
