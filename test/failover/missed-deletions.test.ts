import { describe, expect, test } from "vitest";
import { DAY_MS, FOREVER_MS } from "../../common/duration.ts";
import type { LinkSpec } from "../../crds/schema/link.ts";
import { bucketModel } from "./bucket.ts";
import type { Model } from "./model.ts";

const inSync = (model: Model) => model.decisions.link?.conditions?.find(({ type }) => type === "TopicsInSync");

/** A link of a compacted topic from a to b, one of which is a bucket. It has not run yet. */
function withBucket(on: "a" | "b", spec: Partial<LinkSpec>): Model {
  const model = bucketModel(on, spec);
  const deleteRetentionMs = on === "b" ? DAY_MS : undefined;
  Object.assign(model.a.topics.get("orders") ?? {}, { compacted: true, deleteRetentionMs, retentionMs: FOREVER_MS });
  return model;
}

function archiving(undeleted: number | undefined): Model {
  const model = withBucket("b", {});
  model.pods.checkpoint = { repair: { revision: 1, strandedListedUpTo: 0, undeleted } };
  model.run();
  return model;
}

/** Reads a bucket that holds the journal entries of `uploading`, as those of a link in another namespace. */
function reading(uploading: Model, spec: Partial<LinkSpec>, archivedId?: string): Model {
  const model = withBucket("a", spec);
  const ownId = uploading.b.topics.get("orders")?.id ?? "";
  const id = archivedId ?? model.a.topics.get("orders")?.id ?? "";
  const record = uploading.linkRecord(uploading.b);
  const topics = record.flow.topics.map((topic) => ({ ...topic, targetId: id }));
  const link = { key: "link/other/up", version: 1, value: { ...record, flow: { ...record.flow, topics } } };
  const snapshot = JSON.stringify(uploading.b.progress.get("progress/dr/orders/0")?.value);
  const progress = {
    key: "progress/other/up/0",
    version: 1,
    value: JSON.parse(snapshot.replace(`>${ownId}#`, `>${id}#`)),
  };
  model.a.control.set(link.key, link);
  model.a.progress.set(progress.key, progress);
  model.run();
  return model;
}

describe("an archive that lacks deletions", () => {
  const MISSED = { holds: false, reason: "DeletionsMissed", message: expect.stringContaining("3 keys of orders") };

  test("is named by the link that fills it", () => {
    expect(inSync(archiving(3))).toMatchObject(MISSED);
  });

  test("is named by a replica", () => {
    expect(inSync(reading(archiving(3), {}))).toMatchObject(MISSED);
  });

  test("is named in the result of a restore", () => {
    const { state, cause } = reading(archiving(3), { restore: {} }).link.status ?? {};
    expect([state, cause]).toEqual(["restored", expect.stringContaining("lacks the deletions of 3 keys of orders")]);
  });

  test("does not count against another incarnation of the topic", () => {
    expect(inSync(reading(archiving(3), {}, "another"))?.holds).toBe(true);
  });
});

test("a whole archive raises nothing, on either side of it", () => {
  const uploading = archiving(undefined);
  expect([inSync(uploading)?.holds, inSync(reading(uploading, {}))?.holds]).toEqual([true, true]);
  expect(reading(uploading, { restore: {} }).link.status?.cause).not.toContain("deletions");
});
