import { expect, test } from "vitest";
import { Model } from "./model.ts";
import { MOVE } from "./modes.ts";

const NODE = "narad-1.example.com";
const failoverReady = (model: Model) => model.decisions.plan?.conditions?.find(({ type }) => type === "FailoverReady");

function withStaleNode(resource: string): Model {
  const model = Model.protecting();
  model.b.staleNodes = [{ node: NODE, grants: [{ user: "shop", right: "write", resource }] }];
  model.run();
  return model;
}

test("a plan is not protected while a node of the standby honours a revoked grant", () => {
  const model = withStaleNode("orders");
  expect(failoverReady(model)).toMatchObject({
    holds: false,
    reason: "NodeNotFenced",
    message: expect.stringContaining(`${NODE} is behind the other nodes of b, and lets shop past the fence`),
  });
  model.b.staleNodes = undefined;
  model.run();
  expect(failoverReady(model)?.holds).toBe(true);
});

test("a node that is behind only on other topics is no risk", () => {
  expect(failoverReady(withStaleNode("invoices"))?.holds).toBe(true);
});

test("a node that is behind does not hold up a forced move", () => {
  const model = withStaleNode("orders");
  model.lose(model.a);
  model.settle({ ...MOVE, presumeLost: "a" });
  expect(model.b.may("shop", "write", "orders")).toBe(true);
});

test("a planned move does not open the new side while a node of the old one honours the application's grant", () => {
  const model = Model.protecting();
  model.a.staleNodes = [{ node: NODE, grants: [{ user: "shop", right: "write", resource: "orders" }] }];
  model.settle(MOVE);
  expect(model.outcome?.message).toContain(`waiting for the fence on a to hold on ${NODE}`);
  expect(model.b.may("shop", "write", "orders")).toBe(false);
  model.a.staleNodes = undefined;
  model.run();
  expect(model.b.may("shop", "write", "orders")).toBe(true);
});

test("what got past the fence keeps the plan from being protected until it is recovered", () => {
  const model = Model.protecting();
  const [end, from] = [model.a.end("orders"), model.b.end("orders")];
  model.b.append("orders", 2);
  Object.assign(model.pods, { unreplicated: [{ from, to: from + 2 }], slowToRecover: true });
  model.run();
  expect(failoverReady(model)).toMatchObject({ holds: false, reason: "RecordsStranded" });
  model.pods.slowToRecover = false;
  model.run();
  expect([failoverReady(model)?.holds, model.a.end("orders") - end]).toEqual([true, 2]);
  expect(model.link.status?.records).toMatchObject({ stranded: 2, delivered: 2, waiting: 0 });
});

test("a move that is undone restores a grant that only a node that is behind still honours", () => {
  const model = Model.protecting();
  const grant = { user: "shop", right: "write" as const, resource: "orders" };
  model.a.staleNodes = [{ node: NODE, grants: [grant] }];
  model.settle(MOVE);
  // The driver lists a revoked grant until every node has dropped it.
  model.a.grants.push(grant);
  const restored: unknown[] = [];
  model.lets = (action) => {
    if (action.do === "grant" && action.on === "a") restored.push(...action.grants);
    return true;
  };
  model.edit({ active: "a", epoch: 3 });
  model.runUntil(() => restored.length > 0);
  expect(restored).toContainEqual(grant);
});
