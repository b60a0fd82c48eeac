import type { ServerResponse } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { systemClock } from "../../../common/clock.ts";
import { range } from "../../../common/collections.ts";
import type { ObjectRef } from "../../../operator/decide/model/decision.ts";
import { SITE_PROBE } from "../../../operator/decide/model/site-objects.ts";
import { SiteProbe } from "../../../operator/observe/site/probe.ts";
import { clientOf, eventually, mockApi, reply } from "../../kube/mock-api.ts";

const billing = { kind: "Deployment", name: "billing" };

/** A site where every object has `state.replicas`. Its watches say nothing unless a test makes them. */
async function site(objects: ObjectRef[] = [billing], mayWatch = true) {
  const state: { replicas: number; isDown: boolean; beforeRead?: (path: string) => Promise<void> } = {
    replicas: 0,
    isDown: false,
  };
  const watches: ServerResponse[] = [];
  const metadata = (name: string) => ({
    name,
    resourceVersion: `v${state.replicas}`,
    labels: { "app.kubernetes.io/managed-by": "understudy" },
  });
  const api = await mockApi(async ({ url }, response) => {
    await state.beforeRead?.(url.pathname);
    if (state.isDown) return reply(response, { message: "down" }, 503);
    if (!url.searchParams.has("watch"))
      return reply(response, { metadata: metadata("any"), spec: { replicas: state.replicas } });
    if (!mayWatch) return reply(response, {}, 403);
    watches.push(response);
    response.flushHeaders();
  });
  let nowMs = 0;
  const client = clientOf(api.url);
  const open = vi.spyOn(client, "open");
  const probe = new SiteProbe(client, "shop", { ...systemClock, monotonicMs: () => nowMs });
  onTestFinished(() => probe.close());
  const onChange = vi.fn();
  probe.watch(onChange);

  async function observe(afterMs = 0, urgent = false, isActive = false) {
    nowMs += afterMs;
    api.calls.length = 0;
    const request = { clusters: [], objects, urgent };
    const facts = await probe.observe([{ clusters: [], objects: [SITE_PROBE] }, request], isActive ? [request] : []);
    const read = api.calls.filter(({ url }) => url.search === "" && !url.pathname.includes("configmaps"));
    const object = facts.objects.get("Deployment/billing");
    return { object, replicas: object?.spec?.replicas, read: read.map(({ url }) => url.pathname) };
  }
  const watchesOpen = async (count: number) => {
    await eventually(() => expect(open).toHaveBeenCalledTimes(count));
    await Promise.allSettled(open.mock.results.map(({ value }) => value));
  };
  const announce = (name: string, type = "MODIFIED") =>
    watches.at(-1)?.write(`${JSON.stringify({ type, object: { metadata: metadata(name) } })}\n`);

  await observe();
  await watchesOpen(1);
  await observe(3000);
  const pass = (ms: number) => {
    nowMs += ms;
  };
  return { api, pass, state, probe, open, watches, onChange, observe, announce, watchesOpen };
}

test("a watched object is read again only when it changes, and others' changes wake nobody", async () => {
  const { state, onChange, observe, announce } = await site();
  const [first, second] = [await observe(3000), await observe(3000)];
  expect([first.read, second.read]).toEqual([[], []]);
  announce("billing");
  state.replicas = 2;
  announce("another");
  announce("billing");
  await eventually(() => expect(onChange).toHaveBeenCalled());
  expect([(await observe()).replicas, onChange.mock.calls.length]).toEqual([2, 1]);
});

test("a new object is read once, unless it changed while it was first read", async () => {
  const objects = [billing];
  const { onChange, observe, announce, state } = await site(objects);
  objects.push({ kind: "Deployment", name: "quiet" });
  expect([(await observe(10)).read.length, (await observe(2000)).read.length]).toEqual([1, 0]);

  objects.push({ kind: "Deployment", name: "busy" });
  state.beforeRead = async (path) => {
    if (!path.endsWith("/busy")) return;
    state.beforeRead = undefined;
    announce("busy");
    announce("quiet", "DELETED");
    await eventually(() => expect(onChange).toHaveBeenCalled());
  };
  await observe(10);
  expect((await observe(2000)).read).toContainEqual(expect.stringContaining("/busy"));
});

test("a watch is believed only for as long as the server keeps ending it in time", async () => {
  const { state, open, watches, onChange, observe, announce, watchesOpen } = await site();
  announce("billing", "DELETED");
  await eventually(() => expect(onChange).toHaveBeenCalled());
  await observe(7000);
  watches[0]?.end();
  await watchesOpen(2);
  expect(open.mock.calls[1]?.[0].path).toContain("resourceVersion=v0");
  state.replicas = 2;
  expect((await observe(12_000)).read).toEqual([]);
  expect((await observe(1000)).replicas).toBe(2);
});

test("a move believes no watch", async () => {
  const { state, observe } = await site();
  state.replicas = 2;
  expect((await observe(0, true)).replicas).toBe(2);
  state.replicas = 3;
  expect((await observe(1000, true)).replicas).toBe(3);
});

test.each([
  [false, 1],
  [true, 2],
])("among many moves a watch is believed, but not by a fence; fence: %s", async (awaitsPods, replicas) => {
  const others = range(0, 60).map((index) => ({ kind: "Deployment", name: `worker-${index}` }));
  const { state, probe, pass } = await site();
  const moves = [
    { clusters: [], objects: [billing], urgent: true, awaitsPods },
    { clusters: [], objects: others, urgent: true },
  ];
  state.replicas = 1;
  await probe.observe(moves);
  state.replicas = 2;
  pass(1000);
  expect((await probe.observe(moves)).objects.get("Deployment/billing")?.spec?.replicas).toBe(replicas);
});

test("the operator's own write shows at once, though the watch says nothing", async () => {
  const { state, probe, observe } = await site();
  await probe.perform({ do: "scale", workload: billing, replicas: 2 });
  state.replicas = 2;
  expect((await observe()).replicas).toBe(2);
});

test("the cache does not stand in for a site that is down, nor outlast its outage", async () => {
  const { api, state, observe } = await site();
  state.isDown = true;
  await expect(observe()).rejects.toThrow("down");
  await expect(observe(3000)).rejects.toThrow("down");
  expect(api.calls).toHaveLength(1);
  Object.assign(state, { isDown: false, replicas: 2 });
  expect((await observe(3000)).replicas).toBe(2);
});

test("a site that refuses a watch is polled, and an unchanged object keeps its identity", async () => {
  const { state, open, observe } = await site([billing], false);
  const [first, second] = [await observe(3000), await observe(3000)];
  expect(second.read).toHaveLength(1);
  expect(second.object).toBe(first.object);
  state.replicas = 2;
  expect([(await observe(3000)).replicas, open.mock.calls.length]).toEqual([2, 1]);
});

test.each([
  [true, 0],
  [false, 2],
])("a resource that is about to act relies on a watch, and on no old poll; watched: %s", async (mayWatch, replicas) => {
  const { state, observe } = await site([billing], mayWatch);
  state.replicas = 2;
  expect((await observe(500, false, true)).replicas).toBe(replicas);
});

test("many polled objects are read a few at a time, so that no action waits for all of them", async () => {
  const many = range(0, 70).map((index) => ({ kind: "Deployment", name: `worker-${index}` }));
  const { onChange, observe } = await site(many, false);
  onChange.mockClear();
  const rounds = [await observe(3000), await observe(), await observe(), await observe()];
  expect(rounds.map(({ read }) => read.length)).toEqual([32, 32, 6, 0]);
  expect([new Set(rounds.flatMap(({ read }) => read)).size, onChange.mock.calls.length]).toEqual([70, 2]);
});

test("of Secrets, only the metadata of Understudy's own is watched", async () => {
  const { open } = await site([{ kind: "Secret", name: "replicator" }]);
  expect(open.mock.calls[0]?.[0].path).toMatch(/resourceVersion=v0$/);
  expect(open.mock.calls[0]?.[0]).toMatchObject({
    path: expect.stringContaining("/secrets?labelSelector=app.kubernetes.io%2Fmanaged-by%3Dunderstudy&"),
    accept: expect.stringContaining("as=PartialObjectMetadata;"),
  });
});
