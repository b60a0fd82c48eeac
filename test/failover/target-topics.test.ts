import { expect, test } from "vitest";

import { orders, planless } from "./modes.ts";

test("a target that is in step, and that its broker would delete as idle, is made to last", () => {
  const model = planless({});
  orders(model.b).perishable = true;
  model.runUntil(() => model.decisions.link?.actions.some((it) => it.do === "ensureTopic"));
  expect(model.decisions.link?.actions).toMatchObject([{ do: "ensureTopic", on: "b", topic: { name: "orders" } }]);
});

test("a pattern that matches no topic is in the status until one appears", () => {
  const model = planless({ topics: ["orders", "events-*"] });
  expect(model.link.status?.unmatchedTopics).toEqual(["events-*"]);
  model.a.topics.set("events-1", { ...orders(model.a), name: "events-1", id: "events-1-on-a" });
  model.run();
  expect(model.link.status?.unmatchedTopics).toBeUndefined();
});
