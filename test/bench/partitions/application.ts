import { setTimeout as sleep } from "node:timers/promises";
import type { Broker } from "kafkajs";
import { getOrCreate, range } from "../../../common/collections.ts";
import { type Login, openSession } from "../../sandbox/kafka/client/connect.ts";
import { waitFor } from "../../sandbox/process.ts";
import type { RegionName } from "../../sandbox/region.ts";

export const PARTITIONS_PER_TOPIC = 10;
export const PREFIX = "app.";
const SEEDED = { records: 3, consumed: 2 };
const WRITE_EVERY_MS = 20;
const COMMIT_EVERY = 10;
/** A prime, so that steps of this length visit every topic. */
const STRIDE = 7919;
/** Few enough that a request about them is answered in time, and that the controller takes them in one operation. */
const TOPICS_AT_ONCE = 50;
const INDEXES = range(0, PARTITIONS_PER_TOPIC);

export const topicName = (index: number): string => `${PREFIX}topic-${index}`;
const groupOf = (topic: string): string => `${topic}-readers`;

export function inBatches(topics: string[]): string[][] {
  const starts = range(0, Math.ceil(topics.length / TOPICS_AT_ONCE)).map((batch) => batch * TOPICS_AT_ONCE);
  return starts.map((start) => topics.slice(start, start + TOPICS_AT_ONCE));
}

export interface Audit {
  acknowledged: number;
  lost: number;
  repeated: number;
  /** Records that a group has not consumed, and that lie below its position on the new side. */
  skipped: number;
  /** Records that a group has consumed and committed, and would be given again. */
  reread: number;
}

/** A client that shares no code with the product. It has a group for each topic, and keeps a ledger of what it did. */
export async function startApplication(urls: Record<RegionName, string>, login: Login, topics: string[]) {
  const sessions = { a: openSession([urls.a], login), b: openSession([urls.b], login) };
  async function brokerOf(side: RegionName): Promise<Broker> {
    const cluster = await sessions[side].cluster();
    await cluster.refreshMetadata();
    return cluster.findControllerBroker();
  }
  const brokers = {
    a: await waitFor("a login on a", () => brokerOf("a")),
    b: await waitFor("a login on b", () => brokerOf("b")),
  };
  /** By partition, the acknowledged values in order, and how many of them its group has consumed and has committed. */
  const ledger = new Map<string, { values: string[]; consumed: number; committed: number }>();
  const entryOf = (topic: string, partition: number) =>
    getOrCreate(ledger, `${topic}/${partition}`, () => ({ values: [] as string[], consumed: 0, committed: 0 }));
  let written = 0;

  /** Resolves with the offset after the last partition's last record. */
  async function write(side: RegionName, topic: string, indexes: number[], count: number): Promise<number> {
    const partitions = indexes.map((partition) => ({
      partition,
      messages: range(0, count).map(() => ({ value: `record ${written++}` })),
    }));
    const reply = await brokers[side].produce({ acks: -1, topicData: [{ topic, partitions }] });
    for (const { partition, messages } of partitions)
      entryOf(topic, partition).values.push(...messages.map(({ value }) => value));
    return Number(reply.topics[0].partitions.at(-1).baseOffset) + count;
  }

  async function commit(topic: string, indexes: number[], offset: number): Promise<void> {
    for (const partition of indexes) entryOf(topic, partition).consumed = offset;
    const partitions = indexes.map((partition) => ({ partition, offset: String(offset) }));
    const member = { groupId: groupOf(topic), groupGenerationId: -1, memberId: "" };
    await brokers.a.offsetCommit({ ...member, topics: [{ topic, partitions }] });
    for (const partition of indexes) entryOf(topic, partition).committed = offset;
  }

  return {
    /** Gives every partition records, and every group a position in each partition of its topic. */
    async seed(): Promise<void> {
      const seedTopic = async (topic: string): Promise<void> => {
        await write("a", topic, INDEXES, SEEDED.records);
        await commit(topic, INDEXES, SEEDED.consumed);
      };
      for (const some of inBatches(topics)) await Promise.all(some.map(seedTopic));
    },

    /**
     * Writes to one partition after another, on whichever side takes the record, and now and then moves a group.
     * `stop` resolves with the longest time between two acknowledgements since `mark`, in seconds.
     */
    trickle() {
      let [side, isStopped, lastMs, longestMs] = ["a" as RegionName, false, performance.now(), 0];
      const state = { hasMoved: false };
      const ended = (async () => {
        for (let turn = 0; !isStopped; turn++) {
          const topic = topics[(turn * STRIDE) % topics.length] as string;
          const partition = Math.floor(turn / topics.length) % PARTITIONS_PER_TOPIC;
          const next = await write(side, topic, [partition], 1).catch(() => undefined);
          if (next === undefined) side = side === "a" ? "b" : "a";
          else {
            [longestMs, lastMs] = [Math.max(longestMs, performance.now() - lastMs), performance.now()];
            state.hasMoved ||= side === "b";
            if (side === "a" && turn % COMMIT_EVERY === 0)
              await commit(topic, [partition], next).catch(() => undefined);
          }
          await sleep(WRITE_EVERY_MS);
        }
      })();
      return {
        state,
        mark(): void {
          longestMs = 0;
        },
        async stop(): Promise<number> {
          isStopped = true;
          await ended;
          return longestMs / 1000;
        },
      };
    },

    /** Reads every partition and every group's positions on b, and compares them with the ledger. */
    async audit(): Promise<Audit> {
      const audit: Audit = { acknowledged: 0, lost: 0, repeated: 0, skipped: 0, reread: 0 };
      const auditTopic = async (topic: string): Promise<void> => {
        const partitions = INDEXES.map((partition) => ({ partition, fetchOffset: "0", maxBytes: 2 ** 20 }));
        const [logs, positions] = await Promise.all([
          brokers.b.fetch({ maxWaitTime: 0, maxBytes: 2 ** 24, topics: [{ topic, partitions }] }),
          brokers.b.offsetFetch({ groupId: groupOf(topic), topics: [{ topic, partitions }] }),
        ]);
        for (const { partition, messages } of logs.responses[0].partitions) {
          const { values, consumed, committed } = entryOf(topic, partition);
          const stored: string[] = messages.map(({ value }: { value: Buffer }) => value.toString());
          const offset = Number(positions.responses[0]?.partitions.find((it) => it.partition === partition)?.offset);
          // A group without a position may start at the end.
          const passed = offset >= 0 ? stored.slice(0, offset) : stored;
          audit.acknowledged += values.length;
          audit.lost += values.filter((value) => !stored.includes(value)).length;
          audit.repeated += stored.length - new Set(stored).size;
          audit.skipped += values.slice(consumed).filter((value) => passed.includes(value)).length;
          audit.reread += values.slice(0, committed).filter((value) => !passed.includes(value)).length;
        }
      };
      for (const some of inBatches(topics)) await Promise.all(some.map(auditTopic));
      return audit;
    },

    close: () => Promise.all([sessions.a.close(), sessions.b.close()]),
  };
}
