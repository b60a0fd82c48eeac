import { describe, expect, test } from "vitest";
import type { Topic } from "../../brokers/api/model/topics.ts";
import { FOREVER_MS } from "../../common/duration.ts";
import type { LinkSpec } from "../../crds/schema/link.ts";
import { bucketModel } from "./bucket.ts";
import type { Model } from "./model.ts";
import { type Region, WEEK_MS } from "./region.ts";

const orders = (region: Region) => region.topics.get("orders") as Topic;
const outcome = (model: Model) => model.decisions.link?.outcome;
const recoveryPoint = (model: Model) =>
  model.decisions.link?.conditions?.find(({ type }) => type === "RecoveryPointMet");

function withBucket(on: "a" | "b", spec: Partial<LinkSpec>, prepare?: (model: Model) => void): Model {
  const model = bucketModel(on, spec);
  prepare?.(model);
  model.run();
  return model;
}

const aged = (weeks: number) => (model: Model) => {
  orders(model.a).archived = { earlier: [], oldestRecordAgeMs: weeks * WEEK_MS };
};

describe("a restore", () => {
  test("is not done if its target has already removed some of the records", () => {
    const model = withBucket("a", { restore: {} }, (it) => Object.assign(it.pods, { stuck: true }));
    Object.assign(orders(model.b).bounds[0] ?? {}, { oldest: 40 });
    model.pods.stuck = false;
    model.run();
    expect(outcome(model)).toMatchObject({
      reason: "RestoreIncomplete",
      message: expect.stringContaining("40 of the 100"),
    });
  });

  test("takes a targetRetention only if its records would outlast it", () => {
    const model = withBucket("a", { restore: {}, targetRetention: "7d" }, aged(2));
    expect([outcome(model)?.reason, model.b.topics.size]).toEqual(["RetentionTooShort", 0]);
    model.editLink({ targetRetention: "21d" });
    model.run();
    expect([model.link.status?.state, orders(model.b).retentionMs]).toEqual(["restored", 3 * WEEK_MS]);
  });

  test("waits until its target shows all that was copied, and says what had expired and which limit it lifted", () => {
    const model = withBucket("a", { restore: {} }, ({ a }) => {
      orders(a).settings = { "retention.bytes": "1000" };
      Object.assign(orders(a).bounds[0] ?? {}, { oldest: 30 });
    });
    // The modelled pods report all below their checkpoint as copied, and have written only 70.
    expect(outcome(model)?.message).toBe("b shows 70 of the 100 restored records of orders.");
    model.b.append("orders", 30);
    model.run();
    expect(model.link.status?.cause).toMatch(
      /expired the first 30 of orders\/0.*retention.bytes of orders \(was 1000\)/,
    );
  });

  test("leaves alone the retention that a person sets afterwards", () => {
    const model = withBucket("a", { restore: {} });
    expect(orders(model.b).retentionMs).toBe(FOREVER_MS);
    orders(model.b).retentionMs = 1000;
    model.run();
    expect([model.link.status?.state, orders(model.b).retentionMs]).toEqual(["restored", 1000]);
  });
});

describe("a replica", () => {
  test("of an old archive keeps all until the archive expires a record, and never again after that", () => {
    const model = withBucket("a", {}, aged(2));
    expect(orders(model.b).retentionMs).toBe(FOREVER_MS);
    Object.assign(orders(model.a).bounds[0] ?? {}, { oldest: 1 });
    model.run();
    expect(orders(model.b).retentionMs).toBe(WEEK_MS);
  });

  test("that began within the retention keeps that retention", () => {
    const model = withBucket("a", {}, aged(0.5));
    aged(2)(model);
    model.run();
    expect(orders(model.b).retentionMs).toBe(WEEK_MS);
  });

  test("counts the archiving link's lag with its own, while that link is heard and can measure it", () => {
    const uploading = withBucket("b", {});
    const model = withBucket("a", {});
    const record = uploading.linkRecord(uploading.b);
    const topics = record.flow.topics.map((topic) => ({ ...topic, targetId: orders(model.a).id }));
    const value = { ...record, flow: { ...record.flow, topics } };
    model.a.control.set("link/other/up", { key: "link/other/up", version: 1, value });
    const beat = (measures: object | undefined) => {
      const key = "progress/other/up/0";
      const snapshot = { ...(uploading.b.progress.get("progress/dr/orders/0")?.value as object), measures };
      model.a.progress.set(key, { key, version: 1, value: snapshot });
      model.a.heardAtMs.set(key, Math.max(...model.b.heardAtMs.values()));
      model.tick();
      return [recoveryPoint(model)?.holds, model.link.status?.dataAtRisk];
    };
    const unknown = [undefined, expect.stringMatching(/^unknown/)];
    expect(beat({ lagRecords: 3, lagSeconds: 2 })).toEqual([true, "3 records (2s)"]);
    expect(beat({ lagRecords: 500, lagSeconds: 90 })).toEqual([false, "500 records (90s)"]);
    expect(beat(undefined)).toEqual(unknown);
    beat({ lagRecords: 0, lagSeconds: 0 });
    model.skip(15_000);
    model.tick();
    expect([model.link.status?.lagRecords, model.link.status?.lagSeconds]).toEqual([undefined, undefined]);
    expect([recoveryPoint(model)?.holds, model.link.status?.dataAtRisk]).toEqual(unknown);
  });
});

describe("an archive", () => {
  const superseded = (model: Model) =>
    model.decisions.link?.actions.flatMap((it) => (it.do === "ensureTopic" && it.topic.supersedes) || []);

  test("of a topic that is named in full waits while it is gone, and then begins a new incarnation", () => {
    const model = withBucket("b", {});
    model.a.topics.delete("orders");
    model.run();
    expect([outcome(model)?.message, orders(model.b).origin?.deleted]).toEqual([
      expect.stringContaining("archiving goes on"),
      true,
    ]);
    model.a.createTopic("orders");
    model.tick();
    expect(superseded(model)).toEqual([orders(model.b).id]);
  });

  test("never closes what another cluster has archived under the same prefix", () => {
    const model = withBucket("b", {}, ({ b }) => {
      b.createTopic("orders");
      b.append("orders", 5);
      orders(b).origin = { cluster: "another", id: "theirs" };
    });
    expect([outcome(model)?.reason, superseded(model)]).toEqual(["TargetNotEmpty", []]);
  });
});
