import { expect, test } from "vitest";
import { Model } from "../../failover/model.ts";

test("a retention that ends after the last possible date does not stop a forced move", () => {
  const model = Model.protecting();
  for (const region of [model.a, model.b])
    Object.assign(region.topics.get("orders") ?? {}, { retentionMs: Number.MAX_SAFE_INTEGER });
  model.run();
  model.lose(model.a);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  expect(model.plan.status?.active).toBe("b");
  expect(model.plan.status?.move?.strandedExpiryTime).toMatch(/^2\d{3}-/);
});
