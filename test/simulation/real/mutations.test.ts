import { expect, test } from "vitest";
import { MUTATIONS } from "../mutations.ts";
import { describeFailures, run } from "../run.ts";
import { REAL_MUTATIONS } from "./mutations.ts";

test.for(REAL_MUTATIONS)("the real code breaks a promise without $without", async (mutation) => {
  const { scripted, breaks } = mutation;
  const report = await run({ world: "real", first: 1, last: 5, workers: 1, mostFailures: 1, mutation, scripted });
  expect(report.failures, describeFailures(report)).toMatchObject([{ promise: breaks }]);
});

test("each of the model's mutations is also made in the real code", () => {
  const made = REAL_MUTATIONS.map(({ without }) => without);
  expect(made).toEqual(expect.arrayContaining(MUTATIONS.map(({ without }) => without)));
});
