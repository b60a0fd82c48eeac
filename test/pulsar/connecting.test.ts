import { expect, onTestFinished, test } from "vitest";
import { pulsar } from "../../brokers/pulsar/driver.ts";
import { createAuthority } from "../sandbox/pki.ts";
import { startProxy } from "../sandbox/proxy.ts";
import { CONFIGURATION, connectionTo, driverFor, mockPulsar } from "./mock.ts";

const ENTRY = { key: "plan", version: 1, value: "kept" };

const redirectingTo = (url: string) =>
  mockPulsar(({ path }) => ({ status: 307, location: `${url}/admin/v2/${path}?authoritative=true` }));

test("follows a redirect to the owning broker, with its token and its body", async () => {
  const owner = await mockPulsar();
  await driverFor([(await redirectingTo(owner.url)).url])
    .journal("control")
    .put(ENTRY);
  expect(owner.writes()).toEqual([
    {
      method: "PUT",
      path: "namespaces/understudy/a.control/properties?authoritative=true",
      authorization: "Bearer secret-token",
      body: expect.stringContaining("kept"),
    },
  ]);
});

test("follows no redirect to a port that is not allowed", async () => {
  const other = await mockPulsar();
  const first = await redirectingTo(other.url);
  const broker = driverFor([first.url], { allowlist: { hosts: [], ports: [first.port] } });
  await expect(broker.describe()).rejects.toMatchObject({ code: "destinationRefused" });
  expect(other.asked).toEqual([]);
});

test("follows no redirect from TLS to plain text", async () => {
  const [plain, authority] = [await mockPulsar(), await createAuthority()];
  const upstreamPort = (await redirectingTo(plain.url)).port;
  const proxy = await startProxy({ upstreamPort, tls: await authority.issue(["127.0.0.1"]) });
  onTestFinished(proxy.close);
  const broker = driverFor([`127.0.0.1:${proxy.port}`], { tls: { disabled: false, ca: authority.caPem } });
  await expect(broker.describe()).rejects.toThrow("from TLS to plain text");
  expect(plain.asked).toEqual([]);
});

test("follows no redirect to another call, and none for ever", async () => {
  const astray = await mockPulsar(() => ({ status: 307, location: "/admin/v2/persistent/public/default/orders" }));
  await expect(driverFor([astray.url]).describe()).rejects.toMatchObject({ code: "redirectRefused" });
  expect(astray.asked).toHaveLength(1);

  const circular = await mockPulsar(({ path }) => ({ status: 307, location: `/admin/v2/${path}` }));
  await expect(driverFor([circular.url]).describe()).rejects.toThrow("keep passing");
  expect(circular.asked).toHaveLength(6);
});

test("gets past an endpoint that is silent and one that fails, and stays with the one that works", async () => {
  const [failing, working] = [await mockPulsar(() => ({ status: 503 })), await mockPulsar()];
  const silent = await startProxy({ upstreamPort: working.port });
  onTestFinished(silent.close);
  silent.cut();
  await driverFor([`http://127.0.0.1:${silent.port}`, failing.url, working.url])
    .journal("control")
    .put(ENTRY);
  expect([failing.asked.length, working.writes().length]).toEqual([1, 1]);
}, 30_000);

test("says so when the endpoint is not Pulsar's admin API, or the broker has no topic policies", async () => {
  const other = await mockPulsar(() => ({ status: 404 }));
  await expect(driverFor([other.url]).describe()).rejects.toThrow("not with Pulsar's admin API");
  const bare = await mockPulsar(() => ({ body: { ...CONFIGURATION, topicLevelPoliciesEnabled: "false" } }));
  await expect(driverFor([bare.url]).describe()).rejects.toThrow("topicLevelPoliciesEnabled");
});

test.each([
  [{ endpoints: ["pulsar+ssl://a.example.com:6651"] }, "spec.pulsar.brokerServiceUrl"],
  [{ endpoints: ["https://a.example.com"] }, "does not match spec.tls"],
  [{ settings: { brokerServiceUrl: "pulsar+ssl://a.example.com:6651" } }, "must begin with pulsar://"],
  [{ settings: { serviceUrl: "http://me:secret@a.example.com" } }, "hold no login"],
  [{ settings: { bookieEndpoints: ["ftp://bookie"] } }, "spec.pulsar.bookieEndpoints"],
])("refuses the addresses %j", (more, cure) => {
  expect(() => pulsar.addresses(connectionTo(["a.example.com:8080"], more))).toThrow(cure);
});

test.each([
  ["orders", "public/default/orders"],
  ["orders.*", "public/default/orders.*"],
  ["persistent://shop/eu/orders", "shop/eu/orders"],
  ["shop/eu/*", "shop/eu/*"],
])("spells %s as %s", (written, full) => {
  expect(pulsar.traits.fullName?.(written)).toBe(full);
});

test("explains a name that is no topic's, and asks the broker nothing about it", async () => {
  const mock = await mockPulsar();
  const names = ["shop/*", "shop/orders", "non-persistent://shop/eu/orders", "shop/../orders"];
  const found = await driverFor([mock.url]).topics(names);
  expect(names.map((name) => found.get(name)?.unknown)).toEqual(
    names.map(() => expect.stringContaining("Write tenant/")),
  );
  expect(mock.asked).toEqual([]);
});
