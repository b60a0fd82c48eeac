import { afterEach, describe, expect, test, vi } from "vitest";
import { retryDelayMs } from "../../brokers/api/model/backoff.ts";
import { BrokerError } from "../../brokers/api/model/errors.ts";
import { Gate } from "../../brokers/narad/copy/gate.ts";
import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { chunkOf, neverRefused } from "../support/copying.ts";
import { setUp } from "./harness.ts";

describe.concurrent("a sink", () => {
  test("blocks every lane until Retry-After, those waiting for a slot included", async (context) => {
    const { sink, watchWrites, stored, troubles } = await setUp(context, "2.0");
    const writes = watchWrites(() =>
      writes.length === 1 ? { status: 429, headers: { "retry-after": "1" } } : undefined,
    );
    await sink({ lanes: 4, maxInFlight: 1 }).write("t/0", chunkOf(range(0, 4)), neverRefused);
    expect((writes[1]?.atMs ?? 0) - (writes[0]?.atMs ?? 0)).toBeGreaterThanOrEqual(1000);
    expect(await stored(4)).toHaveLength(4);
    expect([troubles[0]?.code, troubles.at(-1)]).toEqual(["throttled", undefined]);
  });

  test("does not call a topic well while one of its partitions fails", async (context) => {
    const { sink: open, watchWrites, troubles } = await setUp(context, "2.0");
    watchWrites(({ path }) => (path.includes("partition=0") ? { status: 500 } : undefined));
    const sink = open();
    const stuck = sink.write("t/0", chunkOf([0]), neverRefused);
    await waitFor("the failure", () => troubles.length > 0);
    await sink.write("t/1", chunkOf([1]), neverRefused);
    expect(troubles).not.toContain(undefined);
    sink.close();
    await expect(stuck).rejects.toThrow("closed");
  });

  test("writes nothing to a topic with a remote child", async (context) => {
    const { narad, sink, watchWrites, troubles } = await setUp(context);
    narad.standIn.addRemoteChild("t", "t-to-a", "a");
    const writes = watchWrites();
    sink()
      .write("t/0", chunkOf([0]), neverRefused)
      .catch(() => {});
    expect(await waitFor("the refusal", () => troubles[0])).toMatchObject({ code: "wouldLoop" });
    expect(writes).toEqual([]);
  });
});

describe("the gate", () => {
  const unavailable = new BrokerError("unavailable", "down");
  afterEach(() => void vi.useRealTimers());

  function setUpGate() {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
    const gate = new Gate();
    let passed = 0;
    const arrive = (lanes: number) => range(0, lanes).map(() => gate.pass().then(() => passed++));
    const passedAfter = (ms: number) => vi.advanceTimersByTimeAsync(ms).then(() => passed);
    return { gate, arrive, passedAfter };
  }

  test("shuts at the third failure, lets single probes through, and opens on a success", async () => {
    const { gate, arrive, passedAfter } = setUpGate();
    for (const _ of [1, 2]) void gate.failed(unavailable, 1);
    arrive(1);
    expect(await passedAfter(0)).toBe(1);
    void gate.failed(unavailable, 1);
    arrive(5);
    expect(await passedAfter(0)).toBe(1);
    expect(await passedAfter(300)).toBe(2);
    gate.succeeded();
    expect(await passedAfter(0)).toBe(6);
  });

  test("keeps to Retry-After when a request that was under way succeeds", async () => {
    const { gate, arrive, passedAfter } = setUpGate();
    void gate.failed(new BrokerError("throttled", "slow down", 5000), 1);
    gate.succeeded();
    arrive(2);
    expect(await passedAfter(4999)).toBe(0);
    expect(await passedAfter(2)).toBe(2);
  });

  test("stops guessing after one bad login, until told to retry", async () => {
    const { gate, arrive, passedAfter } = setUpGate();
    void gate.failed(new BrokerError("authFailed", "no"), 1);
    arrive(3);
    expect(await passedAfter(29_000)).toBe(0);
    gate.open();
    expect(await passedAfter(0)).toBe(3);
  });
});

test("back-off has a ceiling, and so has Retry-After", () => {
  expect(retryDelayMs(new BrokerError("unavailable", ""), 5000)).toBeLessThanOrEqual(2000);
  expect(retryDelayMs(new BrokerError("throttled", "", 3_600_000), 1)).toBe(60_000);
});
