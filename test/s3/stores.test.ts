// What every kind of object store must do. The rest of this folder tests the format, on MinIO alone.

import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import {
  ContainerSASPermissions,
  generateBlobSASQueryParameters,
  StorageSharedKeyCredential,
} from "@azure/storage-blob";
import { describe, expect, onTestFinished, test } from "vitest";
import { range } from "../../common/collections.ts";
import { createAuthority } from "../sandbox/pki.ts";
import { waitFor } from "../sandbox/process.ts";
import { startProxy } from "../sandbox/proxy.ts";
import { ACCOUNT } from "../sandbox/s3/emulators.ts";
import { BUCKET } from "../sandbox/s3/start.ts";
import { readChunks } from "../support/copying.ts";
import { sharedKafka, uniqueKafkaName } from "../support/kafka.ts";
import type { Seen } from "./gateway.ts";
import { numbered, numbersIn, P0, specOf, TOPIC, writerOn } from "./harness.ts";
import { startInstall } from "./operator.ts";
import { AZURITE, FAKE_GCS, MINIO, stayOnLoopback, useServer } from "./stores.ts";

stayOnLoopback();

const text = (it: string) => Buffer.from(it);
const isWrite = ({ method }: Seen) => method === "PUT" || method === "POST";

describe.each([MINIO, AZURITE, FAKE_GCS])("$name", (kind) => {
  const newBucket = useServer(kind);

  test("an object is read whole or by range, and is gone once deleted", async () => {
    const [store, bytes] = [newBucket().store(), randomBytes(3_000_000)];
    expect(await store.get("a.seg")).toBeUndefined();
    await store.put("a.seg", bytes);
    expect((await store.get("a.seg"))?.bytes.equals(bytes)).toBe(true);
    expect(await store.getRange("a.seg", 0, 1)).toEqual(bytes.subarray(0, 1));
    expect(await store.getRange("a.seg", 70_000, 9)).toEqual(bytes.subarray(70_000, 70_009));
    expect(await store.getRange("a.seg", bytes.length - 4, 100)).toEqual(bytes.subarray(-4));
    expect(await store.getRange("a.seg", bytes.length + 1, 100)).toHaveLength(0);
    await store.delete("a.seg");
    await store.delete("a.seg");
    expect([await store.get("a.seg"), (await store.getRange("a.seg", 0, 1)).length]).toEqual([undefined, 0]);
  });

  test("a conditional write holds only for the version that it names", async () => {
    const store = newBucket().store();
    const first = await store.swap("a.json", text("1"), undefined);
    expect(await store.swap("a.json", text("again"), undefined)).toBeUndefined();
    const second = await store.swap("a.json", text("2"), first);
    expect(await store.swap("a.json", text("stale"), first)).toBeUndefined();
    expect(await store.get("a.json")).toEqual({ bytes: text("2"), etag: second });
  });

  // Understudy deletes no object that it writes conditionally, so this matters only once a person has deleted one.
  test("a conditional write does not bring back an object that was deleted", async ({ skip }) => {
    skip(kind === MINIO, "This release of MinIO ignores If-Match if the object is missing.");
    const store = newBucket().store();
    const etag = await store.swap("a.json", text("1"), undefined);
    await store.delete("a.json");
    expect(await store.swap("a.json", text("2"), etag)).toBeUndefined();
  });

  test("of writers that race, exactly one wins", async () => {
    const bucket = newBucket();
    const stores = range(0, 6).map(() => bucket.store());
    let etag: string | undefined;
    for (const round of range(0, 4)) {
      const results = await Promise.all(stores.map((it, n) => it.swap("a.json", text(`${round}/${n}`), etag)));
      expect(results.filter(Boolean)).toHaveLength(1);
      etag = results.find(Boolean);
      expect(await stores[0]?.get("a.json")).toEqual({ bytes: text(`${round}/${results.indexOf(etag)}`), etag });
    }
  });

  test("a write, a read and a listing agree on a version, and an unchanged object is told", async () => {
    const store = newBucket().store();
    const etag = await store.swap("in/a.json", text("one"), undefined);
    expect(await store.listAll("in/")).toEqual([{ key: "in/a.json", etag, bytes: 3 }]);
    expect(await store.getIfChanged("in/a.json", etag)).toBe("unchanged");
    await store.put("in/a.json", text("two"));
    expect(await store.getIfChanged("in/a.json", etag)).toMatchObject({ bytes: text("two") });
    await store.delete("in/a.json");
    expect(await store.getIfChanged("in/a.json", etag)).toBeUndefined();
  });

  test("a folder is listed in order, by pages and after a key, under a prefix that a URL must escape", async () => {
    const store = newBucket({ prefix: "it's (a+b) & é=%20*" }).store();
    const keys = ["log/!2e", "log/01", "log/02", "log/10", "log/deep/er"];
    for (const key of [...keys, "logs", "other/1"].reverse()) await store.put(key, text(key));
    const pages: string[][] = [];
    for await (const page of store.list("log/", { pageSize: 2 })) pages.push(page.map(({ key }) => key));
    expect(pages).toEqual([keys.slice(0, 2), keys.slice(2, 4), keys.slice(4)]);
    const later: string[] = [];
    for await (const page of store.list("log/", { after: "log/01", pageSize: 2 }))
      later.push(...page.map(({ key }) => key));
    expect([later, await store.listAll("none/")]).toEqual([keys.slice(2), []]);
    expect((await store.get("log/!2e"))?.bytes).toEqual(text("log/!2e"));
  });

  test("records are stored once, though the answer to a manifest's write is lost", async () => {
    const bucket = newBucket();
    const gateway = await bucket.gateway();
    expect(await gateway.broker.describe()).toMatchObject({ capabilities: ["conditionalWrites"] });
    await gateway.broker.ensureTopic(specOf());
    let lost = 0;
    gateway.rule = (seen) => (isWrite(seen) && seen.url.includes("manifest") && !lost++ ? "dropReply" : undefined);
    await writerOn(gateway.broker).store(numbered(0, 2), numbered(2, 4));
    await writerOn(bucket.connect()).store(numbered(0, 5));
    const source = bucket.connect().source([{ name: TOPIC }]);
    expect([lost > 0, (await source.bounds(TOPIC))[P0]?.end]).toEqual([true, 5]);
    expect(numbersIn(await readChunks(source, P0, 5))).toEqual(range(0, 5));
  });

  test("a store that ignores conditions is refused", async () => {
    const gateway = await newBucket().gateway();
    const [status, body] = { s3: [200, ""], azure: [201, ""] }[kind.driver] ?? [200, '{"generation":"2"}'];
    const accepted = { status: Number(status), body: String(body), headers: { etag: '"2"' } };
    gateway.rule = (seen) => (isWrite(seen) ? accepted : undefined);
    await expect(gateway.broker.describe()).rejects.toThrow("ignores conditional writes");
  });

  test("a missing bucket is named, and so is a server that is no store", async () => {
    await expect(newBucket(kind.settings("absent")).connect().describe()).rejects.toThrow("absent does not exist");
    const gateway = await newBucket().gateway();
    gateway.rule = () => ({ status: 200, body: "<html><body>Welcome</body></html>" });
    await expect(gateway.broker.describe()).rejects.toThrow(`not with the ${kind.api.name}`);
  });

  test("a refusal has its code, quotes nothing, and is not followed or repeated", async () => {
    const bucket = newBucket();
    const [gateway, elsewhere] = [await bucket.gateway(), await bucket.gateway()];
    const codes = { 307: "redirectRefused", 401: "authFailed", 403: "forbidden", 429: "throttled", 500: "unavailable" };
    const calls = [
      () => gateway.store.get("a"),
      () => gateway.store.put("a", text("a")),
      () => gateway.store.listAll(""),
    ];
    const headers = { location: elsewhere.url, "retry-after": "7" };
    for (const [status, code] of Object.entries(codes)) {
      gateway.rule = () => ({ status: Number(status), headers, body: "<Error><Message>MARKER</Message></Error>" });
      const expected = {
        code,
        message: expect.not.stringContaining("MARKER"),
        ...(code === "throttled" && { retryAfterMs: 7000 }),
      };
      for (const call of calls) await expect(call()).rejects.toMatchObject(expected);
    }
    expect([gateway.seen.length, elsewhere.seen]).toEqual([15, []]);
  });

  test("the allowlist and tls.ca are honoured", async () => {
    const { connect, at, port } = newBucket();
    const fenced = connect({ allowlist: { hosts: ["localhost"], ports: [] } });
    await expect(fenced.describe()).rejects.toMatchObject({ code: "destinationRefused" });
    const authority = await createAuthority();
    const proxy = await startProxy({ upstreamPort: port, tls: await authority.issue(["localhost"]) });
    onTestFinished(proxy.close);
    const overTls = (ca?: string) => connect({ ...at(`localhost:${proxy.port}`), tls: { disabled: false, ca } });
    await expect(overTls().describe()).rejects.toMatchObject({ code: "tlsFailed" });
    expect(await overTls(authority.caPem).describe()).toMatchObject({ release: kind.api.name });
  });

  test("a write gets past an endpoint that never answers", async () => {
    const bucket = newBucket();
    const silent = await bucket.gateway();
    silent.rule = () => new Promise(() => {});
    const store = bucket.store({ endpoints: [...bucket.at(silent.url).endpoints, ...bucket.connection.endpoints] });
    const etag = await store.swap("a", text("a"), undefined);
    expect([silent.seen.length, await store.get("a")]).toEqual([1, { bytes: text("a"), etag }]);
  });

  test("Kafka's records reach a read replica, and are restored with their groups' positions", {
    timeout: 400_000,
  }, async () => {
    const [a, b] = await Promise.all([sharedKafka("a"), sharedKafka("b")]);
    for (const { stop } of [a, b]) onTestFinished(stop);
    const [bucket, topic] = [newBucket(), uniqueKafkaName(kind.driver)];
    const [origin, edge] = [await startInstall(a.connection, bucket), await startInstall(b.connection, bucket)];
    const records = range(0, 200).map((n) => ({ key: `k${n}`, value: String(n) }));
    const [early, late] = [`${topic}-early`, `${topic}-late`];
    const positionsIn = (prefix: string) =>
      Promise.all([early, late].map((group) => a.client.committedOffsets(prefix + group, prefix + topic)));
    const contentOn = async ({ client }: typeof a, name = topic) =>
      (await client.read(name)).map(({ key, value }) => ({ key: String(key), value: String(value) }));
    const reader = bucket.connect().source([{ name: topic }]);
    const archived = async (group: string) => (await reader.archivedPositions?.(topic, undefined))?.get(group);
    const untilArchived = (group: string, offset: number) =>
      waitFor(`${group} at ${offset}`, async () => (await archived(group))?.[`${topic}/0`]?.offset === offset, 60_000);

    await a.client.createTopic(topic, { partitions: 1 });
    // The aborted records and their marker put the origin's offsets 6 ahead of the archive's.
    const aborted = await a.client.openTransaction();
    await aborted.send(topic, records.slice(0, 5));
    await aborted.abort();
    await waitFor("the marker", async () => (await a.client.bounds(topic, 0)).end === 6);
    await a.client.produce(topic, records.slice(0, 100));
    await a.client.commitOffsets(early, topic, { 0: 6 + 40 });
    const archiving = origin.archive([topic]);
    await untilArchived(early, 40);
    edge.replica([topic]);
    // The stores' clocks are known to within a second.
    await sleep(1500);
    const until = new Date().toISOString();
    await sleep(1500);
    await a.client.produce(topic, records.slice(100));
    await a.client.commitOffsets(early, topic, { 0: 6 + 150 });
    await a.client.commitOffsets(late, topic, { 0: 6 + 200 });
    await untilArchived(late, 200);
    await waitFor("the replica", async () => (await contentOn(b)).length >= 200, 120_000);
    expect(await contentOn(b)).toEqual(records);

    const member = await a.client.joinGroup(late, topic);
    expect(await origin.restore(topic, until, "drill.")).toMatch(
      /Restored 100 records.*The restore reaches 20.*positions of 2 groups are restored: drill\./,
    );
    expect([await contentOn(a, `drill.${topic}`), await contentOn(a)]).toEqual([records.slice(0, 100), records]);
    expect(await positionsIn("drill.")).toEqual([{ 0: 40 }, { 0: 0 }]);
    expect(await positionsIn("")).toEqual([{ 0: 156 }, { 0: 206 }]);

    // On one store, a group that still runs shows that it keeps neither the restore nor the other group waiting.
    const isRunning = kind === MINIO;
    if (!isRunning) await member.leave();
    onTestFinished(member.leave);
    archiving.delete();
    await a.client.deleteTopic(topic);
    const result = await origin.restore(topic);
    expect(result).toMatch(/Restored 200 records.*The newest restored record was archived at 20/);
    expect(result).toContain(isRunning ? `No position was restored for ${late}` : "positions of 2 groups");
    expect(await contentOn(a)).toEqual(records);
    // A running kafkajs member that finds its offset out of range commits -2, for the earliest, by itself.
    expect(await positionsIn("")).toEqual([{ 0: 150 }, isRunning ? expect.toBeOneOf([{}, { 0: -2 }]) : { 0: 200 }]);
  });

  if (kind === AZURITE) {
    const sas = (permissions: string, expiresOn = new Date(Date.now() + 3_600_000)) =>
      generateBlobSASQueryParameters(
        { containerName: BUCKET, permissions: ContainerSASPermissions.parse(permissions), expiresOn },
        new StorageSharedKeyCredential(ACCOUNT, newBucket().secret.accountKey ?? ""),
      ).toString();

    test("a SAS does what it permits, and no error quotes it", async () => {
      const [writer, reader] = [
        newBucket({ prefix: "sas" }, { sasToken: `?${sas("rwdl")}` }),
        newBucket({ prefix: "sas" }, { sasToken: sas("rl") }),
      ];
      expect(await writer.connect().describe()).toMatchObject({ capabilities: ["conditionalWrites"] });
      await writer.store().put("a", text("a"));
      expect(await reader.connect().describe()).toMatchObject({ capabilities: [] });
      expect((await reader.store().get("a"))?.bytes).toEqual(text("a"));
      const message = expect.not.stringContaining("sig=");
      await expect(reader.store().delete("a")).rejects.toMatchObject({ code: "forbidden", message });
      await writer.store().delete("a");
      const expired = newBucket({}, { sasToken: sas("rwdl", new Date(Date.now() - 3_600_000)) });
      await expect(expired.connect().describe()).rejects.toMatchObject({ code: "authFailed", message });
      const gateway = await writer.gateway();
      gateway.rule = () => "dropRequest";
      await expect(gateway.broker.describe()).rejects.toMatchObject({ code: "unavailable", message });
    });

    test("a wrong key is named, and a connection string's is taken up", async () => {
      const connectionString = `DefaultEndpointsProtocol=https;AccountName=${ACCOUNT};AccountKey=${newBucket().secret.accountKey}`;
      const broker = newBucket({}, { accountKey: randomBytes(64).toString("base64") }).connect();
      await expect(broker.describe()).rejects.toMatchObject({ code: "authFailed" });
      broker.useLogin(newBucket({}, { connectionString }).connection.login);
      expect(await broker.describe()).toMatchObject({ capabilities: ["conditionalWrites"] });
    });

    test("an immutable blob is not taken for a lost race", async () => {
      const gateway = await newBucket().gateway();
      gateway.rule = () => ({ status: 409, headers: { "x-ms-error-code": "BlobImmutableDueToPolicy" } });
      await expect(gateway.store.swap("a", text("a"), '"1"')).rejects.toThrow("immutability policy");
    });
  }

  if (kind === FAKE_GCS)
    test("a write that comes too soon after the last is made again", async () => {
      const gateway = await newBucket().gateway();
      gateway.rule = () => (gateway.seen.length === 1 ? { status: 429 } : undefined);
      const etag = await gateway.store.swap("a", text("a"), undefined);
      expect([gateway.seen.length, await gateway.store.get("a")]).toEqual([2, { bytes: text("a"), etag }]);
    });
});
