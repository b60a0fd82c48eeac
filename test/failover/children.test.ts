import { expect, test } from "vitest";
import type { Topic } from "../../brokers/api/model/topics.ts";
import { Model } from "./model.ts";
import { orders } from "./modes.ts";

function attachChild({ a, b }: Model): void {
  for (const region of [a, b]) {
    region.createTopic("billing");
    (region.topics.get("billing") as Topic).parent = { name: "orders", delayMs: 0, attachment: "first" };
    orders(region).children = ["billing"];
  }
}

test("a topic that joins again for a child is still searched for writes from where the search had got to", () => {
  const model = Model.protecting();
  const linked = () => model.linkRecord(model.b).flow.topics[0];
  const checked = model.b.end("orders");
  model.pods.silent = true;
  model.b.append("orders", 2);
  attachChild(model);
  model.run();
  expect(model.linkRecord(model.b).flow.targetStartOffsets["orders/0"]).toBe(checked + 2);
  expect(linked()).toMatchObject({ children: [{ name: "billing" }], audited: [{ checked }] });

  // No pod has reported on that generation when a partition's move begins the next.
  const generation = linked()?.generation ?? 0;
  orders(model.b).placement = "moved";
  model.run();
  expect(linked()).toMatchObject({ generation: generation + 1, audited: [{ checked }] });
});
