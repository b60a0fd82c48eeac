import { describe, expect, test } from "vitest";
import type { Entry } from "../../brokers/api/journal.ts";
import { type Cluster, clusterKind } from "../../crds/schema/cluster.ts";
import { decideCluster } from "../../operator/decide/cluster/decide.ts";
import type { Action } from "../../operator/decide/model/decision.ts";
import type { BrokerFacts } from "../../operator/decide/model/side.ts";
import { resource } from "../support/resource.ts";
import { Model } from "./model.ts";
import { outcome, planless, playBucket } from "./modes.ts";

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

test("a first record that two decisions write, one to each side, names one journal and one writer", () => {
  const model = new Model();
  const isFirstRecord = (action: Action) => action.do === "journal" && action.key === `link/${LINK}`;
  const written = [model.b, model.a].map((side) => {
    model.lets = (action) => !isFirstRecord(action) || action.on === side.name;
    model.runUntil(() => side.control.has(`link/${LINK}`));
    const { ownJournal, writerSeed } = model.linkRecord(side);
    // The next decision rests on an observation that was made before this write.
    side.control.delete(`link/${LINK}`);
    return { topic: ownJournal?.topic, writerSeed };
  });
  expect(written[0]?.topic).toMatch(/^understudy\.progress\.dr\.orders\./);
  expect(written[1]).toEqual(written[0]);
});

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

test("a deleted archive and a deleted restore are both noted, and only the restore's journal goes", () => {
  const deleted = (model: Model) => {
    model.linkDeleted = true;
    model.run();
    expect(model.linkRecord(model.b).deletedAtMs).toEqual(expect.any(Number));
    return model.decisions.link?.deletionMessage;
  };
  const archive = planless({ mode: "readReplica" }, (model) => playBucket(model, model.b));
  const restore = planless({ mode: "readReplica", restore: {} }, (model) => playBucket(model, model.a));
  expect(deleted(archive)).not.toContain("removed");
  expect(deleted(restore)).toContain("its progress journal is removed");
});

describe("a link that went without noting its deletion", () => {
  /** The model numbers its writes, where the operator gives each the time as its version. */
  function goneFrom(model: Model): Model {
    for (const { control } of [model.a, model.b]) {
      const entry = control.get(`link/${LINK}`) as Entry;
      control.set(entry.key, { ...entry, version: model.nowMs });
    }
    return Object.assign(model, { linkDeleted: true, linkGone: true });
  }
  const noted = (model: Model) => [model.a, model.b].map((side) => model.linkRecord(side).deletedAtMs !== undefined);

  test("has it noted by its Remote, on both sides even if a write is lost, until it is applied again", () => {
    const model = goneFrom(upgraded());
    model.lets = ({ on }) => on === "b";
    model.run(4);
    expect(noted(model)).toEqual([false, true]);
    model.lets = () => true;
    model.run(4);
    expect([noted(model), model.decisions.remote?.actions]).toEqual([[true, true], []]);
    Object.assign(model, { linkDeleted: false, linkGone: false });
    model.run();
    expect(noted(model)).toEqual([false, false]);
  });

  test("has its progress removed only while it is absent, and both sides say so to the install in charge", () => {
    const removable = ({ decisions }: Model) => decisions.remote?.readRequest.deletedLinks;
    const model = goneFrom(Model.protecting());
    model.lets = ({ on }) => on === "b";
    model.run(4);
    expect(removable(model)).toEqual([]);
    model.lets = () => true;
    model.run(4);
    expect(removable(model)).toEqual([LINK]);

    const watching = Object.assign(model.secondInstall(), { linkDeleted: true, linkGone: true });
    watching.run();
    expect(removable(watching)).toEqual([]);

    Object.assign(model, { linkDeleted: false, linkGone: false, lets: () => false });
    model.run(2);
    expect([noted(model), removable(model)]).toEqual([[true, true], []]);
  });

  test("is left alone by an install that watches, or that has taken over and never had it", () => {
    const first = goneFrom(Model.protecting());
    first.skip(5000);
    const second = Object.assign(first.secondInstall(), { linkDeleted: true, linkGone: true });
    second.run();
    second.takeOver();
    second.run();
    expect([second.remote.status?.owner?.install, noted(second)]).toEqual(["second", [false, false]]);
  });
});

test("a flood of the shared journal is nothing to a link that has no pods", () => {
  const model = planless({ mode: "metadataOnly" }, (it) => showOnStandby(it, () => ({ isProgressBehind: true })));
  expect(outcome(model)?.state).toBe("ready");
});

test("a restore waits only for the progress of the links that archived its topics", () => {
  const restoreBeside = (archivedId: (model: Model) => string | undefined) =>
    planless({ mode: "readReplica", restore: {} }, (model) => {
      playBucket(model, model.a);
      const uploader = Model.protecting().b.control.get(`link/${LINK}`) as Entry;
      const { flow, ...rest } = uploader.value as { flow: { topics: object[] } };
      const topics = flow.topics.map((topic) => ({ ...topic, targetId: archivedId(model) }));
      const value = { ...rest, flow: { ...flow, topics } };
      model.a.control.set("link/dr/upload", { key: "link/dr/upload", version: 1, value });
      const observe = model.a.observeBroker.bind(model.a);
      const ownJournals = new Map([["dr/upload", { entries: new Map(), behind: {} }]]);
      model.a.observeBroker = (interests) => ({ ...observe(interests), ownJournals });
    });
  expect(outcome(restoreBeside(({ a }) => a.topics.get("orders")?.id))?.reason).toBe("ProgressBehind");
  expect(restoreBeside(() => "another topic").link.status?.state).toBe("restored");
});

test("a link's journal is in the zone audit of its target, until the link is deleted", () => {
  const model = Model.protecting();
  const audited = () =>
    [model.a, model.b].map((region) => {
      const { facts, site } = region.observe([]);
      const spec = { driver: "kafka", endpoints: ["broker:9092"], adminSecretRef: { name: "admin" } };
      const cluster = resource<Cluster>(clusterKind, region.name, spec);
      const rest = { problem: undefined, remotes: [], newIdentity: "", deletingForMs: undefined };
      return decideCluster({ cluster, facts, site, linkedTopics: ["orders"], ...rest }).readRequest.audited;
    });
  expect(audited()).toEqual([["orders"], ["orders", model.linkRecord(model.b).ownJournal?.topic]]);
  model.linkDeleted = true;
  model.run();
  expect(audited()).toEqual([["orders"], ["orders"]]);
});
