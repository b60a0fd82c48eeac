import { expect, test } from "vitest";
import { type Rig, startRig } from "./rig.ts";

const link = (topics: string[], spec: object = {}) => ({
  remote: "a-b",
  source: "a",
  topics,
  from: "earliest",
  ...spec,
});

/** Two running links, of which `first` is the older. */
async function twoLinks(): Promise<Rig> {
  const rig = await startRig();
  for (const name of ["first", "second"]) {
    await rig.addLink(name);
    await rig.until("ReplicationLink", name, "Running");
  }
  return rig;
}

test("an older link that is edited to take another's topic yields, and the topic is copied once", async () => {
  const rig = await twoLinks();
  rig.apply("ReplicationLink", "first", link(["first", "sec*"], { adopt: true }));
  const { message } = await rig.until("ReplicationLink", "first", "TopicsOverlap");
  expect(message).toContain("ReplicationLink second already copies");

  for (const topic of ["second", "first"]) await rig.a.client.produce(topic, { n: 1 });
  await Promise.all([rig.untilCopied("first", 1), rig.untilCopied("second", 1)]);
  expect([rig.link("first")?.topics, rig.condition("ReplicationLink", "second")?.reason]).toEqual([1, "Running"]);

  rig.apply("ReplicationLink", "first", link(["*"], { exclude: ["sec*"] }));
  await rig.until("ReplicationLink", "first", "Running");
  expect(rig.b.standIn.records("second")).toHaveLength(1);
}, 120_000);

test("two links that each ask for the other's topic both keep their own", async () => {
  const rig = await twoLinks();
  for (const name of ["second", "first"]) rig.apply("ReplicationLink", name, link(["first", "second"]));
  for (const name of ["first", "second"]) await rig.until("ReplicationLink", name, "TopicsOverlap");
  expect([rig.link("first")?.topics, rig.link("second")?.topics]).toEqual([1, 1]);
}, 120_000);

test("a new link takes every topic but another link's", async () => {
  const rig = await startRig();
  await rig.addLink("payments");
  await rig.until("ReplicationLink", "payments", "Running");
  await rig.addLink("rest", { topics: ["*"], exclude: ["pay*"] });
  await rig.until("ReplicationLink", "rest", "Running");
  expect([rig.link("rest")?.topics, rig.condition("ReplicationLink", "payments")?.reason]).toEqual([1, "Running"]);
}, 120_000);

test("a prefix and a suffix run side by side until a topic matches both, which the older link then takes", async () => {
  const rig = await startRig();
  await rig.addLink("app", { topics: ["app*"] });
  await rig.addLink("eu.events", { topics: ["*.events"] });
  for (const name of ["app", "eu.events"]) await rig.until("ReplicationLink", name, "Running");
  await rig.a.client.createTopic("app.events");
  await rig.until("ReplicationLink", "eu.events", "TopicsOverlap");
  await expect.poll(() => rig.link("app")?.topics, { timeout: 60_000 }).toBe(2);
  expect(rig.link("eu.events")?.topics).toBe(1);
}, 120_000);
