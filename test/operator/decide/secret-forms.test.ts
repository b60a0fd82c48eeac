import { createPrivateKey, X509Certificate } from "node:crypto";
import { describe, expect, test } from "vitest";
import type { Cluster } from "../../../crds/schema/cluster.ts";
import { brokerAccess } from "../../../operator/decide/cluster/access.ts";
import { createAuthority } from "../../sandbox/pki.ts";

const metadata = { namespace: "shop", name: "a", uid: "u", resourceVersion: "1", creationTimestamp: "" };
const authority = await createAuthority();
const client = await authority.issueClient("copier");
const LOGIN = { username: "admin", password: "hunter2" };
const SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required";
const JAAS = `${SCRAM} username="admin" password="hunter2";`;
// A store is told by how it begins.
const JKS = Buffer.from("feedfeed0000000200000001", "hex");
const PKCS12 = Buffer.from("308204a20201033082044c06092a864886f70d010701", "hex");
const PKCS7 = Buffer.from("3082034406092a864886f70d010702a082", "hex");

type Values = Record<string, string | Buffer>;

function access(login: Values, ca?: Values) {
  const tls = ca && { disabled: false, caSecretRef: { name: "ca", key: "ca.crt" } };
  const spec: Cluster["spec"] = { driver: "kafka", endpoints: ["k:9093"], adminSecretRef: { name: "admin" }, tls };
  const lookUp = (name: string) => {
    const values = Object.entries((name === "ca" && ca) || login);
    return { metadata, data: Object.fromEntries(values.map(([key, it]) => [key, Buffer.from(it).toString("base64")])) };
  };
  return brokerAccess({ metadata, spec }, lookUp, { hosts: [], ports: [] });
}

describe("certificates to trust", () => {
  test("are read from DER", () => {
    const { raw } = new X509Certificate(authority.caPem);
    const { broker, problem } = access(LOGIN, { "ca.crt": raw });
    expect([problem, broker?.connection.tls.ca]).toEqual([undefined, new X509Certificate(raw).toString()]);
  });

  test.for<[Values, RegExp]>([
    [{ "ca.crt": JKS }, /ca.crt of Secret ca holds a Java key store.*keytool -list -rfc/],
    [{ "truststore.jks": JKS }, /truststore.jks of Secret ca holds a Java key store.*under the key ca.crt/],
    [{ "ca.p12": PKCS12, "ca.password": "hunter2" }, /PKCS#12.*openssl pkcs12 -in FILE -nokeys/],
    [{ "ca.crt": PKCS7 }, /PKCS#7.*-inform DER/],
    [{ "ca.crt": "-----BEGIN PKCS7-----\nMII\n-----END PKCS7-----\n" }, /PKCS#7.*openssl pkcs7 -in/],
  ])("in a store are named, with the command that converts it (%#)", ([ca, message]) => {
    expect(access(LOGIN, ca).problem).toMatchObject({ state: "stalled", message: expect.stringMatching(message) });
  });
});

describe("a login", () => {
  test.for<[string, Values]>([
    ["sasl.jaas.config", { "sasl.jaas.config": `${JAAS}\n` }],
    ["Strimzi's Secret of a user", { password: "hunter2", "sasl.jaas.config": JAAS }],
    [
      "single quotes and spaces",
      { jaas: `${SCRAM.replace("scram.Scram", "plain.Plain")}\n password = 'hunter2' username=admin;` },
    ],
    ["a JAAS file", { "jaas.conf": `// ${JAAS}\nKafkaClient {\n  ${JAAS}\n};\n` }],
    [
      "client.properties from Windows",
      {
        "client.properties": `\uFEFF#sasl.jaas.config=old\r\nacks=all\r\nsasl.jaas.config = ${SCRAM} \\\r\n  username="admin" \\\r\n  password="hunter2";\r\n`,
      },
    ],
    ["librdkafka's properties", { "kafka.conf": "sasl.username=admin\nsasl.password=hunter2\n" }],
    ["its own keys beside another", { ...LOGIN, "sasl.jaas.config": JAAS.replace("admin", "other") }],
  ])("is read from %s", ([, values]) => {
    expect(access(values)).toMatchObject({ login: LOGIN });
  });

  test("keeps the characters that JAAS and properties escape", () => {
    const jaas = String.raw`${SCRAM} username="$ConnectionString" password="sb://x/;a=\"b\\c#";`;
    const login = { username: "$ConnectionString", password: String.raw`sb://x/;a="b\c#` };
    expect(access({ "sasl.jaas.config": jaas }).login).toEqual(login);
    expect(access({ "client.properties": `sasl.jaas.config=${jaas.replaceAll("\\", "\\\\")}` }).login).toEqual(login);
  });

  test("is read from a certificate and a key in DER", () => {
    const key = createPrivateKey(client.key).export({ format: "der", type: "pkcs8" });
    const { login } = access({ "tls.crt": new X509Certificate(client.cert).raw, "tls.key": key });
    expect([login?.username, login?.password.includes("BEGIN PRIVATE KEY")]).toEqual(["CN=copier", true]);
  });

  test.for<[Values, RegExp]>([
    [
      { jaas: 'com.sun.security.auth.module.Krb5LoginModule required principal="hunter2";' },
      /Kerberos.*username and password/,
    ],
    [{ jaas: 'a.OAuthBearerLoginModule required clientSecret="hunter2";' }, /OAuth.*clientId and clientSecret/],
    [{ jaas: `A { ${JAAS} }; B { ${JAAS} };` }, /more than one/],
    [{ one: JAAS, two: JAAS.replace("admin", "other") }, /different logins under one, two/],
    [{ jaas: `${SCRAM} password="hunter2";` }, /without a username/],
    [{ "user.p12": PKCS12, "user.password": "hunter2" }, /PKCS#12.*tls.crt and tls.key/],
    [{ "tls.crt": JKS, "tls.key": JKS }, /Java key store.*keytool -importkeystore/],
  ])("that cannot be read has its form named, and is not quoted (%#)", ([values, message]) => {
    const { problem } = access(values);
    expect(problem?.message).toMatch(message);
    expect(problem?.message).not.toContain("hunter2");
  });
});
