import { expect, test } from "vitest";
import { bundle } from "./bundle.ts";
import { MUTATIONS } from "./mutations.ts";
import { describeFailures, run } from "./run.ts";

test.for(MUTATIONS)("a promise breaks without $without", async (mutation) => {
  const { scripted, breaks } = mutation;
  const report = await run({ first: 1, last: 5, workers: 1, mostFailures: 1, mutation, scripted });
  expect(report.failures, describeFailures(report)).toMatchObject([{ promise: breaks }]);
});

test("a mutation whose text is gone is refused", async () => {
  const mutation = { file: "operator/decide/plan/move/transitions.ts", find: "no such text", replace: "" };
  await expect(bundle(mutation)).rejects.toThrow("the mutation is stale");
});
