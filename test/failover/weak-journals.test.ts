import { expect, test } from "vitest";
import type { BrokerFacts } from "../../operator/decide/model/side.ts";
import { Model } from "./model.ts";

function withStandbyFacts(facts: Partial<BrokerFacts>): Model {
  const model = Model.protecting();
  const observe = model.b.observeBroker.bind(model.b);
  model.b.observeBroker = (interests) => ({ ...observe(interests), ...facts });
  return model;
}

test("a forced move needs nothing from the survivor's progress journal", () => {
  const model = withStandbyFacts({ isProgressBehind: true, progress: new Map() });
  model.lose(model.a);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  expect([model.b.may("shop", "write", "orders"), model.b.scaleOf("worker")]).toEqual([true, 3]);
});

test("a plan is not ready while a journal would go with one broker", () => {
  const model = withStandbyFacts({ journalWeakness: "understudy.control has one replica." });
  model.run(8);
  const message = expect.stringContaining("Cluster b: understudy.control has one replica.");
  expect(model.failoverReady).toMatchObject({ holds: false, reason: "JournalNotReplicated", message });
});

test("a link whose progress journal cannot be read for a quota is throttled, and its lag is unknown", () => {
  const model = withStandbyFacts({
    ownJournals: new Map([["dr/orders", { entries: new Map(), behind: { throttle: "Kafka is throttling admin." } }]]),
    heardAtMs: new Map(),
  });
  model.run(8);
  expect(model.link.status?.state).toBe("throttled");
  expect(model.decisions.link?.outcome.message).toContain("throttling admin");
  expect(model.link.status?.lagSeconds).toBeUndefined();
});

test.each([
  ["dr/orders", false],
  ["dr/other", true],
])("a journal of %s that would go with one broker concerns only that link's plan", (link, holds) => {
  const weak = { entries: new Map(), behind: undefined, weakness: "Its journal has one replica." };
  const model = withStandbyFacts({ ownJournals: new Map([[link, weak]]) });
  model.run(8);
  expect(model.failoverReady).toMatchObject({ holds, reason: holds ? "ChecksPass" : "JournalNotReplicated" });
});
