import { expect, onTestFinished, test } from "vitest";
import type { Grant } from "../../../brokers/api/access.ts";
import type { Broker } from "../../../brokers/api/broker.ts";
import type { Entry } from "../../../brokers/api/journal.ts";
import { systemClock } from "../../../common/clock.ts";
import { range } from "../../../common/collections.ts";
import type { Action, BrokerAction } from "../../../operator/decide/model/decision.ts";
import type { BrokerFacts } from "../../../operator/decide/model/side.ts";
import { BrokerProbe } from "../../../operator/observe/broker/probe.ts";
import { brokerChanges } from "../../../operator/observe/monitor/changes.ts";
import { Monitor } from "../../../operator/observe/monitor/monitor.ts";
import type { Submission } from "../../../operator/observe/monitor/probe.ts";
import { silent } from "../../kube/mock-api.ts";
import { after, pass, useFakeClock } from "../fake-clock.ts";

useFakeClock();

type Change = BrokerAction & Action;
type Decide = (facts: BrokerFacts | undefined) => Partial<Submission<Change>>;

const linkKey = (index: number) => `ReplicationLink/dr/link-${index}`;
const topicsOf = (index: number) => range(0, 10).map((topic) => `link-${index}.${topic}`);
const grantOf = (index: number): Grant => ({ user: "app", right: "write", resource: `link-${index}.0` });
const granting = (index: number): Decide => {
  return (facts) => {
    const isGranted = facts?.rights.grants.some(({ resource }) => resource === grantOf(index).resource);
    return { actions: isGranted ? [] : [{ do: "grant", on: "a", grants: [grantOf(index)] }] };
  };
};

/** The real monitor and probe of a mock broker with this many links, once they have come to rest. */
async function fleet(size: number) {
  const world = {
    end: 0,
    isDown: false,
    grants: [] as Grant[],
    refused: "",
    replaced: "",
    control: new Map<string, Entry>(),
  };
  const calls: string[] = [];
  const decided: string[] = [];
  async function call(what: string): Promise<void> {
    calls.push(what);
    await after(2);
    if (world.isDown) throw new Error("down");
  }
  const broker = {
    describe: async () => ({ nodes: 1 }),
    journal: (name: string) => ({
      read: () =>
        name === "control" ? call("control").then(() => new Map(world.control)) : Promise.resolve(new Map()),
      put: (entry: Entry) => call("put").then(() => world.control.set(entry.key, entry)),
    }),
    access: {
      list: () => call("rights").then(() => ({ users: [], grants: [...world.grants] })),
      async set(grants: Grant[]) {
        await call(`grant ${grants.length}`);
        if (grants.some(({ resource }) => resource === world.refused)) throw new Error("Refused.");
        world.grants.push(...grants);
      },
    },
    async topics(names: string[]) {
      await call(`topics ${names.length}`);
      const topicOf = (name: string) => ({
        id: name === world.replaced ? "new" : "old",
        partitions: 1,
        bounds: [{ end: world.end }],
      });
      return new Map(names.map((name) => [name, { value: topicOf(name) }]));
    },
    close: async () => undefined,
  };
  const deciders = new Map<string, Decide>();
  const decide = (key: string): void => {
    decided.push(key);
    const topics = key.startsWith("ReplicationLink") ? topicsOf(Number(key.split("-")[1])) : undefined;
    monitor.submit(key, {
      readRequest: { clusters: ["a"], topics },
      actions: [],
      ...deciders.get(key)?.(monitor.last?.facts),
    });
  };
  const monitor: Monitor<BrokerFacts, Change> = new Monitor<BrokerFacts, Change>(
    new BrokerProbe("a", broker as unknown as Broker),
    { log: silent, clock: systemClock, leading: () => true, wake: (key) => void setTimeout(decide, 0, key) },
    brokerChanges,
  );
  onTestFinished(() => void monitor.stop());
  for (const index of range(0, size)) decide(linkKey(index));
  await pass(3500);
  calls.length = 0;
  decided.length = 0;
  const edit = (key: string, decider: Decide): void => {
    deciders.set(key, decider);
    decide(key);
  };
  const count = (prefix: string) => calls.filter((it) => it.startsWith(prefix)).length;
  return { monitor, world, calls, decided, edit, count };
}

test("at rest a fleet is polled all together, traffic wakes no resource, and no fact is 15 s old", async () => {
  const { monitor, world, calls, decided, count } = await fleet(200);
  for (const second of range(1, 61)) {
    world.end = second;
    await pass(1000);
    expect(monitor.last?.facts?.topics.get("link-199.9")?.value?.bounds[0]?.end).toBeGreaterThan(second - 15);
  }
  expect(new Set(calls)).toEqual(new Set(["control", "rights", "topics 2000"]));
  expect(Math.max(count("rights"), count("topics"))).toBeLessThanOrEqual(5);
  expect(count("control")).toBeLessThanOrEqual(60);
  expect(decided).toEqual([]);
});

test("a single link is polled every second", async () => {
  const { count } = await fleet(1);
  await pass(10_000);
  expect(count("topics 10")).toBeGreaterThanOrEqual(9);
});

test("a changed grant, topic or entry wakes only the link that it concerns, and the plan that needs that link", async () => {
  const { world, decided, edit } = await fleet(200);
  edit("FailoverPlan/dr/shop", () => ({ needs: [linkKey(7)] }));
  await pass(3500);
  decided.length = 0;
  Object.assign(world, { grants: [grantOf(7)], replaced: "link-8.3" });
  world.control.set("link/dr/link-9:back", { key: "link/dr/link-9:back", version: 1, value: {} });
  await pass(1100);
  expect(decided.toSorted()).toEqual(["FailoverPlan/dr/shop", ...[7, 8, 9].map(linkKey)]);
});

test.each([2, 200])("among %i links, one that has a change is read in order before and after it", async (size) => {
  const { calls, edit } = await fleet(size);
  edit(linkKey(1), granting(1));
  await pass(100);
  const observation = ["control", "rights", "topics 10"];
  expect(calls).toEqual([...observation, "grant 1", ...observation]);
});

test("a change that was decided on older facts is not made", async () => {
  const { world, edit, count } = await fleet(200);
  world.grants = [grantOf(1)];
  edit(linkKey(1), granting(1));
  await pass(3000);
  expect(count("grant")).toBe(0);
});

test("a move reads only its plan's links, takes each step at once, and does not put the poll off for good", async () => {
  const { calls, decided, edit, count } = await fleet(200);
  const key = "plan/dr/shop";
  edit("FailoverPlan/dr/shop", (facts) => {
    const step = Number(facts?.control.get(key)?.value ?? 0);
    const actions: Change[] = step < 8 ? [{ do: "journal", on: "a", key, value: step + 1 }] : [];
    return { readRequest: { clusters: ["a"], urgent: true }, needs: [linkKey(7)], actions };
  });
  await pass(180);
  expect(count("put")).toBe(8);
  expect(new Set(calls)).toEqual(new Set(["control", "rights", "topics 10", "put"]));
  expect(new Set(decided)).toEqual(new Set(["FailoverPlan/dr/shop", linkKey(7)]));
  await pass(25_000);
  expect(count("topics 2000")).toBe(1);
  // The move has stood still, so it is no longer observed forty times a second.
  expect(count("topics 10")).toBeLessThan(250);
});

test("among many moves, one's step has only that plan decided, and the others still meet their deadlines", async () => {
  const { world, decided, edit } = await fleet(100);
  const planKey = (index: number) => `FailoverPlan/dr/plan-${index}`;
  for (const index of range(0, 100))
    edit(planKey(index), () => ({ readRequest: { clusters: ["a"], urgent: true }, needs: [linkKey(index)] }));
  await pass(100);
  decided.length = 0;
  world.control.set("plan/dr/plan-7", { key: "plan/dr/plan-7", version: 1, value: {} });
  await pass(1100);
  expect(decided.toSorted()).toEqual([planKey(7), linkKey(7)]);
  await pass(4000);
  expect(new Set(decided).size).toBe(200);
});

test("many links' grants are one change", async () => {
  const { calls, edit } = await fleet(200);
  for (const index of range(0, 200)) edit(linkKey(index), granting(index));
  await pass(1000);
  expect(calls.filter((it) => it.startsWith("grant"))).toEqual(["grant 200"]);
});

test("a refused grant fails only the link that asked for it", async () => {
  const { monitor, world, edit } = await fleet(20);
  world.refused = grantOf(3).resource;
  for (const index of range(0, 20)) edit(linkKey(index), granting(index));
  await pass(1000);
  const failed = range(0, 20).filter((index) => monitor.failureOf(granting(index)(undefined).actions ?? []));
  expect([failed, world.grants.length]).toEqual([[3], 19]);
});

test("an outage wakes every resource once, and nothing from before it is shown after it", async () => {
  const { monitor, world, decided } = await fleet(200);
  world.isDown = true;
  await pass(3100);
  expect([monitor.last?.facts, decided.length]).toEqual([undefined, 200]);
  Object.assign(world, { isDown: false, end: 1 });
  await pass(1100);
  expect([monitor.last?.facts?.topics.get("link-199.9")?.value?.bounds, decided.length]).toEqual([[{ end: 1 }], 400]);
});

test("a lone move is decided after every observation, however many other resources are active", async () => {
  const { decided, edit } = await fleet(400);
  for (const index of range(1, 400)) edit(linkKey(index), () => ({ active: true }));
  edit(linkKey(0), () => ({ readRequest: { clusters: ["a"], urgent: true } }));
  await pass(1000);
  decided.length = 0;
  await pass(1000);
  expect(decided.filter((key) => key === linkKey(0)).length).toBeGreaterThan(2);
  expect(decided).not.toContain(linkKey(1));
});
