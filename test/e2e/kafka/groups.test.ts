import { describe, expect, test, vi } from "vitest";
import type { Plan } from "../../../crds/schema/plan.ts";
import { planControls } from "../../demo/plan.ts";
import { joinShareGroup } from "../../kafka/group-members.ts";
import { named, recordsOf } from "../../kafka/harness.ts";
import type { KafkaClient, Offsets } from "../../sandbox/kafka/client.ts";
import { waitFor } from "../../sandbox/process.ts";
import { PASSWORD, useSharedSandbox } from "../shared.ts";
import { conditionOf, resource } from "../world.ts";

const world = useSharedSandbox();
const PATIENCE = { timeout: 120_000, interval: 250 };

/** A topic of thirty records, and a link and a plan of the same name. */
async function protect(name: string, spec: object = {}) {
  const { sandbox, a, b } = world();
  await a.createTopic(name);
  await a.produce(name, recordsOf(named("r", 0, 30)));
  for (const side of [a, b]) await side.createUser(name, PASSWORD);
  await a.createAcls([{ user: name, resource: "topic", name, operation: "all" }]);
  await sandbox.apply([
    resource("ReplicationLink", name, { remote: "a-b", source: "a", topics: [name], ...spec }),
    resource("FailoverPlan", name, { links: [name], active: "a", epoch: 1 }),
  ]);
  const plan = planControls(sandbox, name);
  await plan.untilProtected();
  return plan;
}

function untilAt(side: KafkaClient, group: string, topic: string, offsets: Offsets) {
  return vi.waitFor(async () => expect(await side.committedOffsets(group, topic)).toEqual(offsets), PATIENCE);
}

describe.concurrent("planned moves", () => {
  test("groups that would not resume rightly are named, and one that a star in the middle matches resumes exactly", async () => {
    const { sandbox, a, b, until } = world();
    const topic = "taps";
    const plan = await protect(topic, { groups: ["taps-*-eu"] });
    const [reader, app, repartition] = ["taps-web-eu", "taps-app-eu", "taps-app-eu-by-key-repartition"];
    await Promise.all([a.createTopic("taps-unrelated"), a.createTopic(repartition)]);
    for (const group of [reader, app, "taps-web-us"]) await a.commitOffsets(group, topic, { 0: 12 });
    await a.commitOffsets(reader, "taps-unrelated", { 0: 0 });
    await a.commitOffsets(app, repartition, { 0: 0 });
    const { directUrl, admin: login } = sandbox.regions.a;
    const connection = { driver: "kafka", endpoints: directUrl.split(","), tls: { disabled: true }, login };
    await joinShareGroup(connection, "taps-queue", [topic]);

    const atRisk = await until<Plan>("FailoverPlan", topic, ({ status }) => status?.risks?.length === 3);
    expect(conditionOf(atRisk, "FailoverReady")?.status).toBe("False");
    expect(atRisk.status?.risks).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ reason: "GroupLeftOut", subject: "taps-web-us" }),
        expect.objectContaining({ reason: "ShareGroup", subject: "taps-queue" }),
        expect.objectContaining({ subject: app, message: expect.stringContaining(repartition) }),
      ]),
    );

    await (await a.admin()).deleteGroups(["taps-web-us"]);
    await sandbox.patch("ReplicationLink", topic, { spec: { topics: [topic, `${app}-*`] } });
    await sandbox.patch("FailoverPlan", topic, {
      spec: { waive: [{ reason: "ShareGroup", subject: "taps-queue" }] },
    });
    await plan.untilProtected();
    await untilAt(b, reader, topic, { 0: 12 });
    await a.commitOffsets(reader, topic, { 0: 14 });
    await plan.move({ active: "b", epoch: 2, presumeLost: null });
    expect(await b.committedOffsets(reader, topic)).toEqual({ 0: 14 });
    const granted = (await b.acls({ resource: "group" })).filter(({ name }) => name.startsWith("taps"));
    expect(granted.filter(({ name }) => ![reader, app].includes(name))).toEqual([]);
  });

  test("on a metadata-only pair, a group reads all that is written on the new side, there and back", async () => {
    const { a, b } = world();
    const topic = "gauges";
    const plan = await protect(topic, { mode: "metadataOnly" });
    await a.commitOffsets("gauges-old", topic, { 0: 25 });
    await plan.move({ active: "b", epoch: 2, presumeLost: null });
    await b.produce(topic, recordsOf(named("b", 0, 200)));
    expect(await b.committedOffsets("gauges-old", topic)).toEqual({ 0: 0 });

    await plan.untilProtected();
    for (const group of ["gauges-old", "gauges-new"]) await b.commitOffsets(group, topic, { 0: 200 });
    await plan.move({ active: "a", epoch: 3, presumeLost: null });
    expect(await a.committedOffsets("gauges-old", topic)).toEqual({ 0: 25 });
    expect(await a.committedOffsets("gauges-new", topic)).toEqual({ 0: 0 });
  });
});

test("after a forced move no group skips, whether its position expired or it began during the outage", async () => {
  const { sandbox, a, b, events } = world();
  const topic = "scans";
  const plan = await protect(topic);
  for (const group of ["kept", "expired", "retired"]) await a.commitOffsets(`scans-${group}`, topic, { 0: 10 });
  await untilAt(b, "scans-retired", topic, { 0: 10 });
  await waitFor("the standby's journal to name the groups", async () =>
    (await b.read("understudy.control")).some(({ value }) => String(value).includes("scans-retired")),
  );

  sandbox.cut("a");
  await (await b.admin()).deleteGroups(["scans-expired"]);
  for (const group of ["late", "too-late"]) await a.commitOffsets(`scans-${group}`, topic, { 0: 20 });
  await a.growTopic(topic, 2);
  await a.produce(topic, recordsOf(named("s", 0, 5), 1));
  await plan.move({ active: "b", epoch: 2, presumeLost: "a" });
  expect(await b.committedOffsets("scans-kept", topic)).toEqual({ 0: 10 });
  expect(await b.committedOffsets("scans-expired", topic)).toEqual({ 0: 0 });

  const member = await b.joinGroup("scans-kept", topic);
  await b.commitOffsets("scans-too-late", topic, { 0: 30 });
  await waitFor("the positions to be confirmed", async () =>
    (await b.read("understudy.control")).some(({ key, value }) => /scans.*"confirmed":true/.test(`${key}${value}`)),
  );
  await (await b.admin()).deleteGroups(["scans-retired"]);
  sandbox.heal("a");
  await untilAt(b, "scans-late", topic, { 0: 0, 1: 0 });
  await untilAt(b, "scans-kept", topic, { 0: 10, 1: 0 });
  await plan.untilProtected();
  await member.leave();
  await untilAt(a, "scans-retired", topic, { 0: 0 });
  expect(await b.groups()).not.toContain("scans-retired");
  const warnings = (await events(topic)).filter(({ reason }) => reason === "GroupStartedWithoutPosition");
  expect(warnings.map(({ message }) => message.split(" ")[1])).toEqual(["scans-too-late"]);
});
