import { expect, test } from "vitest";
import type { Grant } from "../../brokers/api/access.ts";
import type { Policies, Roles } from "../../brokers/pulsar/admin/namespaces.ts";
import { changesFor, grantsIn } from "../../brokers/pulsar/admin/permissions.ts";
import { canGrant } from "../../brokers/pulsar/names.ts";
import { type Asked, driverFor, mockPulsar } from "./mock.ts";

const TOPIC = "shop/eu/orders";
const PARTITION = `${TOPIC}-partition-0`;
const write: Grant = { user: "app", right: "write", resource: TOPIC };

function policies(topics: Record<string, Roles>, namespace_auth: Roles = {}): Policies {
  const entries = Object.entries(topics).map(([name, roles]) => [`persistent://${name}`, roles]);
  return { auth_policies: { namespace_auth, destination_auth: Object.fromEntries(entries) }, replication_clusters: [] };
}

test("lists a namespace's permissions as a prefix, and a partition's as its topic's", () => {
  const found = policies(
    { [TOPIC]: { app: ["produce"] }, [PARTITION]: { app: ["produce", "sinks"] } },
    { all: ["consume"] },
  );
  expect(grantsIn("shop/eu", found)).toEqual([{ user: "all", right: "read", resource: "shop/eu/*" }, write]);
});

test.each<[string, Record<string, string[]>, boolean, [string, string[]][]]>([
  ["giving keeps other actions", { [TOPIC]: ["sinks"] }, true, [[TOPIC, ["sinks", "produce"]]]],
  ["giving covers the whole topic", { [PARTITION]: ["produce"] }, true, [[TOPIC, ["produce"]]]],
  ["giving again does nothing", { [TOPIC]: ["produce"] }, true, []],
  ["taking keeps other actions", { [TOPIC]: ["produce", "consume"] }, false, [[TOPIC, ["consume"]]]],
  ["taking the last removes the role", { [TOPIC]: ["produce"], [PARTITION]: ["produce"] }, false, [[TOPIC, []]]],
  [
    "taking puts back what a partition keeps",
    { [TOPIC]: ["produce"], [PARTITION]: ["consume"] },
    false,
    [
      [TOPIC, []],
      [PARTITION, ["consume"]],
    ],
  ],
  ["taking again does nothing", { [TOPIC]: ["consume"] }, false, []],
])("%s", (_, before, held, expected) => {
  const found = policies(Object.fromEntries(Object.entries(before).map(([name, app]) => [name, { app }])));
  expect(changesFor(found, [write], held).map(({ topic, actions }) => [topic, actions])).toEqual(expected);
});

test("can grant on a namespace or an existing topic, and on nothing else", () => {
  const names = ["shop/eu/*", TOPIC, `${TOPIC}*`, "shop/*"];
  expect(names.filter((name) => canGrant(name, true))).toEqual(["shop/eu/*", TOPIC]);
  expect(names.filter((name) => canGrant(name, false))).toEqual(["shop/eu/*"]);
});

const showing = (current: () => Policies) =>
  mockPulsar(({ path }: Asked) => {
    if (path === "tenants") return { body: [] };
    return path === "namespaces/shop/eu" ? { body: current() } : undefined;
  });

test("a right stays listed while one broker still honours it", async () => {
  const [granted, revoked] = [policies({ [TOPIC]: { app: ["produce"] } }), policies({})];
  let onLagging = granted;
  const [ahead, lagging] = [await showing(() => revoked), await showing(() => onLagging)];
  const { access } = driverFor([ahead.url, lagging.url]);

  await expect(access.set([write], false)).rejects.toThrow(`${lagging.url} has not applied the change`);
  expect((await access.list()).grants).toEqual([write]);
  onLagging = revoked;
  expect((await access.list()).grants).toEqual([]);
}, 30_000);

test("a role whose name is a dot segment is refused, since its path would be the topic's", async () => {
  const mock = await showing(() => policies({ [TOPIC]: { "..": ["produce"] } }));
  await expect(driverFor([mock.url]).access.set([{ ...write, user: ".." }], false)).rejects.toThrow("cannot be a name");
  expect(mock.writes()).toEqual([]);
});

test("a permission that cannot be taken does not keep the next from being taken", async () => {
  const mock = await mockPulsar(({ method, path }) => {
    if (path === "namespaces/shop/eu") {
      const isTaken = mock.writes().some((it) => it.path.endsWith("/app"));
      return { body: policies({ [TOPIC]: { stuck: ["produce"], ...(!isTaken && { app: ["produce"] }) } }) };
    }
    return method === "DELETE" && path.endsWith("/stuck") ? { status: 500 } : undefined;
  });
  const taking = driverFor([mock.url]).access.set([{ ...write, user: "stuck" }, write], false);
  await expect(taking).rejects.toThrow("permissions/stuck");
  expect(mock.writes().map(({ path }) => path.split("/").at(-1))).toEqual(["stuck", "app"]);
});

test("a token is tried without the line end that its file had", async () => {
  const mock = await mockPulsar(() => ({ body: "4.2.4" }));
  await driverFor([mock.url]).tryLogin({ username: "app", password: "app-token\n" });
  expect(mock.asked.map(({ authorization }) => authorization)).toEqual(["Bearer app-token"]);
});
