import { describe, expect, test } from "vitest";
import type { Topic } from "../../brokers/api/model/topics.ts";
import { driverNamed } from "../../brokers/drivers.ts";
import { type Link, type LinkSpec, linkKind } from "../../crds/schema/link.ts";
import { conflictingLinkOf, upstreamOf } from "../../operator/decide/link/lifecycle/conflicts.ts";
import { normalize } from "../../operator/decide/link/modes/modes.ts";
import { linkRecordSchema } from "../../pod-contract/link-record.ts";
import { Model } from "./model.ts";
import { type Region, WEEK_MS } from "./region.ts";

const MOVE = { active: "b", epoch: 2 };

function planless(spec: Partial<LinkSpec>, prepare?: (model: Model) => void): Model {
  const model = new Model();
  model.playLog();
  model.plan.spec.links = [];
  model.editLink(spec);
  prepare?.(model);
  model.run();
  return model;
}

const outcome = (model: Model) => model.decisions.link?.outcome;
const finding = (model: Model, type: string) => model.decisions.link?.findings?.find((it) => it.type === type);
const pods = (region: Region) => [...region.objects.keys()].filter((key) => key.startsWith("StatefulSet"));
const orders = (region: Region) => region.topics.get("orders") as Topic;
const allow = (region: Region, user: string, resource: string) =>
  region.grants.push(...(["read", "write"] as const).map((right) => ({ user, right, resource })));

function playBucket(model: Model, region: Region): void {
  const address = region.address();
  region.address = () => address && { ...address, traits: driverNamed("s3").traits };
  region.cannotManage = { users: "None.", rights: "None." };
  model.give(region, "key");
}

test("a target that is in step, and that its broker would delete as idle, is made to last", () => {
  const model = planless({});
  orders(model.b).perishable = true;
  model.runUntil(() => model.decisions.link?.actions.some((it) => it.do === "ensureTopic"));
  expect(model.decisions.link?.actions).toMatchObject([{ do: "ensureTopic", on: "b", topic: { name: "orders" } }]);
});

describe("an archive", () => {
  const archiving = () => planless({ mode: "readReplica" }, (model) => playBucket(model, model.b));

  test("keeps its retention when its origin is purged, until it is told another", () => {
    const model = archiving();
    orders(model.a).retentionMs = 1000;
    model.run();
    expect([outcome(model)?.state, orders(model.b).retentionMs]).toEqual(["ready", WEEK_MS]);
    model.editLink({ targetRetention: "1h" });
    model.run();
    expect(orders(model.b).retentionMs).toBe(3_600_000);
  });

  test("runs under its link's ServiceAccount only if the bucket is reached by identity", () => {
    const model = archiving();
    model.editLink({ pod: { serviceAccountName: "uploader" } });
    const account = () => {
      model.run();
      return /"serviceAccountName":"(\w+)"/.exec(JSON.stringify(model.a.objects.get(pods(model.a)[0] ?? "")))?.[1];
    };
    expect(account()).toBeUndefined();
    model.given.set("b", { login: { username: "key", password: "given", podIdentity: true } });
    expect(account()).toBe("uploader");
  });

  test("cannot pass a forged record on to the broker", () => {
    const model = archiving();
    const key = "link/dr/orders";
    const genuine = model.a.control.get(key)?.value;
    model.b.control.set(key, { key, version: 9999, value: { ...model.linkRecord(model.b), epoch: 7, revision: 999 } });
    model.run();
    expect([model.a.control.get(key)?.value, model.b.control.get(key)?.value]).toEqual([genuine, genuine]);
  });

  test("of another cluster is not written to by a link of the same name", () => {
    const model = archiving();
    const second = new Model([new Model().a, model.b]);
    second.a.control.set("identity", { key: "identity", version: 1, value: "another" });
    second.a.playLog();
    second.plan.spec.links = [];
    second.editLink({ mode: "readReplica", adopt: true });
    second.give(model.b, "key");
    second.run();
    expect(outcome(second)?.reason).toBe("JournalOfOtherPair");
  });
});

describe("a read replica", () => {
  test("is filled, takes only the right to write, and keeps no positions", () => {
    const model = planless({ mode: "readReplica" }, ({ b }) => allow(b, "shop", "orders"));
    expect([outcome(model)?.state, model.b.end("orders"), finding(model, "ReadOnly")?.holds]).toEqual([
      "ready",
      100,
      true,
    ]);
    expect([model.a.rightsOf("shop"), model.b.rightsOf("shop")]).toEqual([
      ["read orders", "write orders"],
      ["read orders"],
    ]);
    expect(finding(model, "FollowingAcks")).toBeUndefined();
    expect(model.b.grants.filter(({ kind }) => kind === "group")).toEqual([]);
  });

  test("names a writer whose grant reaches other topics, and leaves it alone", () => {
    const model = planless({ mode: "readReplica" }, ({ b }) => allow(b, "broad", "ord*"));
    expect(finding(model, "ReadOnly")).toMatchObject({
      holds: false,
      message: expect.stringContaining("broad (ord*)"),
    });
    expect(model.b.may("broad", "write", "orders")).toBe(true);
  });

  test("pointed at production takes nothing from it", () => {
    const model = planless({ mode: "readReplica", source: "b" }, ({ b }) => b.createTopic("orders"));
    expect([outcome(model)?.reason, model.writable()]).toEqual(["TargetNotEmpty", ["a"]]);
  });

  test.for(["readReplica", "activeActive"] as const)("like any %s link, stops if its source is changed", (mode) => {
    const model = planless({ mode, adopt: true }, (it) =>
      Object.assign(it, { checksSeal: false, pods: { stuck: true } }),
    );
    model.editLink({ source: "b" });
    model.run();
    expect([outcome(model)?.reason, pods(model.a), pods(model.b), model.writable()]).toEqual([
      "SourceChanged",
      [],
      [],
      ["a"],
    ]);
    model.editLink({ source: "a" });
    model.run();
    expect([outcome(model)?.state, model.linkRecord(model.b).flow.id]).toEqual(["ready", 1]);
  });

  test("is made only once its writers are out", () => {
    const model = planless({ mode: "readReplica" }, (it) => {
      allow(it.b, "shop", "orders");
      it.lets = (action) => action.do !== "revoke";
    });
    expect(model.b.topics.has("orders")).toBe(false);
  });

  test("cannot take the name of a link that has been moved", () => {
    const model = Model.protectingLog();
    model.settle(MOVE);
    model.plan.spec.links = [];
    model.editLink({ mode: "readReplica" });
    model.run();
    expect([outcome(model)?.reason, model.writable()]).toEqual(["ModeChanged", ["b"]]);
  });
});

describe("a restore", () => {
  function restoring(format: Topic["format"] = "kafkaBatches"): Model {
    return planless({ mode: "readReplica", restore: {} }, (model) => {
      const { a, b } = model;
      playBucket(model, a);
      Object.assign(orders(a), { format, settings: { "message.timestamp.type": "LogAppendTime" } });
      allow(b, "shop", "orders");
      model.pods.stuck = true;
    });
  }

  test("keeps writers out while it copies, stops at the end that it began with, and then gives all back", () => {
    const model = restoring();
    expect([model.b.may("shop", "write", "orders"), orders(model.b).settings["message.timestamp.type"]]).toEqual([
      false,
      "CreateTime",
    ]);
    model.a.append("orders", 7);
    model.pods.stuck = false;
    model.run();
    expect([model.link.status?.cause, [...model.a.control.keys()]]).toEqual([
      expect.stringContaining("Restored 100 records"),
      ["identity"],
    ]);
    expect([outcome(model)?.state, model.link.status?.state, model.b.end("orders")]).toEqual([
      "ready",
      "restored",
      100,
    ]);
    expect([model.b.may("shop", "write", "orders"), orders(model.b).settings["message.timestamp.type"]]).toEqual([
      true,
      "LogAppendTime",
    ]);
    expect([pods(model.a), model.b.rightsOf(/^repl-/).filter((it) => it.includes("orders"))]).toEqual([[], []]);
  });

  test("that is applied again under its name starts afresh, and still owes the rights", () => {
    const model = restoring();
    model.b.topics.delete("orders");
    model.link.metadata.uid = "another";
    model.pods.stuck = false;
    model.run();
    expect([model.link.status?.state, model.b.end("orders"), model.b.may("shop", "write", "orders")]).toEqual([
      "restored",
      100,
      true,
    ]);
  });

  test("refuses another kind of broker's records", () => {
    const model = restoring("queueRecords");
    expect([outcome(model)?.reason, model.b.topics.has("orders")]).toEqual(["FormatsDiffer", false]);
  });

  test("needs a bucket", () => {
    expect(outcome(planless({ mode: "readReplica", restore: {} }))?.message).toContain("A restore reads a bucket");
  });
});

describe("active-active", () => {
  // The modelled pods would copy echoes.
  const twoWay = (spec: Partial<LinkSpec> = {}, prepare?: (model: Model) => void) =>
    planless({ mode: "activeActive", ...spec }, (model) => {
      model.pods.stuck = true;
      model.checksSeal = false;
      prepare?.(model);
    });

  test("runs pods both ways, and takes nobody's rights", () => {
    const model = twoWay({}, ({ b }) => allow(b, "shop", "orders"));
    expect([outcome(model)?.state, pods(model.a).length, pods(model.b).length, model.writable()]).toEqual([
      "ready",
      1,
      1,
      ["a", "b"],
    ]);
    expect(model.link.status).toMatchObject({ direction: "a <-> b", lagRecords: 100 });
    model.transcript();
    model.run();
    expect(model.transcript().trim()).toBe("");
  });

  test("has no known lag while either direction has none", () => {
    const model = twoWay();
    model.lets = (action) => action.do !== "apply";
    for (const key of pods(model.b)) model.b.objects.delete(key);
    model.run(60);
    const { lagRecords, state, directions } = model.link.status ?? {};
    expect([lagRecords, state, directions?.map((it) => it.lagRecords)]).toEqual([
      undefined,
      "unknown",
      [100, undefined],
    ]);
    expect(finding(model, "RecoveryPointMet")?.holds).toBeUndefined();
  });

  test("copies a topic that is made on either side, and goes by the source's settings", () => {
    const model = twoWay({ topics: ["ord*"] });
    model.b.createTopic("orders.eu");
    model.b.append("orders.eu", 3);
    orders(model.b).retentionMs = 1000;
    model.run();
    expect([outcome(model)?.state, model.link.status?.topics, model.a.topics.has("orders.eu")]).toEqual([
      "ready",
      2,
      true,
    ]);
    expect([orders(model.a).retentionMs, orders(model.b).retentionMs]).toEqual(Array(2).fill(WEEK_MS));
  });

  test("merges two sides that both hold records only when told to", () => {
    const model = twoWay({}, ({ b }) => {
      b.createTopic("orders");
      b.append("orders", 5);
    });
    expect([outcome(model)?.reason, pods(model.a), pods(model.b)]).toEqual(["TargetNotEmpty", [], []]);
    model.editLink({ adopt: true });
    model.run();
    expect(outcome(model)?.state).toBe("ready");
  });

  test("does not give a side that is in use the settings of an empty namesake", () => {
    const model = twoWay({}, ({ a, b }) => {
      a.createTopic("orders");
      b.createTopic("orders", { retentionMs: 52 * WEEK_MS });
      b.append("orders", 5);
    });
    expect([outcome(model)?.reason, orders(model.b).retentionMs]).toEqual(["SettingsDiffer", 52 * WEEK_MS]);
  });

  test("attaches a topic that is added with copies on both sides, and copies a new one whole", () => {
    const model = twoWay({ from: "attach", adopt: true });
    for (const region of [model.a, model.b]) {
      region.createTopic("mirrored");
      region.append("mirrored", 40);
    }
    model.a.createTopic("new");
    model.a.append("new", 9);
    model.editLink({ topics: ["orders", "mirrored", "new"] });
    model.run();
    const startOf = (name: string) =>
      linkRecordSchema.parse(model.a.control.get(`link/dr/${name}`)?.value).flow.sourceStartOffsets;
    expect(startOf("orders")).toEqual({ "orders/0": 100, "mirrored/0": 40, "new/0": 0 });
    expect(startOf("orders:back")).toEqual({ "orders/0": 0, "mirrored/0": 40, "new/0": 0 });
  });

  test.for([
    ["WouldDiverge", { compacted: true }],
    ["WouldEcho", { id: "" }],
    ["WouldAlterCopies", { settings: { "compression.type": "gzip" } }],
  ] as const)("is refused as %s", ([reason, topic]) => {
    const model = twoWay({}, ({ a }) => Object.assign(orders(a), topic));
    expect([outcome(model)?.reason, model.b.topics.size]).toEqual([reason, 0]);
  });
});

describe("a metadata-only pair", () => {
  const pairing = () => Model.protectingLog((model) => model.editLink({ mode: "metadataOnly" }));

  test("moves there and back with no pods and no copies, and the old side can still be read", () => {
    const model = pairing();
    expect(model.caveats).toContain("would stay behind on a");
    model.settle(MOVE);
    expect([model.writable(), model.a.rightsOf("shop"), model.b.scaleOf("worker")]).toEqual([
      ["b"],
      ["read orders"],
      3,
    ]);
    expect(model.plan.status?.history?.[0]?.outcome).toBe("completed");
    model.settle({ active: "a", epoch: 3 });
    expect([model.writable(), model.b.end("orders"), pods(model.a), pods(model.b)]).toEqual([["a"], 0, [], []]);
  });

  test("is forced with its serving side lost, and says what stays there", () => {
    const model = pairing();
    model.lose(model.a);
    model.settle({ ...MOVE, presumeLost: "a" });
    expect([model.b.may("shop", "write", "orders"), model.plan.status?.move?.dataAtRisk]).toEqual([
      true,
      expect.stringContaining("all that a holds"),
    ]);
    model.revive(model.a);
    model.run();
    expect([model.writable(), model.plan.status?.move, model.link.status?.direction]).toEqual([
      ["b"],
      undefined,
      "b -> a",
    ]);
  });

  test("takes from the old side a right to read that a person revoked on the new", () => {
    const model = pairing();
    model.settle(MOVE);
    model.b.grants = model.b.grants.filter(({ user, right }) => user !== "shop" || right !== "read");
    model.run();
    expect(model.a.rightsOf("shop")).toEqual([]);
    model.settle({ active: "a", epoch: 3 });
    expect(model.a.rightsOf("shop")).toEqual(["write orders"]);
  });

  test("with a fence by workloads, waits for the producers to have gone quiet", () => {
    const model = Model.protectingLog((it) => {
      it.editLink({ mode: "metadataOnly" });
      it.plan.spec.fence = "workloads";
    });
    model.edit(MOVE);
    model.runUntil(() => model.step === "Positions");
    model.run(12);
    expect(model.step).toBe("Positions");
    model.run();
    expect(model.plan.status?.active).toBe("b");
  });

  test("needs no replicator login where none can be made", () => {
    const model = Model.protectingLog((it) => {
      it.editLink({ mode: "metadataOnly" });
      for (const region of [it.a, it.b]) region.cannotManage = { users: "It has no call for that." };
    });
    expect(model.decisions.remote?.outcome.reason).toBe("NoCredentialsNeeded");
  });
});

test("a forced move gives the rights that a restore on the serving side was withholding", () => {
  const model = Model.protectingLog();
  const suspendedGrants = model.a.grants.filter(({ user, right }) => user === "shop" && right === "write");
  const record = model.linkRecord(model.a);
  const value = {
    ...record,
    flow: { ...record.flow, from: "bucket", to: "a" },
    restore: { uid: "r" },
    suspendedGrants,
  };
  model.a.control.set("link/dr/restore", { key: "link/dr/restore", version: 1, value });
  model.a.grants = model.a.grants.filter((grant) => !suspendedGrants.includes(grant));
  model.run();
  model.lose(model.a);
  model.settle({ ...MOVE, presumeLost: "a" });
  expect(model.b.rightsOf("shop")).toEqual(["read orders", "write orders"]);
});

test("a move leaves alone the replicator that reads the new side for a third cluster", () => {
  const model = Model.protectingLog();
  const reader = "repl-from-b-0123456789ab";
  model.b.grants.push({ user: reader, right: "read", resource: "orders" });
  model.settle(MOVE);
  expect([model.writable(), model.b.rightsOf(reader)]).toEqual([["b"], ["read orders"]]);
});

describe("links that name the same topic", () => {
  const linkOf = (name: string, spec: object) =>
    ({ metadata: { name }, spec: linkKind.spec.parse({ remote: "r", source: "a", topics: ["t"], ...spec }) }) as Link;
  /** Like "standby a b". */
  function route(text: string) {
    const [kind = "", from = "", to = "", sharing] = text.split(" ");
    return {
      link: linkOf(text, kind === "restore" ? { mode: "readReplica", restore: {} } : { mode: kind }),
      from,
      to,
      isOlder: true,
      isNative: false,
      sharesUser: sharing !== undefined,
    };
  }

  test.for([
    ["readReplica a bucket", ["standby a b"], undefined],
    ["readReplica bucket c", ["readReplica a bucket", "readReplica bucket b"], undefined],
    ["restore bucket a", ["readReplica a bucket", "standby a b"], undefined],
    ["restore bucket b", ["standby a b"], "standby a b"],
    ["restore bucket a", ["activeActive a b"], "activeActive a b"],
    ["standby a b", ["restore bucket b"], undefined],
    ["readReplica a c", ["standby a b sharing"], "standby a b sharing"],
    ["standby a b", ["readReplica a c sharing"], undefined],
    ["standby a c", ["standby a b"], "standby a b"],
    ["readReplica c b", ["activeActive a b"], "activeActive a b"],
    ["readReplica c b", ["readReplica a b"], "readReplica a b"],
    ["restore bucket b", ["readReplica a b"], "readReplica a b"],
    ["readReplica b a", ["readReplica a b"], "readReplica a b"],
    ["readReplica c a", ["readReplica b c", "readReplica a b"], "readReplica a b"],
  ] as const)("%s beside %j yields to %s", ([link, older, conflictingLink]) => {
    expect(conflictingLinkOf(route(link), older.map(route))).toBe(conflictingLink);
  });

  test("a link that reads a copy says so, and meets its objective only if that copy does", () => {
    const [archive, replica] = [route("readReplica b bucket"), route("readReplica a c")];
    const neighbours = [route("standby a b")];
    expect([upstreamOf(archive, neighbours), upstreamOf(replica, neighbours)]).toEqual([
      neighbours[0]?.link,
      undefined,
    ]);
    const model = planless({ mode: "readReplica" }, (it) => {
      it.upstream = neighbours[0]?.link;
    });
    expect([finding(model, "RecoveryPointMet")?.reason, model.link.status?.dataAtRisk]).toEqual([
      "UpstreamBehind",
      expect.stringContaining("has not brought to a"),
    ]);
  });

  test.for([
    ["readReplica a c", "standby a b", false, true],
    ["readReplica b c", "standby a b", true, true],
    ["readReplica b c", "readReplica a b", true, true],
    ["readReplica a b", "readReplica b c", false, false],
    ["standby a b", "readReplica a c", true, false],
    ["readReplica c d", "standby a b", true, false],
  ] as const)(
    "where brokers copy by themselves, %s beside %s (older: %s) yields: %s",
    ([link, other, isOlder, yields]) => {
      expect(conflictingLinkOf({ ...route(link), isNative: true }, [{ ...route(other), isOlder }])).toBe(
        yields ? other : undefined,
      );
    },
  );

  test("a link to a bucket is a read replica without saying so", () => {
    const drivers = ["kafka", "s3"].map((name) => driverNamed(name).traits);
    expect(normalize(linkOf("x", {}), drivers).spec.mode).toBe("readReplica");
  });
});
