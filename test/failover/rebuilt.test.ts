import { describe, expect, test } from "vitest";
import { Model } from "./model.ts";

const nothingLost = ({ decisions }: Model) => decisions.link?.conditions?.find(({ type }) => type === "NothingLost");

function accept(model: Model, side: "a" | "b", identity: string): void {
  model[side].acceptReplaced = identity;
  // On a log the plan lists no client, so its user is a person's to make.
  if (!model.plan.spec.clients) model[side].passwords.set("shop", "secret");
  model.run();
  model.run();
}

describe.for([
  ["queues", () => Model.protecting()],
  ["logs", () => Model.protectingLog()],
] as const)("on %s", ([, protecting]) => {
  test("a lost side that returns empty is left alone until accepted, and the loss is then on record", () => {
    const model = protecting();
    model.pods.stuck = true;
    model.a.append("orders", 7);
    model.run();
    model.lose(model.a);
    model.pods = {};
    model.settle({ active: "b", epoch: 2, presumeLost: "a" });
    const identity = model.a.rebuild();
    model.revive(model.a);
    model.a.acceptReplaced = "another identity";
    model.run();
    expect([...model.a.control.keys(), ...model.a.topics.keys()]).toEqual(["identity"]);
    expect(model.link.status?.cause).toContain(`set its spec.acceptReplaced to "${identity}"`);
    expect([model.outcome?.reason, model.failoverReady?.holds]).toEqual(["Serving", false]);

    accept(model, "a", identity);
    const lost = "all that a had acknowledged and not copied (7 records at the last report, and any since)";
    expect(model.link.status).toMatchObject({ state: "running", rebuilds: [{ cluster: "a", lost }] });
    expect(nothingLost(model)).toMatchObject({ holds: false, message: `a was rebuilt. Lost with it: ${lost}.` });
    expect(model.plan.status?.history?.[0]?.records).toEqual({ stranded: 0, recovered: 0, replacedTopics: 1 });
    expect(model.a.end("orders")).toBe(100);

    model.settle({ active: "a", epoch: 3, presumeLost: undefined });
    expect(model.writable()).toEqual(["a"]);
  });

  test("a standby that returns empty is filled again, with nothing lost, and an old acceptance does not cover the next", () => {
    const model = protecting();
    accept(model, "b", model.b.rebuild());
    expect(model.link.status?.rebuilds).toMatchObject([{ cluster: "b", lost: "nothing" }]);
    expect([nothingLost(model)?.holds, model.failoverReady?.holds, model.b.end("orders")]).toEqual([true, true, 100]);

    model.b.rebuild();
    model.run();
    expect(model.decisions.remote?.outcome.reason).toBe("ClusterReplaced");
  });
});

test("stranded records that go with a rebuilt standby are counted as lost", () => {
  const model = Model.protecting().withUndelivered(7);
  accept(model, "a", model.a.rebuild());
  expect(model.link.status).toMatchObject({
    rebuilds: [{ lost: "7 stranded records" }],
    records: { dropped: 7, waiting: 0 },
  });
});

test("accepting a serving side that is empty gives up nothing of the standby's, and a forced move still saves it", () => {
  const model = Model.protecting();
  accept(model, "a", model.a.rebuild());
  expect(model.link.status).toMatchObject({ state: "sourceReplaced", rebuilds: undefined });
  expect(model.outcome).toMatchObject({ state: "stalled", message: expect.stringContaining("force a move to b") });

  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  model.run();
  expect([model.writable(), model.a.end("orders"), model.link.status?.rebuilds?.length]).toEqual([["b"], 100, 1]);
});

test("a cluster that has lost only its journals carries on where it was", () => {
  const model = Model.protecting();
  const { flow } = model.linkRecord(model.a);
  model.b.control = new Map([["identity", { key: "identity", version: 1, value: "new" }]]);
  accept(model, "b", "b");
  expect(model.linkRecord(model.b)).toMatchObject({ flow, identities: { b: "new" } });
  expect([model.link.status?.rebuilds, model.failoverReady?.holds]).toEqual([undefined, true]);
});

test("an install that never saw the old cluster does not take the new one for it", () => {
  const first = Model.protecting();
  first.b.rebuild();
  const second = first.secondInstall();
  second.run();
  second.takeOver();
  second.run();
  expect(second.decisions.remote?.outcome.reason).toBe("ClusterReplaced");
  expect([...second.b.control.keys()]).toEqual(["identity"]);
});

test("a forced move needs no write to a rebuilt side", () => {
  const model = Model.protecting();
  model.lets = ({ on }) => on === "b";
  accept(model, "a", model.a.rebuild());
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  expect(model.writable()).toEqual(["b"]);
});

test("a rebuild is on record even where topics have no id, and were made again at once", () => {
  const withoutIds = ({ a, b }: Model) => {
    for (const region of [a, b]) {
      const create = region.createTopic.bind(region);
      region.createTopic = (name, options) => {
        create(name, options);
        Object.assign(region.topics.get(name) ?? {}, { id: "" });
      };
      Object.assign(region.topics.get("orders") ?? {}, { id: "" });
    }
  };
  const model = Model.protectingLog(withoutIds);
  model.lose(model.a);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  const identity = model.a.rebuild();
  model.a.createTopic("orders");
  model.revive(model.a);
  accept(model, "a", identity);
  expect([nothingLost(model)?.reason, model.a.end("orders")]).toEqual(["ClusterReplaced", 100]);
});
