import { expect, test } from "vitest";
import type { Grant } from "../../brokers/api/access.ts";
import type { Policies, Roles } from "../../brokers/pulsar/admin/namespaces.ts";
import { changesFor, grantsIn } from "../../brokers/pulsar/admin/permissions.ts";
import { canGrant } from "../../brokers/pulsar/names.ts";
import { type Asked, CONFIGURATION, driverFor, mockPulsar, type Said } from "./mock.ts";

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

/** Two brokers behind one address, which answer in turn. The first applies a revocation at once. */
async function behindProxy(sessionMs = 600_000) {
  const [granted, revoked] = [policies({ [TOPIC]: { app: ["produce"] } }), policies({})];
  const second = { is: "behind" as "behind" | "current" | "silent" | "gone" };
  let turn = 0;
  const mock = await mockPulsar(({ path }) => {
    if (path === "tenants") return { body: [] };
    if (path === "brokers/a") return { body: ["broker-0:8080", ...(second.is === "gone" ? [] : ["broker-1:8080"])] };
    if (path === "brokers/configuration/runtime")
      return { body: { ...CONFIGURATION, metadataStoreSessionTimeoutMillis: String(sessionMs) } };
    if (path.includes("broker-1")) return second.is === "silent" ? { status: 502 } : { body: {} };
    if (path !== "namespaces/shop/eu") return undefined;
    if (mock.writes().length === 0) return { body: granted };
    const isSecond = ["behind", "current"].includes(second.is) && turn++ % 2 === 1;
    return { body: isSecond && second.is === "behind" ? granted : revoked };
  });
  const { access } = driverFor([mock.url]);
  const isListed = async () => (await access.list()).grants.length > 0;
  return { second, access, isListed };
}

test("a right stays listed while one broker behind a proxy still honours it", async () => {
  const { second, access, isListed } = await behindProxy(0);
  await expect(access.set([write], false)).rejects.toThrow("has not applied the change");
  expect([await isListed(), await isListed(), await isListed()]).toEqual([true, true, true]);
  second.is = "current";
  await isListed();
  expect(await isListed()).toBe(false);
}, 30_000);

test("a broker that the Cluster does not name is found by a redirect, and asked itself", async () => {
  const granted = policies({ [TOPIC]: { app: ["produce"] } });
  const unnamed = await mockPulsar(({ path }) => ({ body: path === "namespaces/shop/eu" ? granted : {} }));
  const named = await mockPulsar(({ path }) => {
    if (path === "brokers/a") return { body: ["broker-0:8080", "broker-1:8080"] };
    if (path.includes("broker-1")) return { status: 307, location: `${unnamed.url}/admin/v2/${path}` };
    return path === "namespaces/shop/eu" ? { body: named.writes().length > 0 ? policies({}) : granted } : undefined;
  });
  await expect(driverFor([named.url]).access.set([write], false)).rejects.toThrow("among broker-1:8080.");
}, 30_000);

test("a right stays listed while a broker is silent, until that broker has left the cluster", async () => {
  const { second, access, isListed } = await behindProxy();
  second.is = "silent";
  await access.set([write], false);
  expect(await isListed()).toBe(true);
  second.is = "gone";
  expect(await isListed()).toBe(false);
});

test("a silent broker is waited for no longer than a session lasts", async () => {
  const { second, access, isListed } = await behindProxy(0);
  second.is = "silent";
  await access.set([write], false);
  expect(await isListed()).toBe(false);
});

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
    const isStuck = path.endsWith("/stuck") || path.endsWith("OnTopics");
    return method !== "GET" && isStuck ? { status: 500 } : undefined;
  });
  const taking = driverFor([mock.url]).access.set([{ ...write, user: "stuck" }, write], false);
  await expect(taking).rejects.toThrow("permissions/stuck");
  expect(mock.writes().map(({ path }) => path.split("/").at(-1))).toEqual([
    "revokePermissionsOnTopics",
    "stuck",
    "app",
  ]);
});

const MANY = ["one", "two", "three"].map((name) => `shop/eu/${name}`);
const writesTo = (topics: string[]): Grant[] => topics.map((resource) => ({ ...write, resource }));
const producing = (topics: string[]) => policies(Object.fromEntries(topics.map((it) => [it, { app: ["produce"] }])));

test("many topics are fenced in one call, but for one that has permissions on its partitions", async () => {
  const mock = await showing((): Policies => producing(mock.writes().length > 0 ? [] : [...MANY, TOPIC, PARTITION]));
  await driverFor([mock.url]).access.set(writesTo([TOPIC, ...MANY]), false);
  const together = MANY.map((name) => ({ topic: `persistent://${name}`, role: "app" }));
  expect(mock.writes()).toMatchObject([
    { method: "POST", path: "namespaces/revokePermissionsOnTopics", body: JSON.stringify(together) },
    { method: "DELETE", path: `persistent/${TOPIC}/permissions/app` },
  ]);
});

test("a release that has no call for many topics is fenced topic by topic", async () => {
  const deleted = (): string[] => mock.writes().flatMap(({ method, path }) => (method === "DELETE" ? [path] : []));
  const mock = await mockPulsar(({ path }: Asked): Said | undefined => {
    if (path === "namespaces/shop/eu") return { body: producing(MANY.slice(deleted().length)) };
    return path.endsWith("OnTopics") ? { status: 405 } : undefined;
  });
  await driverFor([mock.url]).access.set(writesTo(MANY), false);
  expect(deleted()).toEqual(MANY.map((name) => `persistent/${name}/permissions/app`));
});

test("a revocation whose call failed stays listed while a broker honours the right, unless its topic is gone", async () => {
  let topics = [`persistent://${TOPIC}`];
  const behind = await mockPulsar(({ path }) => ({ body: path === "namespaces/shop/eu" ? producing([TOPIC]) : {} }));
  const named = await mockPulsar(({ method, path }: Asked): Said | undefined => {
    if (method !== "GET") return { status: 500 };
    if (path === "tenants" || path.startsWith("persistent/shop/eu/partitioned")) return { body: [] };
    if (path.startsWith("persistent/shop/eu")) return { body: topics };
    if (path === "brokers/a") return { body: ["broker-0:8080", "broker-1:8080"] };
    if (path.includes("broker-1")) return { status: 307, location: `${behind.url}/admin/v2/${path}` };
    return path === "namespaces/shop/eu" ? { body: producing(named.writes().length > 0 ? [] : [TOPIC]) } : undefined;
  });
  const { access } = driverFor([named.url]);
  await expect(access.set([write], false)).rejects.toThrow("500");
  expect((await access.list()).grants).toEqual([write]);
  topics = [];
  await access.set([write], false);
  expect((await access.list()).grants).toEqual([]);
});

test("a revocation that failed does not hold up that of another right", async () => {
  const other = "shop/eu/invoices";
  const isOtherTaken = () => mock.writes().some(({ path }) => path.includes(other));
  const mock = await mockPulsar(({ method, path }: Asked): Said | undefined => {
    if (method !== "GET") return path.includes(TOPIC) ? { status: 500 } : undefined;
    return path === "namespaces/shop/eu" ? { body: producing(isOtherTaken() ? [TOPIC] : [TOPIC, other]) } : undefined;
  });
  const { access } = driverFor([mock.url]);
  await expect(access.set([write], false)).rejects.toThrow("500");
  await expect(access.set(writesTo([other]), false)).resolves.toBeUndefined();
});

test("a token is tried without the line end that its file had", async () => {
  const mock = await mockPulsar(() => ({ body: "4.2.4" }));
  await driverFor([mock.url]).tryLogin({ username: "app", password: "app-token\n" });
  expect(mock.asked.map(({ authorization }) => authorization)).toEqual(["Bearer app-token"]);
});
