import { expect, test } from "vitest";
import { kafka } from "../../brokers/kafka/driver.ts";
import { withTopic } from "../../operator/decide/link/lifecycle/flow.ts";
import { specOf } from "../../operator/decide/link/topics/identity.ts";
import { linkRecordKey } from "../../pod-contract/link-record.ts";
import { snapshotsOf } from "../../pod-contract/progress.ts";
import { EAGER, put, untilCleaned } from "../kafka/compacted.ts";
import { kafkaLink } from "../kafka/harness.ts";
import { waitFor } from "../sandbox/process.ts";
import { runReplicator } from "../support/replicator.ts";
import { emptyArchive, useStore } from "./harness.ts";

useStore();

test("an archive counts the deletions that were compacted away before it had them, and no replaced value", async (context) => {
  const link = await kafkaLink(context, { configs: EAGER });
  const { topic } = link;
  const archive = emptyArchive();
  const bucket = archive.connect();
  const source = (await link.brokers.a.topics([topic])).get(topic)?.value;
  await bucket.ensureTopic({ ...specOf(source), format: "kafkaBatches", compacted: true });
  const target = (await bucket.topics([topic])).get(topic)?.value;
  const access = { ...link.accessFile(), target: archive.connection };
  const flow = withTopic(link.record().flow, source, target, "earliest", kafka.traits);
  await Promise.all([bucket.journal("control").create(), bucket.journal("progress").create()]);
  const value = { ...link.record(), mode: "readReplica", flow };
  await bucket.journal("control").put({ key: linkRecordKey(access.link), version: 1, value });

  async function archiveAll() {
    const { end } = await link.a.client.bounds(topic);
    const { stop } = runReplicator(0, async () => access, { running: new Set(), logged: link.logged });
    const compared = async () => {
      const [snapshot] = snapshotsOf(await bucket.journal("progress").read(), access.link);
      const { next, repair } = snapshot?.partitions[`${topic}/0`] ?? {};
      return next === end && repair?.pendingFrom === undefined && repair;
    };
    return waitFor("the archive to be compared", compared, 90_000).finally(stop);
  }

  await put(link, "a", { gone: "v1", changed: "v1", kept: "v1" });
  await archiveAll();
  await put(link, "a", { changed: "v2", brief: null });
  await untilCleaned(link, "a", ["brief"]);
  const harmless = await archiveAll();
  expect([harmless.revision > 0, harmless.undeleted]).toEqual([true, undefined]);

  await put(link, "a", { gone: null });
  await untilCleaned(link, "a", ["gone"]);
  expect((await archiveAll()).undeleted).toBe(1);
});
