import { describe, expect, test } from "vitest";
import { kafka } from "../../../brokers/kafka/driver.ts";
import { narad } from "../../../brokers/narad/driver.ts";
import { subjectOf } from "../../../operator/decide/cluster/certificate.ts";
import { readLogin } from "../../../operator/decide/cluster/login.ts";
import { loginKey } from "../../../operator/decide/model/side.ts";
import { createAuthority } from "../../sandbox/pki.ts";

const metadata = { namespace: "shop", name: "login", uid: "u", resourceVersion: "1", creationTimestamp: "" };
const authority = await createAuthority();
const [pair, other] = [await authority.issueClient("copier-1"), await authority.issueClient("other")];
const TLS = { "tls.crt": `${pair.cert.trim()}\n${authority.caPem}`, "tls.key": pair.key };
const OAUTH = { clientId: "copier\n", clientSecret: "hunter2\n", tokenUrl: "https://id.example.com/token\n" };

function read(values: Record<string, string>, { driver = kafka, disabled = false } = {}) {
  const data = Object.fromEntries(Object.entries(values).map(([key, value]) => [key, btoa(value)]));
  const connection = { driver: "any", endpoints: [], tls: { disabled } };
  const broker = { traits: driver.traits, addresses: { endpoints: [], others: [] }, connection };
  return readLogin("login", { metadata, data }, broker, { hosts: ["*.example.com"], ports: [] });
}

describe("a certificate", () => {
  test("is named by its subject, whatever its line endings, unless the Secret names it", () => {
    const crlf = Object.fromEntries(Object.entries(TLS).map(([key, pem]) => [key, pem.replace(/\r?\n/g, "\r\n")]));
    const { login } = read(crlf);
    expect(login).toEqual(read(TLS).login);
    expect(login?.username).toBe("CN=copier-1");
    expect([login?.password.includes("PRIVATE KEY"), login?.certificate?.match(/BEGIN/g)?.length]).toEqual([true, 2]);
    expect(read({ ...TLS, username: "copier\n" }).login?.username).toBe("copier");
  });

  test.each([
    ["C=FR\nO=y\nCN=x", "CN=x,O=y,C=FR"],
    ["street=a \\+ b\nOU=z + CN=x", "OU=z+CN=x,STREET=a \\+ b"],
    ["CN=x\nemailAddress=a@b", "1.2.840.113549.1.9.1=#1603614062,CN=x"],
    ["CN=\\#a\\, b=c#", "CN=\\#a\\, b\\=c\\#"],
    ["CN=x\nserialNumber=1", undefined],
  ])("with the subject %j is %s", (subject, name) => {
    expect(subjectOf({ subject })).toBe(name);
  });
});

test("an OAuth client is named by its id, and may use http only without TLS", () => {
  const oauth = { clientId: "copier", tokenUrl: "https://id.example.com/token" };
  expect(read(OAUTH).login).toEqual({ username: "copier", password: "hunter2", oauth });
  expect(read({ ...OAUTH, username: "sub", scope: "kafka\n" }).login).toMatchObject({
    username: "sub",
    oauth: { scope: "kafka" },
  });
  expect(read({ ...OAUTH, tokenUrl: "http://id.example.com" }, { disabled: true }).problem).toBeUndefined();
});

test.each([
  ["is not the key of", { ...TLS, "tls.key": other.key }, {}],
  ["no PEM certificate", { ...TLS, "tls.crt": "hunter2" }, {}],
  ["no unencrypted PEM private key", { ...TLS, "tls.key": "hunter2" }, {}],
  ["the key tls.key", { "tls.crt": pair.cert }, {}],
  ["needs TLS", TLS, { disabled: true }],
  ["Give it the keys username and password.", TLS, { driver: narad }],
  ["Give it the keys username and password.", OAUTH, { driver: narad }],
  ["the key clientSecret", { ...OAUTH, clientSecret: "\n" }, {}],
  ["must be an https URL", { ...OAUTH, tokenUrl: "http://id.example.com/?key=hunter2" }, {}],
  ["must be an https URL", { ...OAUTH, tokenUrl: "https://me:hunter2@id.example.com" }, {}],
  ["must be an https URL", { ...OAUTH, tokenUrl: "hunter2" }, {}],
  ["allowedHosts", { ...OAUTH, tokenUrl: "https://id.example.org/hunter2" }, {}],
])("a bad Secret is refused with %j, and never quoted", (words, values, options) => {
  const { problem } = read(values, options);
  expect(problem?.message).toContain(words);
  expect(problem?.message).not.toMatch(/hunter2|BEGIN/);
});

test("any change to a login has it tried afresh", () => {
  const changes = [
    {},
    { scope: "x" },
    { tokenUrl: "https://other.example.com" },
    { clientId: "x", username: "copier" },
  ];
  const secrets = [...changes.map((change) => ({ ...OAUTH, ...change })), TLS, { ...TLS, "tls.crt": pair.cert }];
  const keys = secrets.flatMap((values) => read(values).login ?? []).map(loginKey);
  expect(new Set(keys).size).toBe(secrets.length);
});
