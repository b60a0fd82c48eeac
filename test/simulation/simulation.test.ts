import { availableParallelism } from "node:os";
import { expect, test } from "vitest";
import { MUTATIONS } from "./mutations.ts";
import { bundle, describeFailures, describeRun, run } from "./run.ts";

const SEEDS = { first: 1, last: 2000, mostFailures: 1 };

test("2,000 seeds keep the seven promises and end protected, and meet every fault", { timeout: 900_000 }, async () => {
  const report = await run({ ...SEEDS, workers: Math.min(4, availableParallelism()) });
  console.log(describeRun(report));
  expect(report.failures, describeFailures(report)).toEqual([]);
  expect(report.seeds).toBe(2000);
  expect(Object.keys(report.occurred).filter((name) => report.occurred[name] === 0)).toEqual([]);
});

test.for(MUTATIONS)("a promise breaks without $without", { timeout: 900_000 }, async (mutation) => {
  const report = await run({ ...SEEDS, workers: 1, mutation, promise: mutation.breaks });
  expect(report.failures).toMatchObject([{ promise: mutation.breaks }]);
  expect(describeFailures(report)).toMatch(new RegExp(`first says [^]+Seed ${report.failures[0]?.seed} breaks`));
});

test("a mutation whose text is gone is refused", async () => {
  const mutation = { file: "operator/decide/plan/move/transitions.ts", find: "no such text", replace: "" };
  await expect(bundle(mutation)).rejects.toThrow("the mutation is stale");
});

test("a seed plays the same alone as after others", async () => {
  const together = await run({ first: 1, last: 3, workers: 1, mostFailures: 1 });
  const unlinkedTopics = await run({ first: 1, last: 3, workers: 3, mostFailures: 1 });
  expect([unlinkedTopics.ticks, unlinkedTopics.occurred]).toEqual([together.ticks, together.occurred]);
});
