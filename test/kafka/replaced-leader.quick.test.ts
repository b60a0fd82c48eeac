import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import type { KafkaClient } from "../../brokers/kafka/client/client.ts";
import { Fetcher } from "../../brokers/kafka/client/fetcher.ts";
import { BoundsWatch, WATCH_FROM_PARTITIONS } from "../../brokers/kafka/client/watch/bounds-watch.ts";
import { FETCH, type FetchAsk } from "../../brokers/kafka/protocol/fetch.ts";
import { encodeRecords } from "../../brokers/records/records.ts";

const FENCED_LEADER_EPOCH = 74;
const [OLD, NEW] = ["old", "new"].map((host) => ({ host, port: 9092 }));
const { bytes: BATCH } = await encodeRecords([{ timestamp: 1n, body: Buffer.from([1, 1, 0]) }], 0);

/** Only the new leader has a record. The old one goes on answering, and `onQuietPoll` gives its error code. */
function cluster(partitions: number, onQuietPoll = (_: FetchAsk) => 0) {
  const state = { leader: OLD, epoch: 0 };
  const topic = async () => ({
    name: "t",
    leaders: Array(partitions).fill(state.leader),
    epochs: Array(partitions).fill(state.epoch),
  });
  const session = (address: unknown, channel: string) => ({
    pick: async () => ({ version: 11 }),
    async call(api: unknown, ask: FetchAsk & { timestamp: bigint }, indexes: Map<string, number[]>) {
      await sleep(10);
      const end = address === NEW ? 1 : 0;
      const offset = ask.timestamp === -1n ? end : 0;
      if (api !== FETCH) return indexes.get("t")?.map((index) => ({ topic: "t", index, errorCode: 0, offset }));
      const errorCode = channel === "quiet" ? onQuietPoll(ask) : 0;
      const log = { errorCode, logStart: 0, highWatermark: end, stableEnd: end, aborted: [] };
      const records = end > 0 ? BATCH : Buffer.alloc(0);
      const answers = ask.partitions.map(({ index }) => ({ topic: "t", index, ...log, records }));
      return { throttleTimeMs: 0, errorCode: 0, sessionId: 0, partitions: answers };
    },
  });
  const layout = async () => ({ brokers: [state.leader] });
  const client = { topic, session, layout, leader: async () => state.leader, forgetLayout() {} };
  return { client: client as unknown as KafkaClient, elect: () => Object.assign(state, { leader: NEW, epoch: 1 }) };
}

test.concurrent.for(["has become a follower", "is hung up on"])(
  "a quiet partition goes to its new leader when the old one %s",
  async (fate, { onTestFinished }) => {
    const { client, elect } = cluster(1, ({ partitions }) => {
      elect();
      if (fate === "is hung up on") throw new Error("Closed.");
      return partitions[0]?.leaderEpoch === 0 ? FENCED_LEADER_EPOCH : 0;
    });
    const waiting = new AbortController();
    onTestFinished(() => waiting.abort());
    const ask = { topic: { name: "t" }, index: 0, from: 0, bytes: 1024, wait: true, until: waiting.signal };
    const { batches } = await new Fetcher(client, { committed: true, channel: "fetch" }).fetch(ask);
    expect(batches).toHaveLength(1);
  },
);

test("watched ends are not taken from a broker that its cluster no longer lists", async () => {
  const { client, elect } = cluster(WATCH_FROM_PARTITIONS);
  const watch = new BoundsWatch(client, async () => [await client.topic({ name: "t" })]);
  expect((await watch.read()).bounds["t/0"]?.end).toBe(0);
  elect();
  expect((await watch.read()).bounds["t/0"]?.end).toBe(1);
});
