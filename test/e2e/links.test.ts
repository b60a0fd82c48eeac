import { readFileSync } from "node:fs";
import { loadAll } from "js-yaml";
import { beforeAll, describe, expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import type { Link } from "../../crds/schema/link.ts";
import { numbers } from "../replicator/harness.ts";
import { OPERATOR_NAMESPACE } from "../sandbox/operator.ts";
import { waitFor } from "../sandbox/process.ts";
import { startProxy } from "../sandbox/proxy.ts";
import { inRepository } from "../sandbox/repository.ts";
import { once } from "../support/once.ts";
import { BUCKET_STORY, bucketOnNarad } from "./bucket.ts";
import { resource, secret, useSandbox } from "./world.ts";

const HOUR_MS = 3_600_000;
const world = useSandbox({ helmValues: { watchNamespaces: ["dr"], allowedHosts: ["localhost"] } });

const link = (name: string, spec: object = {}) =>
  resource("ReplicationLink", name, { remote: "a-b", source: "a", topics: [name], from: "earliest", ...spec });

async function produce(topic: string, from: number, to: number) {
  for (const n of range(from, to)) expect(await world().a.produce(topic, { n }, { partition: n % 3 })).toBe(202);
}

async function untilCopied(topic: string, count: number) {
  await waitFor(
    `${count} records of ${topic} on b`,
    async () => (await world().b.readAll(topic)).length >= count,
    150_000,
  );
  expect(numbers(await world().b.readAll(topic))).toEqual(range(0, count));
}

describe("the API server", () => {
  const plan = { links: ["x"], active: "a", epoch: 2 };
  const cluster = { driver: "narad", endpoints: ["localhost"], adminSecretRef: { name: "x" } };
  // The operator does not watch this namespace.
  const apply = (object: object) => world().sandbox.apply([object], "default");

  test("accepts the manual's example, fills in defaults, and shows it as not yet observed", async () => {
    const { sandbox } = world();
    await sandbox.apply(
      loadAll(readFileSync(inRepository("docs/examples/narad-pair.yaml"), "utf8")) as object[],
      "default",
    );
    expect(await sandbox.get("Remote", "a-b", "default")).toMatchObject({
      spec: { maxInFlight: 16, compression: "none", rotateEvery: "90d" },
      status: { observedGeneration: -1 },
    });
  });

  test.each([
    [link("x", { lanes: 9 }), /spec\.lanes/],
    [link("x", { topics: ["a b"] }), /spec\.topics/],
    [link("x", { recoveryPointObjective: "30" }), /spec\.recoveryPointObjective/],
    [link("x", { recoveryPointObjective: "0s" }), /longer than zero/],
    [resource("Remote", "x", { clusters: ["a", "a"] }), /two different Clusters/],
    [resource("Cluster", "with.dot", cluster), /no dot/],
    [resource("Cluster", "x", { ...cluster, site: { namespace: "other" } }), /kubeconfigSecretRef/],
    [resource("FailoverPlan", "x", { ...plan, presumeLost: "a" }), /spec\.presumeLost.*cannot be the active/],
  ])("refuses a wrong resource, naming the field (%#)", async (object, message) => {
    await expect(apply(object)).rejects.toThrow(message);
  });

  test.each([
    ["FailoverPlan", plan, { active: "b" }, /raise epoch/],
    ["FailoverPlan", plan, { epoch: 1 }, /epoch cannot fall/],
    ["Cluster", cluster, { driver: "kafka" }, /driver cannot change/],
    ["Remote", { clusters: ["a", "b"] }, { clusters: ["a", "c"] }, /clusters cannot change/],
    ["ReplicationLink", link("x").spec, { remote: "other" }, /remote cannot change/],
  ] as const)("refuses an edit of a %s that would change what it is (%#)", async (kind, spec, edit, message) => {
    await apply(resource(kind, "edited", spec));
    await expect(apply(resource(kind, "edited", { ...spec, ...edit }))).rejects.toThrow(message);
  });
});

/** Leaves Clusters a and b, Remote a-b and the link "first", which the later tests build on. */
const appliedBackwards = once(async () => {
  const { sandbox, a, untilCondition } = world();
  const { regions, caPem } = sandbox;
  await sandbox.apply([link("first")]);
  await untilCondition("ReplicationLink", "first", "Ready", "RemoteMissing");
  await sandbox.apply([resource("Remote", "a-b", { clusters: ["b", "a"] })]);
  await untilCondition("Remote", "a-b", "Ready", "ClusterMissing");

  const spec = (name: string, endpoint: string) => ({
    driver: "narad",
    endpoints: [endpoint],
    adminSecretRef: { name: `${name}-late` },
    tls: { caSecretRef: { name: `${name}-late` } },
  });
  await sandbox.apply([
    resource("Cluster", "a", spec("a", `${regions.a.url}/, ${regions.a.url}`)),
    resource("Cluster", "b", spec("b", regions.b.url.replace("https://", ""))),
  ]);
  expect((await untilCondition("Cluster", "a", "Ready", "SecretMissing")).message).toContain("a-late");
  for (const name of ["a", "b"] as const) {
    const { username, password } = regions[name].admin;
    const data = { username: `${username}\n`, password: `${password}\r\n`, "ca.crt": caPem.replace(/\r?\n/g, "\r\n") };
    await sandbox.apply([secret(`${name}-late`, data)]);
  }
  await untilCondition("ReplicationLink", "first", "Ready", "SourceMissing");
  await a.createTopic("first");
  await produce("first", 0, 9);
  await untilCondition("ReplicationLink", "first", "Ready", "Running");
  await untilCopied("first", 9);
});

test("resources and Secrets may arrive in any order, written as people write them", async () => {
  await appliedBackwards();
  expect(await world().sandbox.kubectl(["get", "dr"])).toMatch(/first +True +a -> b +running/);
});

describe.concurrent("a link", () => {
  beforeAll(() => appliedBackwards());

  test("creates its targets and keeps them in step, new topics of a pattern included", async () => {
    const { sandbox, a, b } = world();
    await a.createTopic("kept.one", { retention_ms: 100 * HOUR_MS, visibility_timeout_ms: 45_000 });
    await sandbox.apply([link("kept", { topics: ["kept.*"] })]);
    const created = await waitFor("the target", () => b.topic("kept.one"));
    expect(created).toMatchObject({ retention_ms: 100 * HOUR_MS, visibility_timeout_ms: 45_000 });

    await a.request("PATCH", "/v1/topics/kept.one", { partitions: 5, retention_ms: 200 * HOUR_MS });
    await a.createTopic("kept.two");
    await waitFor("the new partitions", async () => (await a.produce("kept.one", { n: 0 }, { partition: 4 })) === 202);
    await produce("kept.two", 0, 3);
    await Promise.all([untilCopied("kept.one", 1), untilCopied("kept.two", 3)]);
    expect(await b.topic("kept.one")).toMatchObject({ partitions: 5, retention_ms: 200 * HOUR_MS });
  });

  test("shows its lag while paused, names a refused record, and counts it when skipped", async () => {
    const { sandbox, a, b, until, untilCondition } = world();
    await a.createTopic("strict");
    await b.createTopic("strict", {
      schema: { type: "object", properties: { n: { type: "integer" } }, required: ["n"] },
    });
    await sandbox.apply([link("strict", { paused: { reason: "drill" } })]);
    await a.produce("strict", { marker: "PAYLOAD-MARKER" }, { partition: 0 });
    await produce("strict", 0, 6);
    await until<Link>(
      "ReplicationLink",
      "strict",
      ({ status }) => status?.state === "paused" && status.lagRecords === 7,
    );
    expect(await b.readAll("strict")).toEqual([]);

    await sandbox.apply([link("strict")]);
    const { status } = await until<Link>("ReplicationLink", "strict", (it) => it.status?.state === "rejectedRecord");
    expect(status?.blocked).toEqual([{ topic: "strict", partition: 0, offset: 0, reason: "rejectedRecord" }]);
    await sandbox.apply([link("strict", { skip: [{ topic: "strict", partition: 0, offset: 0 }] })]);
    await untilCopied("strict", 6);
    await untilCondition("ReplicationLink", "strict", "NothingLost", "RecordsSkipped");
  });

  test("refuses a source that keeps too little, and a topic that another link copies", async () => {
    const { sandbox, a, b, untilCondition } = world();
    await a.createTopic("brief", { retention_ms: 2 * HOUR_MS });
    await sandbox.apply([link("brief"), link("second", { topics: ["first"] })]);
    expect((await untilCondition("ReplicationLink", "brief", "Stalled", "RetentionTooShort")).message).toContain(
      "at least 1d",
    );
    await untilCondition("ReplicationLink", "second", "Stalled", "TopicsOverlap");
    expect(await b.topic("brief")).toBeUndefined();
  });

  test.each([
    ["elsewhere", { endpoints: ["127.0.0.1:1"] }, "DestinationRefused"],
    ["untrusted", { tls: undefined }, "TlsFailed"],
    ["impostor", { adminSecretRef: { name: "impostor" } }, "AuthFailed"],
  ])("is not started on a Cluster that is %s", async (name, change, reason) => {
    const { sandbox, untilCondition } = world();
    const working = (await sandbox.get("Cluster", "b"))?.spec;
    await sandbox.apply([
      secret("impostor", { username: "nobody", password: "PASSWORD-MARKER" }),
      resource("Cluster", name, { ...working, ...change }),
      resource("Remote", name, { clusters: ["a", name] }),
      link(name, { remote: name }),
    ]);
    const { message } = await untilCondition("ReplicationLink", name, "Stalled", reason);
    expect(message).toContain(`Cluster ${name}`);
  });

  test("is not Ready while its source's address is mistyped, and says where it tried", async () => {
    const { sandbox, untilCondition } = world();
    const { port, close } = await startProxy({ upstreamPort: 0 });
    await close();
    const working = (await sandbox.get("Cluster", "a"))?.spec;
    await sandbox.apply([
      resource("Cluster", "mistyped", { ...working, endpoints: [`localhost:${port}`] }),
      resource("Remote", "mistyped", { clusters: ["mistyped", "b"] }),
      link("mistyped", { remote: "mistyped", source: "mistyped" }),
    ]);
    const { status, message } = await untilCondition("ReplicationLink", "mistyped", "Ready", "Unavailable");
    expect([status, message]).toEqual(["False", expect.stringContaining(`localhost:${port}`)]);
  });
});

test(BUCKET_STORY, async (context) => {
  await appliedBackwards();
  await bucketOnNarad(world(), context);
});

test("no secret or payload has reached a log, a status, an Event or a metric", async () => {
  const { sandbox, podNames } = world();
  await appliedBackwards();
  const [operator = ""] = await podNames(OPERATOR_NAMESPACE, "");
  const metrics = await (await fetch(`http://${sandbox.node.podIp(OPERATOR_NAMESPACE, operator)}:8080/metrics`)).text();
  expect(metrics).toMatch(/understudy_link_lag_records\{namespace="dr",name="first"\} 0/);
  expect(metrics).not.toMatch(/understudy_link_lag_records\{.*name="brief"/);

  const accessFiles = (await sandbox.list("Secret"))
    .flatMap(({ data }) => data?.["access.json"] ?? [])
    .map((it) => JSON.parse(atob(it)));
  expect(accessFiles.length).toBeGreaterThan(0);
  const admins = Object.values(sandbox.regions).map(({ admin }) => admin.password);
  for (const password of admins) expect(JSON.stringify(accessFiles)).not.toContain(password);
  const [replicator = ""] = await podNames("dr", "first-");
  const shown = [
    metrics,
    await (await fetch(`http://${sandbox.node.podIp("dr", replicator)}:8080/metrics`)).text(),
    sandbox.node.logs(OPERATOR_NAMESPACE, ""),
    sandbox.node.logs("dr", ""),
    await sandbox.kubectl(["get", "dr,events", "-o", "yaml"]),
  ].join("\n");
  const minted = accessFiles.flatMap((it) => [it.source.login.password, it.target.login.password, it.signingKey]);
  for (const marker of [...admins, ...minted, "PASSWORD-MARKER", "PAYLOAD-MARKER"]) expect(shown).not.toContain(marker);
});

test("deleting everything at once removes its pods and users, and leaves the topics", async () => {
  const { sandbox, a, b, podNames, events } = world();
  await appliedBackwards();
  await sandbox.kubectl(["delete", "drcluster,drremote,drlink", "--all", "--timeout=150s"]);
  await waitFor("the pods to go", async () => (await podNames("dr", "")).length === 0);
  expect((await b.users()).map(({ username }) => username)).toEqual(["admin"]);
  expect((await a.users()).map(({ username }) => username)).toEqual(["admin"]);
  expect([(await a.readAll("first")).length, (await b.readAll("first")).length]).toEqual([9, 9]);
  expect(await events("first")).toContainEqual(
    expect.objectContaining({ reason: "Deleted", message: expect.stringContaining("stay") }),
  );
});
