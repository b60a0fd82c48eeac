import { expect, test } from "vitest";
import type { DivertedStatus } from "../../crds/schema/diverted.ts";
import type { Link } from "../../crds/schema/link.ts";
import { link } from "./fixtures.ts";
import { cluster } from "./harness.ts";

const held = (topic: string, more: Partial<DivertedStatus> = {}): DivertedStatus => ({
  ...{ topic, heldIn: `understudy.stranded.${topic}`, cluster: "b", records: 7, state: "held", id: `${topic}@2-ab` },
  ...more,
});

const records = {
  ...{ stranded: 20, recovered: 17, delivered: 10, diverted: 7, lost: 1, waiting: 2, alreadyConsumed: 0 },
  ...{ dropped: 1, skipped: 0, replacedTopics: 0, expiredUnconsumed: 0 },
};

/** Plays the operator: what is ordered is dealt with at once. */
function obey({ spec, status = {} }: Link) {
  status.diverted = status.diverted?.filter(({ id }) => !spec.diverted?.some((it) => it.id === id));
}

test("diverted records are listed with figures that add up, and status names them", async () => {
  const overtaken = [{ cluster: "b", topic: "orders", partition: 1, offset: 40 }];
  const { plugin } = await cluster({ links: [link({}, { diverted: [held("orders")], records, overtaken })] });
  const { code, out } = await plugin("stranded");
  expect(code).toBe(0);
  expect(out).toMatch(/orders-dr +orders +7 +held +b +understudy.stranded.orders/);
  expect(out).toContain("20 stranded so far: 10 delivered, 7 diverted, 1 lost, 2 waiting.");
  expect(out).toContain("orders/1/40 on b");
  expect(JSON.parse((await plugin("stranded list orders-dr -o json")).out).items).toMatchObject([held("orders")]);
  expect((await plugin("status")).out).toMatch(/7 stranded records of orders .*understudy.stranded.orders on b/);
});

test("with nothing diverted there is nothing to list or to order", async () => {
  const { plugin, writes } = await cluster();
  expect(await plugin("stranded list")).toMatchObject({ code: 0, out: expect.stringContaining("No diverted") });
  expect([(await plugin("stranded discard --yes")).code, writes()]).toEqual([4, []]);
});

test("an order names only the chosen records, needs its word typed, and drops entries that match nothing", async () => {
  const stale = { id: "orders@1-00", action: "discard" as const };
  const diverted = [held("orders"), held("pay"), held("late", { state: "filling", id: undefined })];
  const { plugin, hooks, store } = await cluster({ links: [link({ diverted: [stale] }, { diverted })] });
  hooks.onEdit = obey;
  expect((await plugin("stranded discard --topic pay", { answer: "y" })).code).toBe(4);
  expect((await plugin("stranded discard --topic other --yes")).err).toContain("These have: orders, pay");
  expect((await plugin("stranded discard --topic late --yes")).err).toContain("filling");
  expect((await plugin("stranded discard --topic understudy.stranded.pay", { answer: "discard" })).code).toBe(0);
  expect(store.replicationlinks[0]?.spec.diverted).toEqual([{ id: "pay@2-ab", action: "discard" }]);
  expect(await plugin("stranded deliver --yes")).toMatchObject({ code: 0, out: expect.stringContaining("are: late") });
  expect(store.replicationlinks[0]?.spec.diverted).toEqual([{ id: "orders@2-ab", action: "deliver" }]);
});

test("a Streams application's state is delivered only by name", async () => {
  const diverted = [held("app-counts-changelog", { compacted: true })];
  const { plugin, hooks } = await cluster({ links: [link({}, { diverted })] });
  hooks.onEdit = obey;
  expect(await plugin("stranded deliver --yes")).toMatchObject({ code: 4, err: expect.stringContaining("--topic") });
  const named = await plugin("stranded deliver --yes --topic app-counts-changelog");
  expect(named).toMatchObject({ code: 0, out: expect.stringContaining("become their keys' values") });
});

test("an order that more records have outdated is reported as not carried out", async () => {
  const { plugin, hooks } = await cluster({ links: [link({}, { diverted: [held("orders")] })] });
  hooks.onEdit = ({ status = {} }: Link) => {
    status.diverted = [held("orders", { records: 9, id: "orders@2-cd" })];
  };
  expect(await plugin("stranded discard --yes")).toMatchObject({ code: 3, err: expect.stringContaining("changed") });
});
