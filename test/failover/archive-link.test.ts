import { describe, expect, test } from "vitest";
import { Model } from "./model.ts";
import { finding, orders, outcome, planless, playBucket, pods } from "./modes.ts";
import { WEEK_MS } from "./region.ts";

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

  test("says when its origin's groups cannot be read, and goes on", () => {
    const model = archiving();
    model.pods.positionSync = { ok: true, waiting: { seconds: 60, by: "orders/0" } };
    model.run(4);
    expect(finding(model, "FollowingAcks")?.holds).toBe(true);
    model.pods.positionSync = { ok: false, failed: true, problem: "key may not describe the groups *." };
    model.run(4);
    expect([outcome(model)?.state, finding(model, "FollowingAcks")]).toMatchObject([
      "ready",
      { holds: false, reason: "PositionsFailing", message: expect.stringContaining("may not describe") },
    ]);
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
    // Once the chart lists any accounts, an identity no longer excuses another.
    model.serviceAccounts = ["copier"];
    expect(account()).toBeUndefined();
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
