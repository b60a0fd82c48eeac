import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { createAuthority } from "../sandbox/pki.ts";
import { startProxy } from "../sandbox/proxy.ts";
import { BUCKET } from "../sandbox/s3/start.ts";
import { startGateway, type Verdict } from "./gateway.ts";
import { emptyArchive, newArchive, numbered, TOPIC, useStore, writerOn } from "./harness.ts";

useStore();

test("a bucket, a prefix and an endpoint may be written as people write them", async () => {
  const { connect, prefix, store } = await newArchive();
  for (const [settings, endpoint] of [
    [{ bucket: `s3://${BUCKET}/`, prefix: `/${prefix}//` }, `127.0.0.1:${store.port}`],
    [{ bucket: ` s3://${BUCKET}/${prefix}` }, `${store.url}/${BUCKET}/, `],
  ] as const)
    expect([...(await connect({ settings, endpoints: [endpoint] }).topics(["*"])).keys()]).toEqual([TOPIC]);
});

test("a prefix may hold characters that a URL must escape", async () => {
  const archive = await newArchive({}, { prefix: "it's (a+b) & é=%20*" });
  await writerOn(archive.connect()).store(numbered(0, 2));
  expect([...(await archive.connect().topics(["*"])).keys(), ...(await archive.numbers())]).toEqual([TOPIC, 0, 1]);
});

test("a wrong key and a missing bucket are named, and a new key is taken up", async () => {
  const { connect, store } = emptyArchive();
  const wrong = { ...store.admin, password: "SECRET-MARKER" };
  const broker = connect({ login: wrong });
  const message = expect.not.stringContaining("SECRET-MARKER");
  await expect(broker.describe()).rejects.toMatchObject({ code: "authFailed", message });
  broker.useLogin(store.admin);
  expect(await broker.describe()).toMatchObject({ capabilities: ["conditionalWrites"] });
  await broker.tryLogin(store.admin);
  await expect(broker.tryLogin({ ...wrong, username: "nobody" })).rejects.toMatchObject({ code: "authFailed" });
  await expect(connect({ settings: { bucket: "absent" } }).describe()).rejects.toThrow("absent does not exist");
});

test.each<[string, string, Verdict]>([
  ["ignores", "if-match", { status: 200, body: "", headers: { etag: '"1"' } }],
  ["ignores", "if-none-match", { status: 200, body: "", headers: { etag: '"1"' } }],
  ["does not implement", "if-match", { status: 501, code: "NotImplemented" }],
])("a store that %s %s is refused, by the operator and by an uploader", async (how, header, verdict) => {
  const gateway = await (await newArchive()).gateway();
  gateway.rule = ({ method, headers }) => (method === "PUT" && headers[header] ? verdict : undefined);
  const refusal = { code: "refused", message: expect.stringContaining(`${how} conditional writes`) };
  await expect(gateway.broker.describe()).rejects.toMatchObject(refusal);
  const { troubles } = writerOn(gateway.broker);
  await expect.poll(() => troubles[0], { timeout: 30_000 }).toMatchObject(refusal);
});

test("a redirect is not followed, and a server that is no store is told apart", async () => {
  const archive = emptyArchive();
  const [gateway, elsewhere] = [await archive.gateway(), await archive.gateway()];
  const headers = { location: elsewhere.url, "x-amz-bucket-region": "eu-west-1" };
  gateway.rule = () => ({ status: 301, code: "PermanentRedirect", headers });
  const message = expect.stringContaining("spec.s3.region to eu-west-1");
  await expect(gateway.broker.describe()).rejects.toMatchObject({ code: "redirectRefused", message });
  expect(elsewhere.seen).toEqual([]);
  for (const status of [200, 404]) {
    gateway.rule = () => ({ status, body: "<html><body>Welcome</body></html>" });
    await expect(gateway.broker.describe()).rejects.toThrow("not with the S3 API");
  }
});

test("no request carries a header that only AWS knows", async () => {
  const gateway = await (await newArchive()).gateway();
  await writerOn(gateway.broker).store(numbered(0, 1, { width: 3_000_000 }));
  const names = new Set(gateway.seen.flatMap(({ headers }) => Object.keys(headers)));
  expect([...names].filter((name) => /checksum|trailer|expect|encoding/.test(name))).toEqual([]);
});

test("the allowlist and tls.ca are honoured", async () => {
  const archive = emptyArchive();
  const gateway = await archive.gateway();
  const fenced = archive.connect({ endpoints: [gateway.url], allowlist: { hosts: ["localhost"], ports: [] } });
  await expect(fenced.describe()).rejects.toMatchObject({ code: "destinationRefused" });
  expect(gateway.seen).toEqual([]);

  const authority = await createAuthority();
  const proxy = await startProxy({ upstreamPort: archive.store.port, tls: await authority.issue(["localhost"]) });
  onTestFinished(proxy.close);
  const overTls = (ca?: string) =>
    archive.connect({ endpoints: [`localhost:${proxy.port}`], tls: { disabled: false, ca } });
  await expect(overTls().describe()).rejects.toMatchObject({ code: "tlsFailed" });
  expect(await overTls(authority.caPem).describe()).toMatchObject({ release: "S3 API" });
});

test("a call gets past an endpoint that is silent and one that refuses", async () => {
  const { connect, store } = emptyArchive();
  const proxies = [await startProxy({ upstreamPort: store.port }), await startProxy({ upstreamPort: store.port })];
  for (const proxy of proxies) onTestFinished(proxy.close);
  proxies[0]?.cut();
  proxies[1]?.refuse();
  const endpoints = [...proxies.map(({ port }) => `127.0.0.1:${port}`), store.url];
  expect(await connect({ endpoints }).describe()).toMatchObject({ release: "S3 API" });
});

describe("the pod's own identity", () => {
  afterEach(() => void vi.unstubAllEnvs());
  const EXPIRATION = "2100-01-01T00:00:00Z";

  /** The store is a mock too, since a real one knows no session that a mock has made up. */
  async function setUp(reply: Verdict, envOf: (url: string, tokenFile: string) => Record<string, string>) {
    const [issuer, store] = [await startGateway(), await startGateway()];
    const dir = mkdtempSync(join(tmpdir(), "understudy-identity-"));
    onTestFinished(async () => {
      await Promise.all([issuer.close(), store.close()]);
      rmSync(dir, { recursive: true });
    });
    const asked: string[] = [];
    issuer.rule = ({ headers }, body) => {
      asked.push(headers.authorization ?? body.toString());
      return reply;
    };
    store.rule = () => ({ status: 200, body: "<ListBucketResult><Name>archive</Name></ListBucketResult>" });
    writeFileSync(join(dir, "token"), "POD-TOKEN");
    for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) vi.stubEnv(name, undefined);
    for (const [name, value] of Object.entries(envOf(issuer.url, join(dir, "token")))) vi.stubEnv(name, value);
    const login = { username: "pod identity", password: "", podIdentity: true } as const;
    const allowlist = { hosts: ["127.0.0.1"], ports: [] };
    return { asked, store, broker: emptyArchive().connect({ endpoints: [store.url], login, allowlist }) };
  }

  const webIdentity = (url: string, file: string) => ({
    AWS_WEB_IDENTITY_TOKEN_FILE: file,
    AWS_ROLE_ARN: "arn:aws:iam::123456789012:role/archive",
    AWS_ENDPOINT_URL_STS: url,
  });
  const container = (url: string, file: string) => ({
    AWS_CONTAINER_CREDENTIALS_FULL_URI: `${url}/v1/credentials`,
    AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: file,
  });
  const variables = () => ({ AWS_ACCESS_KEY_ID: "ASIA1", AWS_SECRET_ACCESS_KEY: "s", AWS_SESSION_TOKEN: "SESSION" });
  const stsReply = `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
    <AccessKeyId>ASIA1</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>SESSION</SessionToken>
    <Expiration>${EXPIRATION}</Expiration></Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`;
  const agentReply = JSON.stringify({
    AccessKeyId: "ASIA1",
    SecretAccessKey: "s",
    Token: "SESSION",
    Expiration: EXPIRATION,
  });

  test.each([
    ["a web identity token", stsReply, webIdentity, 1],
    ["the container's agent", agentReply, container, 1],
    ["environment variables", "", variables, 0],
  ])("comes from %s, and is kept", async (_, body, envOf, times) => {
    const { asked, store, broker } = await setUp({ status: 200, body }, envOf);
    await broker
      .journal("control")
      .read()
      .catch(() => undefined);
    await broker.topics(["*"]);
    expect(asked).toEqual(Array(times).fill(expect.stringContaining("POD-TOKEN")));
    const signed = { authorization: expect.stringContaining("Credential=ASIA1/"), "x-amz-security-token": "SESSION" };
    expect(store.seen).toMatchObject([{ headers: signed }, { headers: signed }]);
  });

  const denied = "<ErrorResponse><Error><Code>AccessDenied</Code><Message>POD-TOKEN</Message></Error></ErrorResponse>";
  const offList = (url: string, file: string) => container(url.replace("127.0.0.1", "localhost"), file);

  test.each([
    [webIdentity, "authFailed", "STS answered 403 AccessDenied"],
    [container, "authFailed", "answered 403 without credentials"],
    [offList, "destinationRefused", "allowedHosts"],
    [() => ({}), "authFailed", "no cloud identity"],
  ])("that is refused or absent is explained (%#)", async (envOf, code, why) => {
    const { store, broker } = await setUp({ status: 403, body: denied }, envOf);
    const error = await broker.describe().catch((thrown: Error) => thrown);
    expect(error).toMatchObject({ code, message: expect.stringContaining(why) });
    expect([String(error).includes("POD-TOKEN"), store.seen]).toEqual([false, []]);
  });
});
