import { expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { startRig } from "./rig.ts";

test("a link the other way is refused, even between other names for the same clusters", async () => {
  const rig = await startRig();
  await rig.addLink("orders");
  await rig.until("ReplicationLink", "orders", "Running");
  rig.addCluster("a2", rig.a);
  rig.addCluster("b2", rig.b);
  rig.apply("Remote", "again", { clusters: ["a2", "b2"] });
  rig.apply("ReplicationLink", "back", { remote: "a-b", source: "b", topics: ["orders"] });
  rig.apply("ReplicationLink", "disguised", { remote: "again", source: "b2", topics: ["ord*"] });
  await rig.until("Remote", "again", "CredentialsWork");
  for (const name of ["back", "disguised"]) await rig.until("ReplicationLink", name, "TopicsOverlap");

  await rig.a.client.produce("orders", { n: 0 });
  await rig.untilCopied("orders", 1);
  expect(rig.api.list("statefulsets")).toHaveLength(1);
});

test("two plans that move at once keep each other's changes to one user's grants", async () => {
  const rig = await startRig();
  const names = ["orders", "payments"];
  await rig.addLink("stays");
  for (const name of names) {
    await rig.addLink(name);
    rig.addPlan(name);
  }
  for (const name of names) await rig.until("FailoverPlan", name, "ChecksPass", "FailoverReady");
  let edits = 0;
  rig.b.standIn.intercept(({ method, path }) => void (method === "PUT" && path === "/v1/users/shop/grants" && edits++));

  for (const name of names) rig.force(name);
  await waitFor("both fences", async () => (await rig.writable(rig.a)).length === 1);
  await waitFor("both promotions", async () => (await rig.writable(rig.b)).length === 2);
  expect([await rig.writable(rig.a), await rig.writable(rig.b)]).toEqual([["stays"], names]);
  // The two may share one edit. A third would be one that the other had undone.
  expect(edits).toBeLessThanOrEqual(2);
});

test("one partition of a hundred that cannot be written is named, and the others are copied", async () => {
  const rig = await startRig();
  await rig.a.client.createTopic("orders", { partitions: 100 });
  for (const partition of range(0, 100)) await rig.a.client.produce("orders", { partition }, { partition });
  rig.b.standIn.intercept(({ path }) => (path.endsWith("/produce?partition=57") ? { status: 500 } : undefined));
  rig.apply("ReplicationLink", "orders", { remote: "a-b", source: "a", topics: ["orders"], from: "earliest" });
  await waitFor("the trouble", () => rig.link("orders")?.state === "unavailable");
  expect(rig.condition("ReplicationLink", "orders")).toMatchObject({
    status: "False",
    message: expect.stringContaining("orders/57"),
  });
  await rig.untilCopied("orders", 99);
});
