import { expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import { progressKey } from "../../pod-contract/progress.ts";
import { waitFor } from "../sandbox/process.ts";
import { startRig } from "./rig.ts";

test("a flood of one link's journal and of the shared one holds up no other link, and no forced move", async () => {
  const rig = await startRig();
  for (const name of ["calm", "flooded"]) {
    await rig.addLink(name);
    rig.addPlan(name);
  }
  for (const name of ["calm", "flooded"]) await rig.until("FailoverPlan", name, "ChecksPass", "FailoverReady");

  const topics = [await rig.journalOf("flooded"), "understudy.progress"];
  // Each of these is small, and costs the operator a look at the control journal.
  const forgery = (n: number) => ({
    format: 1,
    key: progressKey("dr/flooded", n % 32),
    version: 2 ** 50 + n,
    value: 0,
  });
  for (const round of range(0, 10))
    await Promise.all(
      range(0, 50).flatMap((n) =>
        topics.map((it) => rig.b.client.produce(it, forgery(50 * round + n), { partition: 0 })),
      ),
    );
  await rig.until("ReplicationLink", "flooded", "ProgressBehind");

  rig.force("flooded");
  await rig.a.client.produce("calm", { n: 0 });
  // A planned move completes only on the reports of the link's pod.
  rig.api.put("failoverplans", "calm", { spec: { active: "b", epoch: 2 } });
  await waitFor("both promotions", async () => (await rig.writable(rig.b)).join() === "calm,flooded");
  expect(rig.b.standIn.records("calm")).toHaveLength(1);
});
