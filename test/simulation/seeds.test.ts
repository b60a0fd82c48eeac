import { expect, test } from "vitest";
import { describeFailures, describeRun, run } from "./run.ts";

const play = (first: number, last: number) => run({ first, last, workers: 1, mostFailures: 1 });

test("the real code keeps the eight promises in 11 seeds, and ends protected", async () => {
  const report = await play(1000, 1010);
  console.log(describeRun(report));
  expect(report.failures, describeFailures(report)).toEqual([]);
  expect(report.seeds).toBe(11);
});

test("a seed of the real code has the same transcript in two runs", async () => {
  const [first, second] = [await play(1001, 1001), await play(1001, 1001)];
  expect(first.transcript).toContain("every fault ends");
  expect(second.transcript).toBe(first.transcript);
});
