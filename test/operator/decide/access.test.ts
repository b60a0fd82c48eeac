import { rootCertificates } from "node:tls";
import { describe, expect, test } from "vitest";
import type { Allowlist } from "../../../brokers/api/model/connection.ts";
import { refusalOf } from "../../../brokers/net/allowlist.ts";
import { type Cluster, clusterKind } from "../../../crds/schema/cluster.ts";
import { type Secret, secretValue } from "../../../kube/secrets.ts";
import { type BrokerAccess, brokerAccess } from "../../../operator/decide/cluster/access.ts";

const metadata = { namespace: "shop", name: "a", uid: "u", resourceVersion: "1", creationTimestamp: "" };
const PEM = rootCertificates[0] ?? "";
const LOGIN = { username: "admin", password: "hunter2" };

function secret(values: Record<string, string | Buffer>): Secret {
  const data = Object.entries(values).map(([key, value]) => [key, Buffer.from(value).toString("base64")]);
  return { metadata, data: Object.fromEntries(data) };
}

function access(
  values: Record<string, string>,
  change: Partial<Cluster["spec"]> = {},
  allowlist: Allowlist = { hosts: [], ports: [] },
): BrokerAccess {
  const endpoints = ["https://a.example.com:7942"];
  const spec: Cluster["spec"] = { driver: "narad", endpoints, adminSecretRef: { name: "admin" }, ...change };
  return brokerAccess({ metadata, spec }, () => secret(values), allowlist);
}

describe("secretValue", () => {
  test.each([
    ["a trailing newline", " pä ss \n"],
    ["CRLF", " pä ss \r\n"],
    ["a byte order mark", "\uFEFF pä ss "],
  ])("reads through %s and keeps spaces", (_, value) => {
    expect(secretValue(secret({ key: value }), "admin", "key")).toEqual({ value: " pä ss " });
  });

  test("names the Secret or key that is missing", () => {
    expect(secretValue(undefined, "admin", "key").unknown).toMatch(/^Secret admin does not exist/);
    for (const it of [{ metadata }, secret({ other: "x" }), secret({ constructor: " \n" })])
      expect(secretValue(it, "admin", "constructor").unknown).toContain("no value for the key constructor");
  });
});

describe("brokerAccess", () => {
  const tls = { disabled: false, caSecretRef: { name: "ca", key: "ca.crt" } };

  test("takes a login, a CA and endpoints as people write them", () => {
    const ca = `\uFEFF# Our CA\n${PEM}\n`.replaceAll("\n", "\r\n");
    const endpoints = ["https://a.example.com:7942/, b.example.com:7943"];
    const found = access({ username: "admin \n", password: "hunter2\r\n", "ca.crt": ca }, { tls, endpoints });
    expect([found.problem, found.login]).toEqual([undefined, LOGIN]);
    expect(found.broker?.addresses.endpoints).toMatchObject([
      { host: "a.example.com", port: 7942 },
      { host: "b.example.com", port: 7943 },
    ]);
  });

  test.each([
    ["password", { username: "admin", "ca.crt": PEM }],
    ["username", { ...LOGIN, username: " \n", "ca.crt": PEM }],
    ["ca.crt", LOGIN],
  ])("waits for the key %s", (key, values) => {
    const { login, problem } = access(values, { tls });
    expect(login).toBeUndefined();
    expect(problem).toMatchObject({ state: "waiting", reason: "SecretMissing", message: expect.stringContaining(key) });
  });

  test.each([
    ["encoded twice", Buffer.from(PEM).toString("base64")],
    ["cut short", PEM.slice(0, 200)],
    ["on one line", PEM.replaceAll("\n", "\\n")],
  ])("stalls on a CA that is %s", (_, ca) => {
    const { login, problem } = access({ ...LOGIN, "ca.crt": ca }, { tls });
    expect([login, problem?.state, problem?.reason]).toEqual([undefined, "stalled", "SecretInvalid"]);
  });

  test("stalls on a login in an endpoint without quoting it", () => {
    const { problem } = access(LOGIN, { endpoints: ["https://admin:hunter2@a.example.com"] });
    expect(problem).toMatchObject({ reason: "InvalidSpec", message: expect.not.stringContaining("hunter2") });
  });

  test.each([
    { endpoints: ["a.example.com:7942", "a.example.org:7942"] },
    { narad: { metricsEndpoints: ["https://a.example.org/metrics"] } },
  ])("gives no login when one address is not allowed: %j", (change) => {
    const { login, problem } = access(LOGIN, change, { hosts: ["*.example.com"], ports: [] });
    expect([login, problem?.reason]).toEqual([undefined, "DestinationRefused"]);
  });
});

describe("the allowlist", () => {
  test.each([
    ["a.example.com", "A.Example.com.", true],
    ["a.example.com", "b.a.example.com", false],
    ["*.Example.com.", "b.a.example.com", true],
    ["*.example.com", "example.com", false],
    ["*.example.com", "notexample.com", false],
    ["*.example.com", "a.example.com.example.org", false],
    ["*.", "a.example.com", false],
    ["2001:db8::1", "[2001:db8::1]", true],
  ])("%s allows %s: %s", (allowed, host, expected) => {
    expect(refusalOf({ hosts: [allowed], ports: [] }, { host, port: 443 }) === undefined).toBe(expected);
  });

  test("checks ports by themselves", () => {
    const allowlist = { hosts: [], ports: [443] };
    expect(refusalOf(allowlist, { host: "a.example.com", port: 443 })).toBeUndefined();
    expect(refusalOf(allowlist, { host: "a.example.com", port: 80 })).toContain("allowedPorts");
  });
});

test("a token and an access key are read as people write them", () => {
  const token = `e30.${Buffer.from('{"sub":"admin"}').toString("base64url")}.signature`;
  expect(access({ token: `token:${token}\r\n` }, { driver: "pulsar" }).login).toEqual({
    username: "admin",
    password: token,
  });
  expect(access({ token: "opaque" }, { driver: "pulsar" }).problem?.message).toContain("Add the key username");
  const bucket = clusterKind.spec.parse({ driver: "s3", s3: { bucket: "archive" } }) as Cluster["spec"];
  expect(access({ accessKeyId: "id\n", secretAccessKey: " key\n" }, bucket).login).toEqual({
    username: "id",
    password: "key",
  });
});
