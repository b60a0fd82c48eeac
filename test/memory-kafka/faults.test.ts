import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { kafkaOver } from "../../brokers/kafka/driver.ts";
import { range } from "../../common/collections.ts";
import { required } from "../../common/required.ts";
import { firstWriting, neverRefused, sinkOptions } from "../support/copying.ts";
import { onMemoryKafka, type Subject } from "./harness.ts";
import type { Mishap } from "./network/wire.ts";

const connect = ({ kafka, network }: Subject) => kafkaOver(network).connect(kafka.connection);
const UNAVAILABLE = { code: "unavailable" };

test.each<[string, Mishap, number]>([
  ["a lost request is not performed", { loses: "request" }, 0],
  ["a request whose reply is lost is performed", { loses: "reply" }, 1],
  ["a delayed request is performed after its client has given up", { delayMs: 30_000 }, 1],
])("%s", (_, mishap, stored) =>
  onMemoryKafka(async (it) => {
    const journal = connect(it).journal("control");
    await journal.create();
    it.network.mishapOf = ({ call }) => (call === "Produce" ? mishap : undefined);
    await expect(journal.put({ key: "k", version: 1, value: 1 })).rejects.toMatchObject(UNAVAILABLE);
    expect((await journal.read()).size).toBe(mishap.delayMs ? 0 : stored);
    await sleep(30_000);
    expect((await journal.read()).size).toBe(stored);
  }),
);

test("a cluster that is down refuses at once, a black hole times out, and a wiped cluster has nothing", () =>
  onMemoryKafka(async (it) => {
    const [broker, path] = [connect(it), it.network.pathTo(it.kafka)];
    const topics = async () => [...(await broker.topics(["*"])).keys()];
    it.kafka.stop();
    await expect(topics()).rejects.toThrow("ECONNREFUSED");
    it.kafka.start();
    expect(await topics()).toEqual(["t"]);
    path.blackHole();
    await expect(topics()).rejects.toThrow("timed out");
    path.heal();
    it.kafka.wipe();
    await sleep(1000);
    expect(await topics()).toEqual([]);
  }));

const MISHAPS: Mishap[] = [{ loses: "request" }, { loses: "reply" }, { delayMs: 25_000 }];

/** Copies a partition with the real source and sink, while requests go wrong and brokers restart. */
function copyThroughFaults(seed: number): Promise<{ copied: number[]; trace: string[] }> {
  const script = async (it: Subject) => {
    const { kafka, network, app, main } = it;
    kafka.state.topics.create("copy", { partitions: 1 });
    for (const n of range(0, 40)) app.produce("t", 0, [{ value: String(n) }]);
    const broker = connect(it);
    const source = required(broker.source, "a source")([{ name: "t" }]);
    const chunks = [];
    for (const n of range(0, 40)) chunks.push(await source.read("t/0", n, { to: 40, bytes: 1 }));

    const trace: string[] = [];
    network.mishapOf = ({ call }) => {
      trace.push(`${main.monotonicMs()} ${call}`);
      return call === "Produce" && main.random.chance(0.3) ? main.random.pick(MISHAPS) : undefined;
    };
    const sink = required(broker.sink, "a sink")([{ name: "copy" }], sinkOptions({ lanes: 5 }));
    sink.open("copy/0", firstWriting("t"));
    const writes = [];
    for (const chunk of chunks) {
      writes.push(sink.write("copy/0", chunk, neverRefused));
      const restarted = main.random.chance(0.1) ? [main.random.pick(kafka.brokers)] : [];
      kafka.stop(restarted);
      await sleep(main.random.pick([1, 1, 10_000]));
      kafka.start(restarted);
    }
    await Promise.all(writes);
    await sleep(60_000);
    return { copied: app.read("copy", 0).map(({ value }) => Number(value)), trace };
  };
  return onMemoryKafka(script, { seed, brokers: 3 });
}

test("the real partition writer stores each record once and in order, whatever becomes of its requests", async () => {
  for (const seed of range(1, 21)) expect((await copyThroughFaults(seed)).copied, `seed ${seed}`).toEqual(range(0, 40));
});

test("a seed gives the same requests at the same times, and another seed does not", async () => {
  const { trace } = await copyThroughFaults(1);
  expect((await copyThroughFaults(1)).trace).toEqual(trace);
  expect((await copyThroughFaults(2)).trace).not.toEqual(trace);
});
