import { describe, expect, test } from "vitest";
import { TAKEOVER_ANNOTATION } from "../../crds/schema/remote.ts";
import { isReplicatorUser } from "../../operator/decide/model/rights/replicator-users.ts";
import { Model } from "./model.ts";
import type { Region } from "./region.ts";

function together(...installs: Model[]): void {
  for (let tick = 0; tick < 60; tick++) for (const install of installs) install.tick();
}

const reasonsOf = ({ decisions }: Model) => Object.values(decisions).map(({ outcome }) => outcome.reason);
const actionsOf = ({ decisions }: Model) => Object.values(decisions).flatMap(({ actions }) => actions);
const replicatorUsers = ({ passwords }: Region) => [...passwords.keys()].filter(isReplicatorUser);
const podsBy = ({ a, b }: Model) =>
  [...a.objects, ...b.objects]
    .filter(([key]) => key.startsWith("StatefulSet/"))
    .map(([, { metadata }]) => metadata.annotations?.["understudy.dev/install"]);

describe.for([
  ["queues", () => Model.protecting()],
  ["logs", () => Model.protectingLog()],
] as const)("on %s", ([, protecting]) => {
  test("a second install changes nothing, whatever its manifests ask, and shows what the first is doing", () => {
    const first = protecting();
    const second = first.secondInstall();
    const attempted: unknown[] = [];
    second.lets = (action) => attempted.push(action) > 0;
    second.edit({ active: "b", epoch: 2, presumeLost: "a" });
    together(first, second);

    expect(attempted).toEqual([]);
    expect(second.decisions.remote?.secret).toBeUndefined();
    expect(reasonsOf(second)).toEqual(["Watching", "Watching", "Watching"]);
    expect(second.failoverReady).toMatchObject({ holds: false, reason: "Watching" });
    expect(second.plan.status).toMatchObject({ active: "a", epoch: 1 });
    expect(second.link.status).toMatchObject({ direction: "a -> b", lagRecords: 0 });
    expect(first.failoverReady?.holds).toBe(true);
  });

  test("a takeover adopts the direction and the checkpoints, makes new users, and deletes the old once they are unused", () => {
    const first = protecting();
    first.settle({ active: "b", epoch: 2 });
    first.run();
    const [oldUsers, copied] = [replicatorUsers(first.a), first.a.end("orders")];
    const second = first.secondInstall();
    second.run();
    second.takeOver();
    second.lets = (action) => {
      if (action.do === "deleteUser" && action.username.startsWith("repl-from-b"))
        expect(podsBy(second)).toEqual(["second"]);
      return true;
    };
    second.run();
    first.b.append("orders", 5);
    second.run();

    expect(second.failoverReady?.holds).toBe(true);
    expect(second.remote.status?.owner).toMatchObject({ install: "second", term: 2 });
    expect(second.link.status?.direction).toBe("b -> a");
    expect(second.a.end("orders")).toBe(copied + 5);
    expect(replicatorUsers(second.a)).toHaveLength(2);
    expect([second.a, second.b].flatMap(replicatorUsers).filter((user) => oldUsers.includes(user))).toEqual([]);
  });

  test("with the serving region and its install lost, the second forces a move, and the first stands down on its return", () => {
    const first = protecting();
    first.a.append("orders", 7);
    first.lose(first.a);
    const second = first.secondInstall();
    second.run();
    second.takeOver();
    second.settle({ active: "b", epoch: 2, presumeLost: "a" });
    expect(second.outcome?.reason).toBe("Serving");
    expect([second.b.may("shop", "write", "orders"), second.b.scaleOf("worker")]).toEqual([true, 3]);

    first.revive(first.a);
    first.run();
    expect(reasonsOf(first)).toEqual(["Watching", "Watching", "Watching"]);
    expect(first.outcome?.message).toMatch(/^Another install in west is in charge.* Write active: b, epoch: 2\.$/);
    expect(podsBy(first)).toEqual([]);

    together(first, second);
    expect(second.failoverReady?.holds).toBe(true);
    expect(second.writable()).toEqual(["b"]);
    expect(second.link.status?.records).toMatchObject({ recovered: 7, dropped: 0 });
    expect([podsBy(second), actionsOf(first)]).toEqual([["second"], []]);
  });
});

test("the rights that the first install took are restored by the second", () => {
  const first = Model.protecting().intoDrain();
  expect(first.writable()).toEqual([]);
  const second = first.secondInstall();
  second.edit({ active: "a", epoch: 3 });
  second.run();
  second.takeOver();
  second.run();
  expect([second.writable(), second.a.scaleOf("worker")]).toEqual([["a"], 3]);
});

test("a takeover with a stale manifest stalls, and moves nothing back", () => {
  const first = Model.protecting();
  const second = first.secondInstall();
  first.settle({ active: "b", epoch: 2 });
  second.run();
  second.takeOver();
  together(first, second);
  expect(second.outcome).toMatchObject({ state: "stalled", reason: "StaleManifest" });
  expect(second.writable()).toEqual(["b"]);
});

test("a request is spent once obeyed, and a copy of it means nothing to another install", () => {
  const first = Model.protecting();
  const second = first.secondInstall();
  second.remote.metadata.annotations = { [TAKEOVER_ANNOTATION]: "first/9" };
  together(first, second);
  expect(second.outcome?.reason).toBe("Watching");

  for (const install of [second, first]) {
    install.takeOver();
    together(first, second);
  }
  expect([first.outcome?.reason, second.outcome?.reason]).toEqual(["Serving", "Watching"]);
  expect([first.remote.status?.owner?.term, podsBy(first)]).toEqual([3, ["first"]]);
});

test("an install that has stood down stays down when the journal that told it is lost", () => {
  const first = Model.protecting();
  const second = first.secondInstall();
  second.unreachable.add("b");
  second.run();
  second.takeOver();
  together(second, first);
  first.lose(first.a);
  first.run();
  expect(first.outcome?.reason).toBe("Watching");
});

test("two takeovers on either side of a partition leave neither in charge, until a person chooses", () => {
  const first = Model.protecting();
  const second = first.secondInstall();
  for (const [install, away] of [
    [first, "a"],
    [second, "b"],
  ] as const) {
    install.unreachable.add(away);
    install.run();
    install.takeOver();
    install.run();
  }
  for (const install of [first, second]) install.unreachable.clear();
  together(first, second);
  expect([first, second].map(({ outcome }) => outcome?.reason)).toEqual(["OwnersDisagree", "OwnersDisagree"]);
  expect(podsBy(first)).toEqual(["first"]);

  second.takeOver();
  together(first, second);
  expect([first.outcome?.reason, second.failoverReady?.holds]).toEqual(["Watching", true]);
});

test("a new pair is not claimed while one of its journals cannot be read", () => {
  const model = new Model();
  model.lose(model.a);
  model.run();
  expect([...model.b.control.keys(), ...model.b.passwords.keys()]).toEqual(["identity", "admin"]);
  expect(model.decisions.remote?.outcome.message).toBe("Cluster a: no answer.");
});

test("an install that names the Clusters differently does not claim them", () => {
  const model = new Model();
  const value = { install: "other", term: 1, sinceTime: "2030-01-01T00:00:00Z", identities: {} };
  model.a.perform({ do: "journal", on: "a", key: "owner/dr/a/east", value }, 1);
  model.run();
  model.takeOver();
  model.run();
  expect(model.decisions.remote?.outcome).toMatchObject({
    reason: "OtherInstall",
    message: expect.stringContaining("a and east"),
  });
  expect([...model.b.control.keys()]).toEqual(["identity"]);
});

test("deleting a watching install's resources leaves the other's users and pods", () => {
  const first = Model.protecting();
  const second = first.secondInstall();
  second.run();
  Object.assign(second, { remoteDeleted: true, linkDeleted: true, planDeleted: true });
  second.run();
  expect(Object.values(second.decisions).map(({ deletionMessage }) => deletionMessage)).toEqual(
    Array(3).fill("Another install is in charge, so the brokers and its pods are left to it."),
  );
  expect([replicatorUsers(first.b).length, podsBy(first)]).toEqual([2, ["first"]]);
});

test("a first claim that has reached only one journal is not acted on", () => {
  const model = new Model();
  model.lets = ({ on }) => on === "a";
  model.run();
  expect([...model.a.control.keys(), ...model.a.passwords.keys()]).toEqual([
    "identity",
    "owner/dr/a/b",
    "admin",
    "shop",
  ]);
});

test("no request takes over a cluster that names no owner, which may be an empty one", () => {
  const first = Model.protecting();
  first.b.rebuild();
  first.lose(first.a);
  const second = first.secondInstall();
  second.run();
  second.takeOver();
  second.run();
  expect([...second.b.control.keys(), ...second.b.passwords.keys()]).toEqual(["identity", "admin"]);
});

test("the key of a removed pod is struck out once another has taken up its partitions", () => {
  const first = Model.protecting();
  const [entry] = first.b.progress.values();
  first.b.progress.set("progress/dr/orders/1", {
    key: "progress/dr/orders/1",
    version: 1,
    value: { ...(entry?.value as object), ordinal: 1 },
  });
  const before = first.linkRecord(first.b).signers;
  const second = first.secondInstall();
  second.run();
  second.takeOver();
  second.run();
  const { signers } = second.linkRecord(second.b);
  expect([signers.length, signers.filter((it) => before.includes(it))]).toEqual([1, []]);
});
