import { expect, test, vi } from "vitest";
import { systemClock } from "../../../common/clock.ts";
import { type Handler, WorkQueue } from "../../../operator/runtime/work-queue.ts";
import { after, pass, useFakeClock } from "../fake-clock.ts";

useFakeClock();

function queueOf(handler: Handler, workers = 4) {
  const turns: string[] = [];
  const onError = vi.fn();
  const noting: Handler = (key) => {
    turns.push(key);
    return handler(key);
  };
  return { queue: new WorkQueue({ handler: noting, onError, workers, clock: systemClock }), turns, onError };
}

const slow: Handler = () => after(100).then(() => undefined);
const failing: Handler = () => Promise.reject(new Error("no"));

test("merges a burst of one key", async () => {
  const { queue, turns } = queueOf(() => undefined);
  for (const key of "aabab") queue.add(key);
  await pass(1000);
  expect(turns).toEqual(["a", "b"]);
});

test("takes keys by priority, and a waiting key can be raised", async () => {
  const { queue, turns } = queueOf(() => undefined, 1);
  queue.add("periodic", "periodic");
  for (const key of ["changed", "raised"]) queue.add(key);
  for (const key of ["urgent", "raised"]) queue.add(key, "urgent");
  await pass(1000);
  expect(turns).toEqual(["urgent", "raised", "changed", "periodic"]);
});

test("a queue that is never without an urgent key starves no other", async () => {
  const { queue, turns } = queueOf((key) => {
    queue.add("urgent", "urgent");
    return slow(key);
  }, 1);
  queue.add("urgent", "urgent");
  queue.add("periodic", "periodic");
  await pass(25_000);
  expect(turns).toContain("periodic");
});

test("a key added during its turn waits for it, then runs once more", async () => {
  const { queue, turns } = queueOf(slow);
  queue.add("a");
  await pass(10);
  queue.add("a");
  queue.add("a");
  await pass(50);
  expect(turns).toEqual(["a"]);
  await pass(1000);
  expect(turns).toEqual(["a", "a"]);
});

test("runs no more keys at once than it has workers", async () => {
  const { queue, turns } = queueOf(slow, 2);
  for (const key of "abc") queue.add(key);
  await pass(50);
  expect(turns).toEqual(["a", "b"]);
  await pass(100);
  expect(turns).toEqual(["a", "b", "c"]);
});

test("comes back after the delay that the handler asks for, counted from its last turn", async () => {
  const { queue, turns } = queueOf(() => 1000);
  queue.add("a");
  await pass(500);
  queue.add("a");
  await pass(900);
  expect(turns).toHaveLength(2);
  await pass(200);
  expect(turns).toHaveLength(3);
});

test("doubles a failing key's delay up to 30 s, however often it is added", async () => {
  const times: number[] = [];
  const { queue } = queueOf((key) => {
    times.push(Date.now());
    return failing(key);
  });
  for (let second = 0; second < 120; second++) {
    queue.add("a");
    await pass(1000);
  }
  const tenths = times.slice(1).map((time, index) => Math.round((time - (times[index] ?? 0)) / 100));
  expect(tenths).toEqual([1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
});

test("a success ends the back-off", async () => {
  let handler = failing;
  const { queue, turns } = queueOf((key) => handler(key));
  queue.add("a");
  await pass(5000);
  handler = () => 60_000;
  await pass(5000);
  turns.length = 0;
  queue.add("a");
  await pass(10);
  expect(turns).toEqual(["a"]);
});

test("a failing key holds up no other", async () => {
  const { queue, turns, onError } = queueOf((key) => (key === "bad" ? failing(key) : undefined), 1);
  queue.add("bad");
  queue.add("good");
  await pass(10);
  expect(turns).toEqual(["bad", "good"]);
  expect(onError.mock.calls).toEqual([["bad", new Error("no")]]);
});

test("stop waits for the turn in progress and starts no other", async () => {
  const { queue, turns } = queueOf(() => after(100).then(() => 10), 1);
  queue.add("a");
  queue.add("b");
  await pass(10);
  const stopped = vi.fn();
  void queue.stop().then(stopped);
  await pass(50);
  expect(stopped).not.toHaveBeenCalled();
  await pass(50);
  expect(stopped).toHaveBeenCalled();
  expect([turns, vi.getTimerCount()]).toEqual([["a"], 0]);
});

test("a key that is handled out of turn is not handled again until its delay is over, and one that is not due is left", async () => {
  const { queue, turns } = queueOf(() => undefined, 1);
  const outOfTurn = vi.fn(() => 500);
  queue.add("due");
  for (const key of ["due", "resting"]) queue.handleIfDue(key, outOfTurn);
  expect(outOfTurn.mock.calls).toEqual([["due"]]);
  await pass(400);
  expect(turns).toEqual([]);
  await pass(200);
  expect(turns).toEqual(["due"]);
});
