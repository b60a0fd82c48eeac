import { expect, test } from "vitest";
import type { Link } from "../../../crds/schema/link.ts";
import type { Plan } from "../../../crds/schema/plan.ts";
import { planControls } from "../../demo/plan.ts";
import { named, recordsOf } from "../../kafka/harness.ts";
import { type Acl, kafkaClient } from "../../sandbox/kafka/client.ts";
import { waitFor } from "../../sandbox/process.ts";
import { PASSWORD, useSharedSandbox } from "../shared.ts";
import { conditionOf, resource, secret } from "../world.ts";

const world = useSharedSandbox();

const link = (name: string, spec: object) => resource("ReplicationLink", name, { remote: "a-b", source: "a", ...spec });

async function mayWrite(on: "a" | "b", username: string, topic: string): Promise<boolean> {
  const client = kafkaClient(world().sandbox.regions[on].directUrl.split(","), { username, password: PASSWORD });
  const refused = (error: Error) => (/not authorized/i.test(error.message) ? false : Promise.reject(error));
  return client
    .produce(topic, recordsOf(["tried"]))
    .then(() => true, refused)
    .finally(client.close);
}

test.concurrent("a wide prefix is cured by a wider link, whose excluded topics are neither copied, fenced nor opened", async () => {
  const { sandbox, a, b, until, events } = world();
  for (const topic of ["wide-orders", "wide-tmp", "eu.wide.v1", "eu.other"]) await a.createTopic(topic);
  await Promise.all([a.createUser("wide", PASSWORD), b.createTopic("wide-tmp")]);
  const acls: Acl[] = [
    { user: "wide", resource: "topic", name: "wide", pattern: "prefixed", operation: "write" },
    { user: "wide", resource: "topic", name: "eu.wide.v1", operation: "write" },
  ];
  await a.createAcls(acls);
  await a.produce("wide-tmp", recordsOf(["only on a"]));
  const clients = [{ user: "wide", passwordSecretRef: { name: "wide" } }];
  await sandbox.apply([
    secret("wide", { password: PASSWORD }),
    link("wide", { topics: ["wide-*", "*.wide.v*"], exclude: ["*-tmp"] }),
    resource("FailoverPlan", "wide", { links: ["wide"], active: "a", epoch: 1, clients }),
  ]);
  const fenceCheck = (plan: Plan) => plan.status?.checks?.find(({ name }) => name === "Writers can be fenced");
  const refused = await until<Plan>("FailoverPlan", "wide", (it) => fenceCheck(it)?.result === "fail");
  expect(fenceCheck(refused)?.message).toContain("Write wide* in a link's spec.topics");

  await sandbox.patch("ReplicationLink", "wide", { spec: { topics: ["wide*", "*.wide.v*"] } });
  const plan = planControls(sandbox, "wide");
  await plan.untilProtected();
  await b.createAcls([{ user: "wide-analyst", resource: "topic", name: "wide-orders", operation: "read" }]);
  const told = async () => (await events("wide")).find(({ message }) => message.startsWith("wide-analyst"));
  expect((await waitFor("the Event", told, 60_000)).message).toContain("wide-analyst loses read wide-orders on b");

  await plan.move({ active: "b", epoch: 2, presumeLost: null });
  const writable = async (on: "a" | "b") => ({
    linked: [await mayWrite(on, "wide", "wide-orders"), await mayWrite(on, "wide", "eu.wide.v1")],
    excluded: await mayWrite(on, "wide", "wide-tmp"),
  });
  expect(await writable("a")).toEqual({ linked: [false, false], excluded: true });
  expect(await writable("b")).toEqual({ linked: [true, true], excluded: false });
  expect([await b.read("wide-tmp"), (await b.topics()).includes("eu.other")]).toEqual([[], false]);

  await plan.untilProtected();
  await plan.move({ active: "a", epoch: 3, presumeLost: null });
  await waitFor("the substitutes to go", async () => (await a.acls({ user: "wide" })).length === acls.length, 30_000);
  expect(await a.acls({ user: "wide" })).toEqual(expect.arrayContaining(acls.map((it) => expect.objectContaining(it))));
});

test.concurrent("a new topic under a pattern disturbs no other, and one that is made again is at risk", async () => {
  const { sandbox, a, b, until, untilCondition } = world();
  await a.createTopic("grow.first");
  await a.produce("grow.first", recordsOf(named("r", 0, 10)));
  await sandbox.apply([link("grow", { topics: ["grow.*"] })]);
  await untilCondition("ReplicationLink", "grow", "RecoveryPointMet", "True");

  const shown = new Set<string>();
  for (const [index, topic] of ["grow.second", "grow.third"].entries()) {
    await a.createTopic(topic);
    await a.produce(topic, recordsOf(named("r", 0, 10)));
    await a.commitOffsets("grow-reader", "grow.first", { 0: index + 1 });
    await until<Link>("ReplicationLink", "grow", ({ status }) => {
      shown.add(`${status?.state}, lag ${status?.lagRecords === undefined ? "unknown" : "known"}`);
      return status?.topics === index + 2 && status.lagRecords === 0;
    });
    await waitFor(`the copies of ${topic}`, async () => (await b.read(topic)).length === 10, 25_000);
    const position = async () => (await b.committedOffsets("grow-reader", "grow.first"))[0];
    await waitFor("the position to follow", async () => (await position()) === index + 1, 25_000);
  }
  expect([...shown]).toEqual(["running, lag known"]);
  const logged = ["dr", "shop"].map((namespace) => sandbox.node.logs(namespace, "")).join("\n");
  expect(logged).toMatch(/"partitions":3.*"copying"/);
  expect(logged).not.toMatch(/forbidden.*grow\./);

  await a.deleteTopic("grow.second");
  await until<Link>("ReplicationLink", "grow", ({ status }) => status?.topics === 2);
  await a.createTopic("grow.second");
  await a.produce("grow.second", recordsOf(named("again", 0, 500)));
  const atRisk = await until<Link>("ReplicationLink", "grow", ({ status }) => status?.lagRecords === 500);
  expect(atRisk.status?.dataAtRisk).toBe("500 records, as grow.second is not being copied");
  expect(conditionOf(atRisk, "RecoveryPointMet")).toMatchObject({ status: "False", reason: "TopicNotCopied" });
});
