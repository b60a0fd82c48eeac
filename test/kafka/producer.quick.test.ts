import { expect, onTestFinished, test, vi } from "vitest";
import { Producer } from "../../brokers/kafka/client/producer.ts";
import { range } from "../../common/collections.ts";

const LEADER = { host: "broker", port: 9092 };
const KIB = 1024;

/** A producer whose requests stay in flight until the test answers them. A batch's first byte is its number. */
function producerOf({ maxInFlight = 16, isNear = false } = {}) {
  const inFlight = [];
  const session = (_leader, _channel, nth) => ({
    pick: async () => undefined,
    call: (_api, _timeoutMs, [{ name: topic, partitions }]) =>
      new Promise((resolve) => {
        const stored = partitions.map(({ index, batch }) => ({ topic, index, errorCode: 0, offset: batch[0] }));
        inFlight.push({ nth, stored, answer: () => resolve({ throttleTimeMs: 0, partitions: stored }) });
      }),
  });
  const client = { session, isNear: () => isNear, login: { username: "link" } };
  const producer = new Producer(client, "produce", maxInFlight);
  const send = (index, number, bytes) => producer.send(LEADER, `orders/${index}`, Buffer.alloc(bytes, number), 1);
  return { inFlight, send };
}

async function settle() {
  for (const _ of range(0, 3)) await new Promise(setImmediate);
}

test.for([
  { what: "a backlog on a long path", bytes: 64 * KIB, requests: [5, 5, 5] },
  { what: "a backlog on a short path", bytes: 64 * KIB, isNear: true, requests: [5, 5] },
  { what: "a backlog that may have five requests", bytes: 64 * KIB, maxInFlight: 5, requests: [5] },
  { what: "light traffic", bytes: KIB, requests: [5] },
])("$what has these requests in flight on each connection: $requests", async ({ bytes, requests, ...options }) => {
  const { inFlight, send } = producerOf(options);
  for (const number of range(0, 5)) for (const index of range(0, 12)) void send(index, number, bytes);
  await settle();
  const counts = [];
  for (const { nth } of inFlight) counts[nth] = (counts[nth] ?? 0) + 1;
  expect(counts).toEqual(requests);
});

test.for([
  { writeMs: 1, connections: 1 },
  { writeMs: 10, connections: 2 },
])("a near broker that stores a write in $writeMs ms gets $connections connection(s)", async (path) => {
  let nowMs = performance.now();
  const clock = vi.spyOn(performance, "now").mockImplementation(() => nowMs);
  onTestFinished(() => clock.mockRestore());
  const { inFlight, send } = producerOf({ isNear: true });
  const first = send(0, 0, KIB);
  await settle();
  nowMs += path.writeMs;
  inFlight.pop().answer();
  await first;
  for (const index of range(0, 12)) void send(index, 1, 64 * KIB);
  await settle();
  expect(new Set(inFlight.map(({ nth }) => nth)).size).toBe(path.connections);
});

test("a partition's batches stay in order, however the connections overtake each other", async () => {
  const { inFlight, send } = producerOf();
  const logs = range(0, 12).map(() => []);
  let finished = 0;
  for (const index of range(0, 12)) {
    void (async () => {
      const sent = [];
      for (const number of range(0, 40)) {
        sent.push(send(index, number, (1 + ((index * number) % 90)) * KIB));
        await sent[number - (index % 5)];
      }
      await Promise.all(sent);
      finished++;
    })();
  }
  for (let step = 0; finished < logs.length; step++) {
    await settle();
    expect(inFlight.length).toBeLessThanOrEqual(16);
    const { nth } = inFlight[(step * 7) % inFlight.length] ?? {};
    const oldest = inFlight.findIndex((it) => it.nth === nth);
    for (const { stored, answer } of inFlight.splice(oldest, 1)) {
      for (const { index, offset } of stored) logs[index].push(offset);
      answer();
    }
  }
  for (const log of logs) expect(log).toEqual(range(0, 40));
});
