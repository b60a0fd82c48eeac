import { expect, test } from "vitest";
import type { Grant } from "../../brokers/api/access.ts";
import { waiting } from "../../operator/decide/model/conditions.ts";
import { accessFileSchema } from "../../pod-contract/access-file.ts";
import { Model } from "./model.ts";

const FORCED = { active: "b", epoch: 2, presumeLost: "a" };
const byHand = (resource: string): Grant[] =>
  (["read", "write"] as const).map((right) => ({ user: "copier", right, resource }));
const onTopics = (rights: string[]): string[] => rights.filter((it) => !/group|cluster/.test(it));

function given(prepare?: (model: Model) => void): Model {
  return Model.protectingLog((model) => {
    for (const region of [model.a, model.b]) model.give(region, "copier");
    prepare?.(model);
  });
}

function podsAccess({ a, b }: Model) {
  const [, secret] = [...a.objects, ...b.objects].find(([key]) => key.startsWith("Secret/")) ?? [];
  return accessFileSchema.parse(JSON.parse(atob(secret?.data?.["access.json"] ?? "")));
}

test("a given user gets the rights of a made one, and no user is made", () => {
  const model = given((it) => {
    for (const region of [it.a, it.b]) region.grants.push(...byHand("other"));
  });
  const rights = () =>
    [model.a, model.b].map((it) => onTopics(it.rightsOf("copier")).filter((right) => /orders/.test(right)));
  expect(rights()).toEqual([["read orders"], ["read orders", "write orders"]]);
  model.lets = (action) => {
    if (model.b.may("shop", "write", "orders")) expect(model.b.may("copier", "write", "orders")).toBe(false);
    return !["putUser", "deleteUser"].includes(action.do);
  };
  model.settle({ active: "b", epoch: 2 });
  expect(rights()).toEqual([["read orders", "write orders"], ["read orders"]]);
  expect(model.transcript()).not.toMatch(/user /);
  expect([model.failoverReady?.holds, model.a.may("copier", "write", "other")]).toEqual([true, true]);
});

test("what a given user came with is never taken, and is named", () => {
  const group: Grant = { user: "copier", right: "read", kind: "group", resource: "billing" };
  const model = given((it) => it.a.grants.push(...byHand("orders"), group));
  expect(model.plan.status?.unfenceable).toContain("copier on a (may write orders)");
  model.settle({ active: "b", epoch: 2 });
  model.settle({ active: "a", epoch: 3 });
  expect(model.a.grants).toEqual(expect.arrayContaining([...byHand("orders"), group]));
  expect(model.writable()).toEqual(["a"]);
});

test("a given user whose login comes to work late is not left among the application's", () => {
  const model = new Model();
  model.playLog();
  model.give(model.b, "copier", "given", false);
  model.b.grants.push(...byHand("orders"));
  model.run();
  expect(model.decisions.remote?.outcome).toMatchObject({ state: "stalled", reason: "LoginFailed" });
  model.give(model.b, "copier");
  model.run();
  model.settle({ active: "b", epoch: 2 });
  expect([model.writable(), onTopics(model.b.rightsOf("copier"))]).toEqual([["b"], ["read orders"]]);
  expect(model.transcript()).not.toMatch(/grant on b:.*copier write orders.*shop|grant on b:.*shop.*copier/);
});

test("a given user is sealed even when its Secret is gone", () => {
  const model = given();
  model.given.set("b", { problem: waiting("SecretMissing", "It is gone.") });
  model.run();
  expect([model.decisions.remote?.outcome.reason, model.b.may("copier", "write", "orders")]).toEqual([
    "SecretMissing",
    true,
  ]);
  model.lose(model.a);
  model.settle(FORCED);
  expect([model.b.may("shop", "write", "orders"), onTopics(model.b.rightsOf("copier"))]).toEqual([true, []]);
});

test("a given user delivers stranded records, and then loses the right to", () => {
  const model = given();
  model.a.append("orders", 50);
  model.lose(model.a);
  model.settle(FORCED);
  model.revive(model.a);
  model.run();
  expect([model.b.end("orders"), onTopics(model.b.rightsOf("copier"))]).toEqual([150, ["read orders"]]);
});

test("a changed Secret reaches the pods once it works, and the old user keeps its rights until they have switched", () => {
  const model = given();
  model.give(model.a, "next", "new", false);
  model.run();
  expect([podsAccess(model).source.login.username, model.a.rightsOf("next")]).toEqual(["copier", []]);
  model.pods.users = { user: "copier", sourceUser: "copier" };
  model.give(model.a, "next", "new");
  model.run();
  expect(podsAccess(model).source.login).toEqual({ username: "next", password: "new" });
  expect(model.a.rightsOf("copier")).toEqual(model.a.rightsOf("next"));
  model.pods = {};
  model.run();
  expect([model.a.rightsOf("copier"), model.decisions.remote?.outcome.reason]).toEqual([[], "CredentialsWork"]);
});

test("with one side given, the other's users are still rotated by overlap", () => {
  const model = Model.protectingLog((it) => it.give(it.b, "copier"));
  const old = podsAccess(model).source.login.username;
  model.pods.users = { user: "copier", sourceUser: old };
  model.skip(91 * 24 * 3_600_000);
  model.run();
  expect([podsAccess(model).source.login.username === old, model.a.passwords.has(old)]).toEqual([false, true]);
  model.pods = {};
  model.run();
  expect([model.a.passwords.has(old), [...model.b.passwords.keys()]]).toEqual([false, ["admin", "shop"]]);
});

test("a given superuser is granted nothing, and holds up no seal", () => {
  const model = Model.protectingLog((it) => it.give(it.b, "admin", "admin"));
  model.settle({ active: "b", epoch: 2 });
  expect([model.writable(), model.failoverReady?.holds]).toEqual([["b"], true]);
  expect(model.b.grants.filter(({ user }) => user === "admin")).toEqual([]);
});

test("a given user's wide grant is named", () => {
  const model = given((it) => it.b.grants.push(...byHand("*")));
  expect(model.plan.status?.unfenceable).toContain("copier on b (may write *)");
});

test("deleting a Remote takes its given user's rights, except those that another Remote needs", () => {
  const shared: Grant = { user: "copier", right: "read", kind: "group", resource: "billing" };
  const model = given(({ b }) => {
    b.perform({ do: "journal", on: "b", key: "remote/dr/b-c", value: { users: ["copier"], grants: [shared] } }, 1);
    b.grants.push(shared, ...byHand("invoices"));
  });
  model.remoteDeleted = true;
  model.run();
  expect(model.b.grants.filter(({ user }) => user === "copier")).toEqual([shared, ...byHand("invoices")]);
  expect([model.a.rightsOf("copier"), model.decisions.remote?.deletionMessage]).toEqual([
    [],
    expect.stringContaining("given ones stay"),
  ]);
});

test("a cluster where no user can be made stalls the Remote until it is given one", () => {
  const model = new Model();
  model.playLog();
  model.b.cannotManage = { users: "It has no calls for them." };
  model.run();
  expect(model.decisions.remote?.outcome).toMatchObject({
    state: "stalled",
    message: expect.stringMatching(/It has no calls for them.*spec.credentials/),
  });
  model.give(model.b, "copier");
  model.run();
  expect([model.decisions.remote?.outcome.state, model.b.end("orders")]).toEqual(["ready", 100]);
});
