import { expect, test } from "vitest";
import type { Action } from "../../operator/decide/model/decision.ts";
import { Model } from "./model.ts";

const aliasesOf = ({ a, b }: Model): unknown[] => [a, b].map((it) => it.objects.get("ConfigMap/broker")?.data?.cluster);

/** A planned move to b that can get no further than the rights there. */
function awaitingRights(): Model {
  const model = Model.protecting();
  model.lets = (action) => !(action.do === "grant" && action.on === "b");
  model.settle({ active: "b", epoch: 2 });
  expect(model.step).toBe("Promote");
  return model;
}

test("the alias is switched while the rights are given, and no workload starts before they are", () => {
  const model = awaitingRights();
  expect(aliasesOf(model)).toEqual(["b", "b"]);
  expect(model.transcript()).not.toMatch(/restart Deployment|to 3/);
});

test("the rights and the alias wait for no write after Promote's own", () => {
  const model = Model.protectingLog(({ a, b }) => {
    // No fence takes a grant on a group, so Promote finds this one in force, and has that to write down.
    for (const { grants } of [a, b]) grants.push({ user: "shop", right: "read", resource: "worker", kind: "group" });
  });
  model.lets = (action) => action.do !== "journal" || model.step !== "Promote";
  model.settle({ active: "b", epoch: 2 });
  expect([model.step, model.writable(), aliasesOf(model)]).toEqual(["Promote", ["b"], ["b", "b"]]);
});

test("once the rights are given, the producers' restarts wait for no journal", () => {
  const model = awaitingRights();
  model.lets = (action) => action.do !== "journal";
  model.run();
  expect([model.step, model.writable()]).toEqual(["Promote", ["b"]]);
  expect(model.transcript().match(/restart .*/g)).toEqual([
    "restart Deployment checkout at the site of a",
    "restart Deployment checkout at the site of b",
  ]);
});

test("a producer is not restarted at a site whose alias still names the old side", () => {
  const model = Model.protecting();
  const switchesAliasAtA = (action: Action): boolean => action.do === "apply" && action.on === "a";
  model.lets = (action) => !switchesAliasAtA(action);
  model.settle({ active: "b", epoch: 2 });
  expect(aliasesOf(model)).toEqual(["a", "b"]);
  expect(model.transcript().match(/restart .*/g)).toEqual(["restart Deployment checkout at the site of b"]);
});

test("no login is tried on the old side until writes have resumed", () => {
  const model = awaitingRights();
  expect(model.decisions.plan?.readRequest.logins).toEqual([]);
  model.lets = () => true;
  model.run();
  expect(model.decisions.plan?.readRequest.logins).toMatchObject([{ on: "a", login: { username: "shop" } }]);
});

test("a planned move that strands nothing never says that it recovers anything", () => {
  const model = Model.protecting();
  model.settle({ active: "b", epoch: 2 });
  expect(model.failoverReady).toMatchObject({ holds: true });
  expect(model.transcript()).not.toMatch(/stranded|recover/);
});

test("a client that the new side lacks is created before its producers are restarted", () => {
  const model = Model.protectingLog(({ a, b, plan }) => {
    plan.spec.clients = [{ user: "shop", passwordSecretRef: { name: "shop" } }];
    a.grants.push({ user: "audit", right: "read", resource: "orders" });
    for (const { passwords } of [a, b]) passwords.set("audit", "secret");
    for (const { grants } of [a, b]) grants.push({ user: "shop", right: "read", resource: "worker", kind: "group" });
  });
  model.lets = (action) => action.do !== "putUser" || model.step === "Promote" || model.step === "Redirect";
  model.edit({ active: "b", epoch: 2 });
  model.runUntil(() => model.step === "Seal");
  model.b.passwords.delete("shop");
  model.runUntil(() => model.transcript().includes("restart Deployment"));
  expect(model.b.passwords.has("shop")).toBe(true);
});
