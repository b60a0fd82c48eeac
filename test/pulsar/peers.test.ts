import { expect, test } from "vitest";
import type { Connection } from "../../brokers/broker.ts";
import type { Peer } from "../../brokers/native.ts";
import { connectionTo, driverFor, mockPulsar } from "./mock.ts";

const URLS = ["http://b:8080", "https://b:8443", "pulsar://b:6650", "pulsar+ssl://b:6651"];
const POLICIES = { auth_policies: { namespace_auth: {}, destination_auth: {} }, replication_clusters: ["b"] };

function peer(more: Partial<Connection> = {}, self = { name: "b", urls: URLS }): Peer {
  const login = { username: "replicator", password: "peer-token" };
  return { self, connection: connectionTo(["https://b:8443"], { tls: { disabled: false }, login, ...more }) };
}

test("registers a peer by its TLS addresses, and keeps what else its entry holds", async () => {
  const entry = { listenerName: "external", authenticationParameters: "token:earlier" };
  const mock = await mockPulsar(({ method, path }) => {
    if (path === "tenants") return { body: [] };
    return method === "GET" && path === "clusters/b" ? { body: entry } : undefined;
  });
  const settings = { brokerServiceUrl: "pulsar+ssl://public:6651", trustCertsFile: "/certs/b.crt" };
  await driverFor([mock.url]).native?.register(peer({ settings }));
  expect(mock.writes().map(({ method, body }) => [method, JSON.parse(body)])).toEqual([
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

test("does not quote a refusal that could hold the token", async () => {
  const mock = await mockPulsar(({ method, body }) =>
    method === "PUT" ? { status: 400, body: { reason: body } } : undefined,
  );
  const failure = await driverFor([mock.url]).native?.register(peer()).catch(String);
  expect(failure).toBe("Error: Pulsar answered 400 to PUT clusters/b.");
});
