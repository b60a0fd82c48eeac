import { expect, test } from "vitest";
import { once } from "../../support/once.ts";
import { describeFailures, describeRun, run } from "../run.ts";

const SEEDS = 16;
const playUpToLast = (first: number) => run({ world: "real", first, last: SEEDS, workers: 1, mostFailures: SEEDS });
const playAll = once(() => playUpToLast(1));

test("the real code keeps the eight promises in 16 seeds, and ends protected", async () => {
  const report = await playAll();
  console.log(describeRun(report));
  expect(report.failures, describeFailures(report)).toEqual([]);
  expect(report.seeds).toBe(SEEDS);
});

test("a seed of the real code has the same transcript alone as after others", async () => {
  const [together, alone] = [await playAll(), await playUpToLast(SEEDS)];
  expect(alone.transcript).toContain("every fault ends");
  expect(alone.digests).toEqual({ [SEEDS]: together.digests?.[SEEDS] });
});
