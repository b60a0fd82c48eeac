import type { ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import type { ObjectMeta } from "../../../crds/schema/common.ts";
import { Informer, type InformerOptions } from "../../../operator/runtime/informer.ts";
import { type Call, clientOf, eventually, mockApi, reply, silent } from "../../kube/mock-api.ts";

interface Thing {
  metadata: ObjectMeta;
}

const thing = (name: string, resourceVersion = "1", namespace = "shop", uid = `${namespace}/${name}`): Thing => ({
  metadata: { name, namespace, uid, resourceVersion, creationTimestamp: "" },
});
const line = (type: string, object: object): string => `${JSON.stringify({ type, object })}\n`;

interface Script {
  /** Undefined to leave the request hanging. */
  list(nth: number, call: Call): Thing[] | undefined;
  watch?(nth: number, response: ServerResponse, call: Call): void;
}

async function follow(script: Script, options: Partial<InformerOptions<Thing>> = {}) {
  const lists: URL[] = [];
  const watches: URL[] = [];
  const changes: string[] = [];
  const api = await mockApi((call, response) => {
    if (call.url.searchParams.has("watch")) {
      const nth = watches.push(call.url);
      return script.watch?.(nth, response, call);
    }
    const items = script.list(lists.push(call.url), call);
    if (items) reply(response, { metadata: { resourceVersion: "10" }, items });
  });
  const store = new Informer<Thing>(clientOf(api.url, 600_000), silent, {
    kind: "Secret",
    namespaces: [],
    watchSeconds: 600,
    onChange: (before, after) =>
      changes.push(`${before ? (after ? "~" : "-") : "+"}${(after ?? before)?.metadata.name}`),
    ...options,
  });
  const stopper = new AbortController();
  const running = store.run(stopper.signal);
  const stop = (): Promise<void> => {
    stopper.abort();
    return running;
  };
  onTestFinished(stop);
  const names = (namespace?: string): string[] => store.list(namespace).map(({ metadata }) => metadata.name);
  return { store, lists, watches, changes, names, stop };
}

test("applies events, and resumes from a bookmark without listing again", async () => {
  const events = [
    line("ADDED", thing("b", "11")),
    line("MODIFIED", thing("b", "12")),
    line("DELETED", thing("a", "13")),
    line("BOOKMARK", { metadata: { resourceVersion: "99" } }),
  ];
  const { store, lists, watches, changes } = await follow({
    list: () => [thing("a")],
    watch: (nth, response) => nth === 1 && response.end(events.join("")),
  });
  await eventually(() => expect(watches.map((url) => url.searchParams.get("resourceVersion"))).toEqual(["10", "99"]));
  expect(changes).toEqual(["+a", "+b", "~b", "-a"]);
  expect(store.list()).toEqual([thing("b", "12")]);
  expect(lists).toHaveLength(1);
});

test.each(["before", "after"])("replaces a watch that goes silent %s its headers", async (when) => {
  const { names } = await follow(
    {
      list: (nth) => (nth === 1 ? [] : [thing("missed")]),
      watch: (_, response) => when === "after" && response.flushHeaders(),
    },
    { watchSeconds: 0.2 },
  );
  await eventually(() => expect(names()).toEqual(["missed"]));
});

test("a 410 inside a 200 gives one relist, which finds what was deleted or recreated", async () => {
  const { lists, watches, changes, names } = await follow({
    list: (nth) => (nth === 1 ? [thing("gone"), thing("again")] : [thing("again", "5", "shop", "another uid")]),
    watch: (nth, response) => nth === 1 && response.write(line("ERROR", { code: 410, message: "too old" })),
  });
  await eventually(() => expect(watches).toHaveLength(2));
  expect(lists).toHaveLength(2);
  expect(changes).toEqual(["+gone", "+again", "-gone", "-again", "+again"]);
  expect(names()).toEqual(["again"]);
});

test.each(["reset", "ended"])("lists again when the connection is %s in the middle of an event", async (how) => {
  const half = line("ADDED", thing("half")).slice(0, 40);
  const { changes } = await follow({
    list: (nth) => (nth === 1 ? [] : [thing("whole")]),
    watch: (nth, response) => {
      if (nth === 1)
        response.write(half, () => (how === "reset" ? response.socket?.resetAndDestroy() : response.end()));
    },
  });
  await eventually(() => expect(changes).toEqual(["+whole"]));
});

test("does not hammer a server that ends every watch at once", async () => {
  const begunMs = performance.now();
  const { watches } = await follow({ list: () => [], watch: (_, response) => response.end() });
  await eventually(() => expect(watches).not.toHaveLength(0));
  await sleep(300);
  expect(watches.length).toBeLessThanOrEqual(2 + (performance.now() - begunMs) / 1000);
});

test.each(["list", "watch"])("stop ends a %s that hangs", async (what) => {
  const { lists, watches, stop } = await follow({ list: () => (what === "list" ? undefined : []) });
  await eventually(() => expect(what === "list" ? lists : watches).toHaveLength(1));
  await stop();
  expect(lists).toHaveLength(1);
});

test("is not synced until every namespace is listed", async () => {
  const { store, names } = await follow(
    { list: (_, { url }) => (url.pathname.includes("/shop/") ? [thing("a")] : undefined) },
    { namespaces: ["shop", "slow"] },
  );
  await eventually(() => expect(names()).toEqual(["a"]));
  expect(store.synced()).toBe(false);
});

test("a relist of one namespace leaves the others alone", async () => {
  let expiring: ServerResponse | undefined;
  let deleted = false;
  const inShop = ({ url }: Call): boolean => url.pathname === "/api/v1/namespaces/shop/secrets";
  const { store, names } = await follow(
    {
      list: (_, call) => (inShop(call) ? (deleted ? [] : [thing("a")]) : [thing("a", "1", "bank")]),
      watch: (_, response, call) => {
        if (inShop(call)) expiring = response;
      },
    },
    { namespaces: ["shop", "bank"] },
  );
  await eventually(() => expect(store.synced() && expiring).toBeTruthy());
  deleted = true;
  expiring?.end(line("ERROR", { code: 410, message: "too old" }));
  await eventually(() => expect(names("shop")).toEqual([]));
  expect(store.get("bank", "a")).toEqual(thing("a", "1", "bank"));
});
