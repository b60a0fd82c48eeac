import { expect, test } from "vitest";
import { connect } from "../../brokers/drivers.ts";
import { sharedScope } from "../../pod-contract/own-journal.ts";
import { progressKey } from "../../pod-contract/progress.ts";
import { startRig } from "../operator/rig.ts";
import { waitFor } from "../sandbox/process.ts";

test("a progress entry of a newer format stops its own link, is not overwritten, and holds up no forced move", async () => {
  const rig = await startRig();
  const key = progressKey("dr/orders", 0);
  await rig.addLink("orders");
  rig.addPlan("orders");
  await rig.until("FailoverPlan", "orders", "ChecksPass", "FailoverReady");

  await rig.writeNewerProgress("orders");
  const { message } = await rig.until("ReplicationLink", "orders", "NewerFormat");
  expect(message).toBe("The progress of dr/orders has format 2 and this release reads format 1. Upgrade Understudy.");
  await waitFor("the pod to say the same", () => rig.podLog().includes(message));
  await rig.a.client.produce("orders", { n: 0 });

  rig.force("orders");
  await waitFor("the promotion", async () => (await rig.writable(rig.b)).includes("orders"));
  await rig.until("FailoverPlan", "orders", "StepsOwed", "FailoverReady");
  const broker = connect(rig.b.connection);
  const entries = await broker
    .journal("progress", { ...sharedScope("dr/orders"), topic: await rig.journalOf("orders") })
    .read()
    .finally(broker.close);
  expect([entries.get(key)?.newer?.format, rig.b.standIn.records("orders")]).toEqual([2, []]);
});

test.each([
  [1, 2 ** 52],
  [1, Number.MAX_SAFE_INTEGER],
  [2, 2 ** 40],
])("a pod is heard again after a forged entry of format %i with version %i", async (format, version) => {
  const rig = await startRig();
  await rig.addLink("orders", { paused: { reason: "to show a lag" } });
  await waitFor("a report", () => rig.link("orders")?.lagRecords === 0);
  const forged = { format, key: progressKey("dr/orders", 0), version, value: "forged" };
  await rig.b.client.produce(await rig.journalOf("orders"), forged, { partition: 0 });
  await rig.a.client.produce("orders", { n: 0 });
  await expect.poll(() => rig.link("orders")?.lagRecords, { timeout: 60_000 }).toBe(1);
});
