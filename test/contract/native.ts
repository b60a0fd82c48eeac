import { expect } from "vitest";
import type { Grant } from "../../brokers/api/access.ts";
import type { NativeCopying, Peer, ReplicationOrder } from "../../brokers/api/native.ts";
import { range } from "../../common/collections.ts";
import { memoize } from "../../common/memoize.ts";
import { waitFor } from "../sandbox/process.ts";
import {
  type Clause,
  groupOf,
  newTopic,
  newUser,
  numbersOf,
  produceNumbers,
  type Subject,
  topicOf,
} from "./harness.ts";

function nativeOf({ broker }: Subject): NativeCopying {
  if (!broker.native) throw new Error("A driver that copies natively must have `native`.");
  return broker.native;
}

/** As the other cluster is to know it. */
const asPeer = memoize(async (subject: Subject): Promise<Peer> => {
  const { self } = await subject.broker.describe();
  if (!self) throw new Error("A driver that copies natively must describe `self`.");
  return { self, connection: { ...subject.cluster.connection, login: await newUser(subject) } };
});

/** Has each cluster registered with the other, and gives the standby. */
export const pairUp = memoize(async (subject: Subject): Promise<Subject> => {
  const standby = await subject.standby();
  await nativeOf(subject).register(await asPeer(standby));
  await nativeOf(standby).register(await asPeer(subject));
  return standby;
});

/** Copies a topic both ways, in the order in which a link does. */
export async function startCopying(subject: Subject, topic: string, from: ReplicationOrder["from"]): Promise<void> {
  const standby = await pairUp(subject);
  const source = await topicOf(subject, topic);
  await standby.broker.ensureTopic(source);
  for (const side of [subject, standby]) await side.broker.access.set(await replicatorGrants(side, topic), true);
  const order = {
    topic,
    groups: [{ name: groupOf(topic), partitions: range(0, source.partitions) }],
    makesGroups: true,
  };
  await nativeOf(standby).replicate({ ...order, peer: (await asPeer(subject)).self.name, from: "attach" });
  await nativeOf(subject).replicate({ ...order, peer: (await asPeer(standby)).self.name, from });
}

export async function replicatorGrants(side: Subject, topic: string): Promise<Grant[]> {
  const user = (await asPeer(side)).connection.login.username;
  return (["read", "write"] as const).map((right) => ({ user, right, resource: topic }));
}

export async function progressOf(subject: Subject, topic: string) {
  const { self } = await asPeer(await subject.standby());
  return (await topicOf(subject, topic)).replication?.peers.get(self.name);
}

export async function untilCopied(subject: Subject, topic: string): Promise<void> {
  const isCopied = async () => progressOf(subject, topic).then((it) => it?.connected && it.backlog === 0);
  await waitFor(`${topic} to be copied`, isCopied, 120_000);
}

export function nativeClauses(clause: Clause): void {
  clause("knows a peer only with the login that it was registered with", async (subject) => {
    const peer = await asPeer(await pairUp(subject));
    await nativeOf(subject).register(peer);
    expect(await nativeOf(subject).knows(peer)).toBe(true);
    const connection = { ...peer.connection, login: { ...peer.connection.login, password: "another" } };
    expect(await nativeOf(subject).knows({ ...peer, connection })).toBe(false);
  });

  for (const [from, first] of [
    ["earliest", 0],
    ["unconsumed", 4],
    ["attach", 10],
  ] as const) {
    clause(`copies natively from ${from}, and being told again changes nothing`, async (subject) => {
      const topic = await newTopic(subject);
      await produceNumbers(subject, topic, 10);
      await subject.cluster.consume(topic, 0, 4);
      await startCopying(subject, topic, from);
      await untilCopied(subject, topic);
      await subject.cluster.produce(topic, { payload: '{"n":10}' });
      await startCopying(subject, topic, "earliest");
      await untilCopied(subject, topic);

      const standby = await subject.standby();
      expect(
        (await topicOf(standby, topic)).replication?.groups.get(groupOf(topic))?.partitions.get(0)?.replicated,
      ).toBe(true);
      expect(numbersOf(await standby.cluster.read(topic, 11 - first))).toEqual(range(first, 11));
    });
  }

  clause("a copy that the peer refuses shows as an ageing backlog, and arrives once it is allowed", async (subject) => {
    const topic = await newTopic(subject);
    await startCopying(subject, topic, "earliest");
    await untilCopied(subject, topic);
    const standby = await subject.standby();
    const grants = await replicatorGrants(standby, topic);
    await standby.broker.access.set(grants, false);
    await waitFor("the replicator to be shut out", async () => !(await progressOf(subject, topic))?.connected);
    await produceNumbers(subject, topic, 3);
    await waitFor("the backlog to age", async () => ((await progressOf(subject, topic))?.delaySeconds ?? 0) >= 2);
    expect((await progressOf(subject, topic))?.backlog).toBeGreaterThanOrEqual(3);

    await standby.broker.access.set(grants, true);
    await untilCopied(subject, topic);
    expect(numbersOf(await standby.cluster.read(topic, 3))).toEqual([0, 1, 2]);
  });
}
