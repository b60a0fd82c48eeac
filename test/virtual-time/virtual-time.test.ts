import { randomBytes, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import { inVirtualTime } from "./ambient.ts";

const DAY_MS = 86_400_000;

test("timers fire in the order of their times, and a day passes at once", async () => {
  const fired: number[] = [];
  const tookMs = await inVirtualTime(1, async ({ main }) => {
    const startMs = Date.now();
    for (const ms of main.random.shuffled(range(1, 200))) setTimeout(() => fired.push(ms), ms);
    clearTimeout(setTimeout(() => fired.push(-1), 5));
    await sleep(DAY_MS);
    return Date.now() - startMs;
  });
  expect(fired).toEqual(range(1, 200));
  expect(tookMs).toBe(DAY_MS);
});

test("a seed decides every draw, and Node's own functions are put back afterwards", async () => {
  const real = [Date.now, setTimeout, Math.random, performance.now, sleep, randomBytes];
  const draw = (seed: number) => inVirtualTime(seed, async () => [Math.random(), randomUUID(), randomBytes(8)]);
  expect(await draw(1)).toEqual(await draw(1));
  expect(await draw(1)).not.toEqual(await draw(2));
  expect([Date.now, setTimeout, Math.random, performance.now, sleep, randomBytes]).toEqual(real);
});

test("a frozen process does nothing until it thaws, and a killed one nothing more", async () => {
  const counts = await inVirtualTime(1, async ({ scheduler }) => {
    const process = scheduler.spawn("counter");
    let count = 0;
    void process.perform(async () => {
      for (;;) count += await sleep(1000, 1);
    });
    const seen: number[] = [];
    for (const act of [() => {}, () => process.freeze(), () => process.thaw(), () => process.kill()]) {
      act();
      await sleep(2500);
      seen.push(count);
    }
    return seen;
  });
  expect(counts).toEqual([2, 2, 5, 5]);
});

test("a script that waits for nothing fails, and does not hang", async () => {
  await expect(inVirtualTime(1, () => new Promise(() => {}))).rejects.toThrow("no timer is left");
});
