import { expect, test } from "vitest";
import { versionAt } from "../../brokers/api/model/log-versions.ts";
import type { Topic } from "../../brokers/api/model/topics.ts";
import { acceptanceOf } from "../../operator/decide/link/topics/identity.ts";
import { progressEntry, snapshotsOf } from "../../pod-contract/progress.ts";
import { Model } from "./model.ts";
import type { Region } from "./region.ts";

const nothingLost = ({ decisions }: Model) => decisions.link?.conditions?.find(({ type }) => type === "NothingLost");

/** Logs in version 0, whose checkpoint knows that, and has the copies at their originals' offsets. */
function protecting(): Model {
  const model = Model.protectingLog();
  for (const region of [model.a, model.b]) topicOn(region).logVersions = [{ current: 0, ended: [] }];
  const standby = { checked: 100, mark: { version: 0, offset: 100 }, unreplicated: [], expired: 0 };
  model.pods.checkpoint = { logVersion: 0, driverState: { map: [[0, 100, 0, 100, 0]] }, standby };
  model.run();
  return model;
}

const topicOn = (region: Region) => region.topics.get("orders") as Topic;

/** Another node takes over with this much of the log. The log's end stays, as if others had written there since. */
function elect(region: Region, offset: number): void {
  topicOn(region).logVersions = [{ current: 1, ended: [{ version: 0, offset }] }];
}

function accept(model: Model): void {
  const entry = /add "([^"]+)" to spec.acceptReplaced/.exec(model.link.status?.cause ?? "")?.[1];
  model.editLink({ acceptReplaced: [entry ?? "none was named"] });
  model.tick();
  model.pods.checkpoint = undefined;
}

test("a flow starts in the version of its first record, or in none if that may be older than all that are known", () => {
  const ended = [
    { version: 5, offset: 30, lastPresent: 4 },
    { version: 3, offset: 20, lastPresent: 3 },
  ];
  expect([30, 29, 20, 19].map((offset) => versionAt(offset, { current: 6, ended }))).toEqual([6, 4, 4, -1]);
  expect(versionAt(0, { current: 1, ended: [{ version: 0, offset: 10 }] })).toBe(0);
});

test("a change of leader that loses nothing is no alarm", () => {
  const model = protecting();
  for (const region of [model.a, model.b]) elect(region, 100);
  model.run();
  expect([model.link.status?.state, model.failoverReady?.holds]).toEqual(["running", true]);
});

test("a source that was cut and is as long as before is noticed, and gets back what the standby had copied", () => {
  const model = protecting();
  elect(model.a, 90);
  model.run();
  expect([model.link.status?.state, model.failoverReady?.holds]).toEqual(["sourceReplaced", false]);

  accept(model);
  expect(model.linkRecord(model.b).stranded).toMatchObject([{ partition: "orders/0", from: 90, to: 100 }]);
  model.run();
  expect(model.link.status?.records).toMatchObject({ stranded: 10, recovered: 10, dropped: 0, replacedTopics: 1 });
  expect([model.a.end("orders"), model.failoverReady?.holds]).toEqual([110, true]);
});

test.for([
  ["ends below the checkpoint", 95],
  ["ends beyond the checkpoint", 104],
] as const)("an old leader whose unacknowledged tail %s parted where its successor began", ([, offset]) => {
  const model = protecting();
  Object.assign(model.pods.checkpoint ?? {}, { logVersion: 1, versionStarts: [{ version: 1, offset: 90 }] });
  topicOn(model.a).logVersions = [{ current: 1, ended: [{ version: 0, offset: 90, lastPresent: 0 }] }];
  model.run();
  expect(model.link.status?.state).toBe("running");

  topicOn(model.a).logVersions = [{ current: 2, ended: [{ version: 1, offset, lastPresent: 0 }] }];
  model.run();
  expect(model.link.status?.state).toBe("sourceReplaced");
  accept(model);
  expect(model.linkRecord(model.b).stranded).toMatchObject([{ partition: "orders/0", from: 90, to: 100 }]);
});

test("a standby that was cut is noticed, and copying it again counts as no loss", () => {
  const model = protecting();
  elect(model.b, 90);
  model.run();
  expect([model.link.status?.state, model.failoverReady?.holds]).toEqual(["targetReplaced", false]);
  accept(model);
  model.run();
  expect([model.b.end("orders"), nothingLost(model)?.holds, model.failoverReady?.holds]).toEqual([200, true, true]);
});

test("a side that lost copies and was then promoted gets them from the old side", () => {
  const model = protecting();
  model.lose(model.a);
  elect(model.b, 90);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });
  model.b.append("orders", 30);
  model.revive(model.a);
  model.run();
  expect([model.link.status?.state, model.failoverReady?.holds]).toEqual(["targetReplaced", false]);
  accept(model);
  model.runUntil(() => model.linkRecord(model.b).stranded.length > 0);
  expect(model.linkRecord(model.b).stranded).toMatchObject([{ from: 0, to: 100 }]);
});

test("stranded records outlast a cut of the side that they are on their way to", () => {
  const model = protecting().withUndelivered(7);
  model.pods.checkpoint = { logVersion: model.linkRecord(model.a).flow.topics[0]?.startVersions?.[0] };
  elect(model.b, 95);
  model.run();
  expect(model.link.status?.state).toBe("sourceReplaced");
  accept(model);
  model.pods.slowToRecover = false;
  model.run();
  expect(model.link.status?.records).toMatchObject({ stranded: 7, recovered: 7, waiting: 0, dropped: 0 });
});

test("a pod's report from before a topic was accepted does not ask for it to be accepted again", () => {
  const model = Model.protectingLog();
  const [snapshot] = snapshotsOf(model.b.progress, "dr/orders");
  const trouble = { side: "target", code: "topicReplaced", topic: "orders", message: "It was cut." } as const;
  const entry = progressEntry("dr/orders", { ...snapshot, trouble }, Number.MAX_SAFE_INTEGER - 1);
  model.b.progress.set(entry.key, entry);
  model.pods.silent = true;
  model.tick();
  expect(model.link.status?.state).toBe("targetReplaced");
  accept(model);
  model.tick();
  const [afresh] = model.linkRecord(model.b).flow.topics;
  expect([afresh?.generation, model.link.status?.state]).toEqual([2, "starting"]);
  expect(model.link.status?.cause).not.toContain(acceptanceOf(afresh));
});

test("a checkpoint from a batch that has no version shows no loss", () => {
  const model = Model.protectingLog();
  Object.assign(model.a.topics.get("orders") ?? {}, {
    logVersions: [{ current: 1, ended: [{ version: 0, offset: 50 }] }],
  });
  model.pods.checkpoint = { logVersion: -1 };
  model.run();
  expect(model.link.status?.state).toBe("running");
});
