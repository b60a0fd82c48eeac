import { expect, test } from "vitest";
import type { Entry } from "../../brokers/api/journal.ts";
import type { BrokerFacts } from "../../operator/decide/model/side.ts";
import { Model } from "./model.ts";

const LINK = "dr/orders";

function showOnStandby(model: Model, facts: () => Partial<BrokerFacts>): void {
  const observe = model.b.observeBroker.bind(model.b);
  model.b.observeBroker = (interests) => ({ ...observe(interests), ...facts() });
}

/** A link whose record is as the first release wrote it. */
function upgraded(): Model {
  const model = Model.protecting();
  for (const { control } of [model.a, model.b]) {
    const entry = control.get(`link/${LINK}`) as Entry;
    control.set(entry.key, { ...entry, value: { ...(entry.value as object), ownJournal: undefined } });
  }
  return model;
}

const grantsOnJournal = (model: Model) =>
  model.b.grants.filter(({ resource }) => resource === model.linkRecord(model.b).ownJournal?.topic);

test("a flood of the shared journal, or of another link's, is nothing to a new link", () => {
  const model = Model.protecting();
  const ownJournals = new Map([["dr/other", { entries: new Map(), behind: {} }]]);
  showOnStandby(model, () => ({ isProgressBehind: true, ownJournals }));
  model.settle({ active: "b", epoch: 2 });
  expect([model.writable(), model.failoverReady?.holds]).toEqual([["b"], true]);
});

test("a flood of a link's own journal is named, and a forced move goes on", () => {
  const model = Model.protecting();
  showOnStandby(model, () => ({ ownJournals: new Map([[LINK, { entries: new Map(), behind: {} }]]) }));
  model.run(8);
  const message = expect.stringContaining(`${model.linkRecord(model.b).ownJournal?.topic} on b cannot be read`);
  expect(model.decisions.link?.outcome).toMatchObject({ reason: "ProgressBehind", message });
  model.lose(model.a);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  expect(model.b.may("shop", "write", "orders")).toBe(true);
});

test("an upgraded link leaves the shared journal only once its own has every checkpoint", () => {
  const model = upgraded();
  let entries = new Map<string, Entry>();
  showOnStandby(model, () => ({ ownJournals: new Map([[LINK, { entries, behind: undefined }]]) }));
  const onlyOn = () => {
    model.run(8);
    return model.linkRecord(model.b).ownJournal?.onlyOn;
  };
  expect(onlyOn()).toEqual([]);

  entries = new Map(model.b.progress);
  model.a.append("orders", 5);
  const stale = entries;
  entries = new Map();
  model.run(8);
  entries = stale;
  expect(onlyOn()).toEqual([]);

  entries = model.b.progress;
  expect(onlyOn()).toEqual(["b"]);
});

test("a deleted link's pods lose its journal, whose time runs until the link is applied again", () => {
  const model = Model.protecting();
  expect(grantsOnJournal(model).map(({ right }) => right)).toEqual(["read", "write"]);
  model.linkDeleted = true;
  model.run();
  expect([grantsOnJournal(model), model.linkRecord(model.b).deletedAtMs]).toEqual([[], expect.any(Number)]);
  expect(model.decisions.link?.deletionMessage).toContain("Its checkpoints are removed after 7 days.");
  model.linkDeleted = false;
  model.run();
  expect([grantsOnJournal(model).length, model.linkRecord(model.b).deletedAtMs]).toEqual([2, undefined]);
});
