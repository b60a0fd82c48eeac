import type { TestContext } from "vitest";
import { z } from "zod";
import { connect } from "../../brokers/drivers.ts";
import { range } from "../../common/collections.ts";
import type { AccessFile } from "../../pod-contract/access-file.ts";
import { type FlowTopic, type LinkRecord, linkRecordKey, linkRecordSchema } from "../../pod-contract/link-record.ts";
import { mergeProgress, progressKey, type Snapshot, snapshotsOf } from "../../pod-contract/progress.ts";
import type { Release } from "../sandbox/narad/start.ts";
import { waitFor } from "../sandbox/process.ts";
import { startTestNarad, type TestNarad, uniqueName } from "../support/brokers.ts";
import { firstLinkRecord } from "../support/link-record.ts";
import { runReplicator } from "../support/replicator.ts";
import { signingKey } from "../support/signing.ts";

export interface LinkOptions {
  topics?: number;
  from?: FlowTopic["startPolicy"];
  settings?: Partial<LinkRecord["settings"]>;
  targetFields?: Record<string, unknown>;
}

export type TestLink = Awaited<ReturnType<typeof createLink>>;

/** Plays the operator's part, so that real replicators can be tested with no Kubernetes. */
export async function createLink(source: TestNarad, target: TestNarad, options: LinkOptions = {}) {
  const link = `test/${uniqueName("link")}`;
  const topics = range(0, options.topics ?? 1).map(() => uniqueName("topic"));
  const [a, b] = [connect(source.connection), connect(target.connection)];
  await Promise.all([b.journal("control").create(), b.journal("progress").create()]);
  for (const topic of topics) {
    await source.client.createTopic(topic);
    await target.client.createTopic(topic, options.targetFields);
  }
  const [sources, targets] = [await a.topics(topics), await b.topics(topics)];

  async function newUser() {
    const login = { username: uniqueName("replicator"), password: "a-long-enough-password" };
    const own = [...topics, "understudy.*"];
    await source.client.createUser(login.username, login.password, [{ action: "consume", patterns: topics }]);
    await target.client.createUser(login.username, login.password, [
      { action: "consume", patterns: own },
      { action: "produce", patterns: own },
    ]);
    return { source: { ...source.connection, login }, target: { ...target.connection, login } };
  }

  let access: AccessFile = { format: 1, link, signingKey, from: "a", ...(await newUser()) };
  let version = 0;
  let record: LinkRecord = {
    ...firstLinkRecord(link, options.settings ?? {}),
    flow: {
      id: 1,
      from: "a",
      to: "b",
      topics: topics.map((name) => ({
        name,
        generation: 1,
        partitions: 3,
        sourceId: sources.get(name)?.value?.id ?? "",
        targetId: targets.get(name)?.value?.id ?? "",
        startPolicy: options.from ?? "earliest",
      })),
      lastGeneration: 1,
      sourceStartOffsets: {},
      targetStartOffsets: {},
      strandedListedUpTo: {},
    },
  };

  async function order(change: Partial<LinkRecord>) {
    record = { ...record, ...change };
    await b
      .journal("control")
      .put({ key: linkRecordKey(link), version: ++version, value: z.encode(linkRecordSchema, record) });
  }
  await order({});

  const running = new Set<() => Promise<void>>();
  const logged: string[] = [];
  const snapshots = async () => snapshotsOf(await b.journal("progress").read(), link);
  const progress = async () => mergeProgress(record.flow, await snapshots());

  return {
    topics,
    topic: topics[0] ?? "",
    logged,
    record: () => record,
    user: () => access.target.login.username,
    access: () => access,
    order,
    configure: (settings: Partial<LinkRecord["settings"]>) => order({ settings: { ...record.settings, ...settings } }),
    amendFlow: (change: Partial<LinkRecord["flow"]>) => order({ flow: { ...record.flow, ...change } }),
    snapshots,
    progress,
    partition: async (index: number) => (await progress()).partitions[`${topics[0]}/${index}`],

    /** The first pod's snapshot, once it satisfies `wanted`. */
    untilSnapshot: (what: string, wanted: (snapshot: Snapshot) => unknown) =>
      waitFor(what, async () => (await snapshots()).find((it) => it.ordinal === 0 && wanted(it))),

    /** Gives the first pod time to do what it must not, measured by its own heartbeats. */
    async heartbeats(count: number) {
      const version = async () => (await b.journal("progress").read()).get(progressKey(link, 0))?.version;
      const first = await waitFor("a heartbeat", version);
      await waitFor(`${count} more heartbeats`, async () => ((await version()) ?? 0) >= first + count);
    },

    /** The pods must be stopped. */
    async loseCheckpoints() {
      await target.client.deleteTopic("understudy.progress");
      await b.journal("progress").create();
    },

    /** Consumes and acks on the source, as the application would. */
    async consume(count: number, partition = 0, topic = topics[0] ?? "") {
      for (const _ of range(0, count)) {
        const message = await waitFor("a record to consume", () => source.client.consume(topic, { partition }));
        await source.client.ack(topic, message.receipt_handle);
      }
    },

    async rotate() {
      access = { ...access, ...(await newUser()) };
    },

    reachSource(change: Partial<AccessFile["source"]>) {
      access = { ...access, source: { ...access.source, ...change } };
    },

    allowRecovery() {
      access = { ...access, recovery: source.connection.login };
    },

    start(ordinal = 0) {
      return runReplicator(ordinal, async () => access, { running, logged });
    },

    /** Records `{n}` for n from `from` up to `to`, one at a time so that their order is known. */
    async produce(from: number, to: number, where: { topic?: string; partition?: number; key?: string } = {}) {
      for (const n of range(from, to)) {
        const { topic = topics[0] ?? "", key = `key-${n % 7}`, partition } = where;
        const status = await source.client.produce(topic, { n }, { key, partition });
        if (status !== 202) throw new Error(`Producing answered ${status}.`);
      }
    },

    untilCheckpointed: (records: number) =>
      waitFor(`the checkpoint to pass ${records} records`, async () => {
        const { partitions } = await progress();
        return Object.values(partitions).reduce((total, { next }) => total + next, 0) >= records;
      }),

    /** Asks for a drain, which ends with the final positions set. */
    async drain(epoch = 2) {
      await order({ phase: { name: "draining", drainEpoch: epoch } });
      await waitFor("the final positions", async () => {
        const done = (await snapshots()).filter(({ positioned }) => positioned === epoch);
        return done.length === record.settings.replicas;
      });
    },

    async close() {
      await Promise.all([...running].map((stop) => stop()));
      await Promise.all([a.close(), b.close()]);
    },
  };
}

/** A link between two stand-ins of its own, until the test ends. No pod is running yet. */
export async function setUp({ onTestFinished }: TestContext, options: LinkOptions & { release?: Release } = {}) {
  const { release = "3.2" } = options;
  const [a, b] = [await startTestNarad("a", release), await startTestNarad("b", release)];
  const link = await createLink(a, b, options);
  onTestFinished(async () => {
    await link.close();
    await Promise.all([a.stop(), b.stop()]);
  }, 60_000);
  const { topic } = link;
  return {
    a,
    b,
    link,
    topic,

    /** What the target holds, once that is at least `count` records. */
    async untilCopied(count: number) {
      await waitFor(`${count} records on the target`, () => held(b, topic).length >= count);
      return held(b, topic);
    },

    untilAcked: (offset: number, partition = 0) =>
      waitFor(`acks up to ${offset} on the target`, () => b.standIn.frontier(topic, partition) >= offset),

    /** Fails the link's writes to one topic of the target. */
    stallWrites: (name = topic) =>
      b.standIn.intercept(({ path }) => (path.startsWith(`/v1/topics/${name}/produce`) ? { status: 500 } : undefined)),
  };
}

/** The `n` of each record that a stand-in holds, in rising order. */
export function held(broker: TestNarad, topic: string): number[] {
  return numbers(broker.standIn.records(topic).map(({ payload }) => ({ payload: JSON.parse(payload.toString()) })));
}

/** The `n` of each message, in rising order. */
export function numbers(messages: { payload: unknown }[]): number[] {
  return messages.map(({ payload }) => (payload as { n: number }).n).sort((left, right) => left - right);
}
