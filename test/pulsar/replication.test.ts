import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import type { Login } from "../../brokers/api/model/connection.ts";
import type { Peer } from "../../brokers/api/native.ts";
import { range } from "../../common/collections.ts";
import { groupOf, newTopic, topicOf } from "../contract/harness.ts";
import { pairUp, progressOf, startCopying } from "../contract/native.ts";
import { waitFor } from "../sandbox/process.ts";
import { startProxy } from "../sandbox/proxy.ts";
import { type Side, usePair } from "./pair.ts";
import { slowTest } from "./slow.ts";
import { textsOf } from "./sockets.ts";

const pair = usePair(() => ({
  a: { brokerReplicationInactiveThresholdSeconds: 5, brokerDeleteInactiveTopicsFrequencySeconds: 1 },
  b: {},
}));

const PLAIN = { fixedSettings: { partitioned: false } };
const numbers = (from: number, to: number) => range(from, to).map(String);

async function peerOf({ broker, cluster }: Side, login: Login, settings: object = {}): Promise<Peer> {
  const { self = { name: "", urls: [] } } = await broker.describe();
  const { connection } = cluster;
  return { self, connection: { ...connection, login, settings: { ...(connection.settings as object), ...settings } } };
}

const statsOf = ({ client }: Side, topic: string) =>
  client.call<{ replication: Record<string, { connected: boolean }> }>("GET", `persistent/${topic}/stats`);

/** Side a rests a replicator after 5 s, so this wakes it as a link would. */
async function untilCopied(side: Side, topic: string): Promise<void> {
  const isCopied = async () => {
    const progress = await progressOf(side, topic);
    if (progress?.resting) await side.broker.native?.upkeep({ kind: "wake", topic, partitions: progress.resting });
    return progress?.connected && progress.backlog === 0;
  };
  await waitFor(`${topic} to be copied`, isCopied, 120_000);
}

slowTest("a group's position follows on the standby, and never passes what it has not consumed", async () => {
  const { a, b } = pair();
  const topic = await newTopic(a, PLAIN);
  const group = groupOf(topic);
  await startCopying(a, topic, "unconsumed");
  let consumed = 0;
  await waitFor("the position to move on the standby", async () => {
    await a.sockets.produce(topic, numbers(consumed, consumed + 10));
    consumed += (await a.sockets.consume(topic, group, 10)).length;
    const { cursors } = await b.client.call<{ cursors: Record<string, { markDeletePosition: string }> }>(
      "GET",
      `persistent/${topic}/internalStats`,
    );
    return Number(cursors[group]?.markDeletePosition.split(":")[1]) >= 10;
  });
  await a.sockets.produce(topic, numbers(consumed, consumed + 5));
  await untilCopied(a, topic);

  const [first] = textsOf(await b.sockets.consume(topic, group, 1)).map(Number);
  expect(first).toBeGreaterThan(0);
  expect(first).toBeLessThanOrEqual(consumed);
});

slowTest("a backlog that is being worked through is as old as its first record", async () => {
  const { a } = pair();
  const topic = await newTopic(a, PLAIN);
  const rate = { dispatchThrottlingRateInMsg: 1, dispatchThrottlingRateInByte: -1, ratePeriodInSecond: 1 };
  await a.client.call("POST", `persistent/${topic}/replicatorDispatchRate`, rate);
  await a.sockets.produce(topic, numbers(0, 500));
  await startCopying(a, topic, "earliest");
  const isAgeing = async () => progressOf(a, topic).then((it) => it?.connected && (it.delaySeconds ?? 0) >= 4 && it);
  expect(await waitFor("the backlog to age", isAgeing)).toMatchObject({ backlog: expect.toSatisfy((it) => it > 100) });
  await a.client.call("DELETE", `persistent/${topic}/replicatorDispatchRate`);
});

slowTest("a replicator that Pulsar has put to rest is not connected until it is woken", async () => {
  const { a, b } = pair();
  const topic = await newTopic(a, PLAIN);
  await startCopying(a, topic, "earliest");
  await a.sockets.produce(topic, ["0"]);
  await b.sockets.read(topic, 1);
  await waitFor("the replicator to hang up", async () => !(await statsOf(a, topic)).replication.b?.connected);
  const progress = await waitFor("it to be seen resting", () => progressOf(a, topic).then((it) => it?.resting && it));
  expect(progress).toMatchObject({ connected: false, resting: [0] });
  await untilCopied(a, topic);
  await a.sockets.produce(topic, ["1"]);
  expect(textsOf(await b.sockets.read(topic, 2))).toEqual(["0", "1"]);
});

slowTest("copying what is unconsumed heeds a group whose name Pulsar encodes", async () => {
  const { a, b } = pair();
  const topic = await newTopic(a, PLAIN);
  const name = "shop/eu: 100% a+b";
  const path = `persistent/${topic}/subscription/${encodeURIComponent(encodeURIComponent(name))}`;
  await a.client.call("PUT", path, { ledgerId: -1, entryId: -1 });
  await a.sockets.produce(topic, numbers(0, 5));
  await a.client.call("POST", `${path}/skip/2`);
  await a.sockets.consume(topic, groupOf(topic), 5);
  await startCopying(a, topic, "unconsumed");
  await a.sockets.produce(topic, ["5"]);
  expect(textsOf(await b.sockets.read(topic, 1))).toEqual(["2"]);

  await b.broker.native?.replicate({
    topic,
    peer: "a",
    from: "attach",
    groups: [{ name, partitions: [0] }],
    makesGroups: true,
  });
  for (const side of [a, b]) expect((await topicOf(side, topic)).replication?.groups.has(name)).toBe(true);
});

slowTest("a replicator's position that an earlier try left at the end is moved back", async () => {
  const { a, b } = pair();
  const topic = await newTopic(a, PLAIN);
  await a.sockets.produce(topic, ["0"]);
  await a.client.call("PUT", `persistent/${topic}/subscription/pulsar.repl.b?replicated=true`);
  await startCopying(a, topic, "earliest");
  await a.sockets.produce(topic, ["1"]);
  expect(textsOf(await b.sockets.read(topic, 1))).toEqual(["0"]);
});

slowTest("copying that was ended by hand starts again where it is told to", async () => {
  const { a, b } = pair();
  const topic = await newTopic(a, PLAIN);
  await startCopying(a, topic, "earliest");
  await untilCopied(a, topic);
  await a.client.call("POST", `persistent/${topic}/replication`, ["a"]);
  await waitFor("the replicator's position to go", async () => {
    const { cursors } = await a.client.call<{ cursors: object }>("GET", `persistent/${topic}/internalStats`);
    return !("pulsar.repl.b" in cursors);
  });
  await expect
    .poll(async () => (await topicOf(a, topic)).replication, { timeout: 60_000 })
    .toMatchObject({ peers: new Map(), feeders: ["b"] });
  await a.sockets.produce(topic, ["0"]);
  await startCopying(a, topic, "unconsumed");
  await a.sockets.produce(topic, ["1"]);
  expect(textsOf(await b.sockets.read(topic, 1))).toEqual(["0"]);
});

slowTest("a group is made only on the partitions that are named, and only where that is asked", async () => {
  const { a, b } = pair();
  const topic = await newTopic(a, { partitions: 2 });
  await startCopying(a, topic, "earliest");
  await a.client.subscribe(`${topic}-partition-1`, "one");
  const groups = ["one", "deleted"].map((name) => ({ name, partitions: [1] }));
  await b.broker.native?.replicate({ topic, peer: "a", from: "attach", groups, makesGroups: true });
  await a.broker.native?.replicate({ topic, peer: "b", from: "attach", groups, makesGroups: false });
  for (const side of [a, b]) {
    const found = (await topicOf(side, topic)).replication?.groups;
    expect([...(found?.get("one")?.partitions ?? [])]).toMatchObject([[1, { replicated: true }]]);
    expect(found?.has("deleted")).toBe(side === b);
  }
});

slowTest("a new partition is copied from its first record, with its groups", async () => {
  const { a, b } = pair();
  const topic = await newTopic(a, { partitions: 1 });
  await startCopying(a, topic, "unconsumed");
  await untilCopied(a, topic);
  await a.client.call("POST", `persistent/${topic}/partitions?updateLocalTopicOnly=true`, 2);
  await a.sockets.produce(`${topic}-partition-1`, numbers(0, 3));
  await b.broker.ensureTopic(await topicOf(a, topic));
  await untilCopied(a, topic);
  expect((await topicOf(b, topic)).replication?.groups.get(groupOf(topic))?.partitions.get(1)?.replicated).toBe(true);
  expect(textsOf(await b.sockets.consume(`${topic}-partition-1`, groupOf(topic), 3))).toEqual(numbers(0, 3));
});

slowTest("a topic keeps the clusters that its namespace replicates it to, and the tenant all of its own", async () => {
  const { a } = pair();
  await pairUp(a);
  const down = await startProxy({ upstreamPort: 0 });
  down.refuse();
  onTestFinished(down.close);
  const address = `127.0.0.1:${down.port}`;
  await a.client.call("PUT", "clusters/third", {
    serviceUrl: `http://${address}`,
    brokerServiceUrl: `pulsar://${address}`,
  });
  await a.client.call("PUT", "tenants/wide", { adminRoles: ["owner"], allowedClusters: ["a", "third"] });
  await a.client.call("PUT", "namespaces/wide/eu", { replication_clusters: ["a", "third"] });
  const topic = await newTopic(a, { name: "wide/eu/orders", ...PLAIN });
  await startCopying(a, topic, "earliest");

  const clusters = await a.client.call<string[]>("GET", `persistent/${topic}/replication?applied=true`);
  expect(clusters.sort()).toEqual(["a", "b", "third"]);
  const tenant = await a.client.call<{ adminRoles: string[]; allowedClusters: string[] }>("GET", "tenants/wide");
  expect([tenant.adminRoles, tenant.allowedClusters.sort()]).toEqual([["owner"], ["a", "b", "third"]]);
  const peer = await peerOf(a, a.running.issueLogin("new-role"));
  const replacing = a.broker.native?.register({ ...peer, self: { ...peer.self, name: "third" } });
  await expect(replacing).rejects.toThrow("Its entry for third was not written by Understudy");
});

slowTest("taking the other cluster off the list on each side ends replication and deletes nothing", async () => {
  const { a, b } = pair();
  const topic = await newTopic(a, PLAIN);
  await startCopying(a, topic, "earliest");
  await a.sockets.produce(topic, ["0"]);
  await b.sockets.read(topic, 1);
  for (const side of [a, b]) {
    await side.client.call("POST", `persistent/${topic}/replication`, [side.name]);
    await side.client.call("PUT", `persistent/${topic}/unload`);
  }
  for (const side of [a, b]) {
    expect(textsOf(await side.sockets.read(topic, 1))).toEqual(["0"]);
    expect((await statsOf(side, topic)).replication).toEqual({});
  }
});

// Last, because it restarts a broker.
slowTest("brokers take a token in the entry only as they start, and one in a file at each connection", async () => {
  const { a, b } = pair();
  const topic = await newTopic(a, PLAIN);
  await startCopying(a, topic, "earliest");
  const allow = (user: string) => b.broker.access.set([{ user, right: "write", resource: topic }], true);
  const reconnect = async () => {
    a.running.inbound?.refuse();
    b.running.inbound?.refuse();
    await waitFor("a disconnection", async () => !(await statsOf(a, topic)).replication.b?.connected);
    for (const { running } of [a, b]) running.inbound?.heal();
  };
  let sent = 0;
  const expectCopying = async () => {
    const text = String(sent++);
    await a.sockets.produce(topic, [text]);
    // A restart can repeat earlier ones.
    await waitFor(`record ${text}`, async () => textsOf(await b.sockets.consume(topic, "watcher", 1)).includes(text));
    expect((await topicOf(b, topic)).replication?.producers).toBe(0);
  };

  // The new role has no rights, so copying shows that the old token is still in use.
  await a.broker.native?.register(await peerOf(b, b.running.issueLogin("without-rights")));
  await reconnect();
  await expectCopying();
  expect((await a.broker.describe()).outdatedBrokers).toEqual({ b: [new URL(a.running.directUrl).host] });

  const tokenFile = join(a.dir, "token");
  const first = b.running.issueLogin("first");
  writeFileSync(tokenFile, first.password);
  await allow("first");
  await a.broker.native?.register(await peerOf(b, first, { tokenFile }));
  const { id } = await topicOf(a, topic);
  await a.running.process?.restart();
  expect((await topicOf(a, topic)).id).toBe(id);
  // A broker that has just started may be too slow to say when.
  await expect.poll(async () => (await a.broker.describe()).outdatedBrokers, { timeout: 60_000 }).toEqual({});
  await expectCopying();

  writeFileSync(tokenFile, b.running.issueLogin("second").password);
  await allow("second");
  const others = (await b.broker.access.list()).grants.filter((it) => it.resource === topic && it.user !== "second");
  await b.broker.access.set(others, false);
  await reconnect();
  await expectCopying();
});
