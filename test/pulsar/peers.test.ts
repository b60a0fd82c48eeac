import { expect, test } from "vitest";
import type { Connection } from "../../brokers/api/model/connection.ts";
import type { Peer } from "../../brokers/api/native.ts";
import { connectionTo, driverFor, mockPulsar } from "./mock.ts";

const URLS = ["http://b:8080", "https://b:8443", "pulsar://b:6650", "pulsar+ssl://b:6651"];
const POLICIES = { auth_policies: { namespace_auth: {}, destination_auth: {} }, replication_clusters: ["b"] };

const jwtOf = (sub: string): string => `e30.${Buffer.from(JSON.stringify({ sub })).toString("base64url")}.signed`;

/** Keeps what is written to it. */
function keeping(stored: Record<string, unknown>) {
  const all: Record<string, unknown> = {
    tenants: ["shop"],
    "namespaces/shop": [],
    "namespaces/understudy/a.peers": POLICIES,
    ...stored,
  };
  return mockPulsar(({ method, path, body }) => {
    if (method !== "GET") all[path] = { ...(all[path] as object), ...JSON.parse(body) };
    return method === "GET" && all[path] ? { body: all[path] } : undefined;
  });
}

const asRole = (username: string): Peer => peer({ login: { username, password: jwtOf(username) } });

function peer(more: Partial<Connection> = {}, self = { name: "b", urls: URLS }): Peer {
  const login = { username: "replicator", password: "peer-token" };
  return { self, connection: connectionTo(["https://b:8443"], { tls: { disabled: false }, login, ...more }) };
}

test("registers a peer by its TLS addresses, and keeps what else its entry holds", async () => {
  const entry = { listenerName: "external", authenticationParameters: `token:${jwtOf("replicator")}` };
  const mock = await mockPulsar(({ method, path }) => {
    if (path === "tenants") return { body: [] };
    if (path === "namespaces/understudy/a.peers") return { body: POLICIES };
    return method === "GET" && path === "clusters/b" ? { body: entry } : undefined;
  });
  const settings = { brokerServiceUrl: "pulsar+ssl://public:6651", trustCertsFile: "/certs/b.crt" };
  await driverFor([mock.url]).native?.register(peer({ settings }));
  const entries = mock.writes().filter(({ path }) => path.startsWith("clusters/"));
  expect(entries.map(({ method, body }) => [method, JSON.parse(body)])).toEqual([
    [
      "POST",
      {
        listenerName: "external",
        serviceUrlTls: "https://b:8443",
        brokerServiceUrlTls: "pulsar+ssl://public:6651",
        brokerClientTlsEnabled: true,
        brokerClientTrustCertsFilePath: "/certs/b.crt",
        authenticationPlugin: "org.apache.pulsar.client.impl.auth.AuthenticationToken",
        authenticationParameters: "token:peer-token",
      },
    ],
  ]);
});

test.each([
  ["shares the configuration store", peer(), "shares its configuration store with b"],
  ["has the same name", peer({}, { name: "a", urls: URLS }), "Both clusters call themselves a"],
  ["has no TLS address", peer({}, { name: "c", urls: ["http://c:8080"] }), "spec.pulsar.serviceUrl"],
])("refuses a peer that %s, and writes nothing", async (_, other, reason) => {
  const mock = await mockPulsar(({ path }) =>
    path === "namespaces/understudy/b.control" ? { body: POLICIES } : undefined,
  );
  const { native } = driverFor([mock.url]);
  expect(await native?.knows(other)).toBe(false);
  await expect(native?.register(other)).rejects.toThrow(reason);
  expect(mock.writes()).toEqual([]);
});

test("changes the role in an entry that it wrote, and in no other, even after renewing its token", async () => {
  const own = await keeping({});
  for (const role of ["first", "second"]) await driverFor([own.url]).native?.register(asRole(role));
  expect(own.writes().at(-1)?.body).toContain(jwtOf("second"));

  const byHand = await keeping({ "clusters/b": { authenticationParameters: `token:${jwtOf("first")}` } });
  const { native } = driverFor([byHand.url]);
  await native?.register(asRole("first"));
  await expect(native?.register(asRole("second"))).rejects.toThrow("was not written by Understudy");
  expect(byHand.writes()).toHaveLength(1);
});

test("keeps the role in its own entry once a namespace replicates through it", async () => {
  const mock = await keeping({ "namespaces/shop": ["shop/eu"], "namespaces/shop/eu": POLICIES });
  const { native } = driverFor([mock.url]);
  await native?.register(asRole("first"));
  await expect(native?.register(asRole("second"))).rejects.toThrow("shop/eu already replicates to b");
});

test("does not quote a refusal that could hold the token", async () => {
  const mock = await mockPulsar(({ method, path, body }) => {
    if (path === "namespaces/understudy/a.peers") return { body: POLICIES };
    return method === "PUT" && path === "clusters/b" ? { status: 400, body: { reason: body } } : undefined;
  });
  const failure = await driverFor([mock.url]).native?.register(peer()).catch(String);
  expect(failure).toBe("Error: Pulsar answered 400 to PUT clusters/b.");
});
