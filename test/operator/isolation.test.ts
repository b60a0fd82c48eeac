import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import type { Entry, JournalName } from "../../brokers/api/journal.ts";
import { connect } from "../../brokers/drivers.ts";
import { range } from "../../common/collections.ts";
import type { Cluster } from "../../crds/schema/cluster.ts";
import { type Remote, TAKEOVER_ANNOTATION } from "../../crds/schema/remote.ts";
import { identityOf } from "../../operator/decide/model/identity.ts";
import { BrokerProbe } from "../../operator/observe/broker/probe.ts";
import { waitFor } from "../sandbox/process.ts";
import { startTestNarad } from "../support/brokers.ts";
import { type Rig, startRig } from "./rig.ts";

/** Applied after the trouble has begun, on the same two clusters: it must start, copy, report and be forced over. */
async function expectAnotherToGoOn(rig: Rig): Promise<void> {
  await rig.addLink("healthy");
  rig.addPlan("healthy");
  await rig.a.client.produce("healthy", { n: 0 });
  await rig.untilCopied("healthy", 1);
  await rig.until("FailoverPlan", "healthy", "ChecksPass", "FailoverReady");
  rig.force("healthy");
  await waitFor("the promotion", async () => (await rig.writable(rig.b)).includes("healthy"));
}

async function journal({ b }: Rig, name: JournalName, entry: Entry): Promise<void> {
  const broker = connect(b.connection);
  await broker.journal(name).put(entry).finally(broker.close);
}

test("resources that cannot be gathered, decided, read or written hold up no other", async () => {
  const rig = await startRig();
  const { a, b, api } = rig;
  for (const name of ["garbled", "newer"]) await rig.addLink(name);
  for (const name of ["garbled", "newer"]) await rig.until("ReplicationLink", name, "Running");
  await journal(rig, "control", { key: "link/dr/garbled", version: 2 ** 50, value: "nonsense" });
  await rig.writeNewerProgress("newer");

  // As a CRD of another release could let through.
  api.put("failoverplans", "ungathered", { spec: { links: ["none"], active: "a", epoch: 1, clients: 7 } });
  await rig.addLink("undecided");
  api.put("replicationlinks", "undecided", { spec: { targetRetention: "a while" } });

  await b.client.createTopic("unreadable");
  b.standIn.intercept(({ path }) => (path === "/v1/topics/unreadable" ? { status: 500 } : undefined));
  await rig.addLink("unreadable");
  await rig.addLink("unwritten");
  await rig.addLink("forbidden");
  rig.addPlan("forbidden", { consumers: [{ kind: "Deployment", name: "private" }] });
  api.faults.answer = ({ url }) => (/unwritten\/status|deployments\/private/.test(url.pathname) ? 403 : undefined);

  const hole = await startTestNarad("c", "3.2");
  hole.standIn.intercept(() => "hang");
  onTestFinished(hole.stop);
  rig.addCluster("c", hole);
  rig.apply("Remote", "a-c", { clusters: ["a", "c"] });
  await rig.addLink("holed", { remote: "a-c" });

  await rig.until("FailoverPlan", "ungathered", "InternalError");
  await rig.until("ReplicationLink", "undecided", "InternalError");
  await rig.until("ReplicationLink", "garbled", "JournalUnreadable");
  await rig.until("ReplicationLink", "newer", "NewerFormat");
  await rig.until("ReplicationLink", "unreadable", "TopicUnavailable");
  await expectAnotherToGoOn(rig);

  await rig.until("ReplicationLink", "holed", "Unavailable");
  expect(rig.condition("FailoverPlan", "forbidden", "FailoverReady")?.message).toContain("Deployment private");
  await a.client.produce("unwritten", { n: 0 });
  await rig.untilCopied("unwritten", 1);
  expect(rig.link("unwritten")).toBeUndefined();
});

test("a link whose every change hangs holds up no other on its cluster", async () => {
  const rig = await startRig();
  const names = range(0, 100).map((n) => `hung.${n}`);
  for (const name of names) await rig.a.client.createTopic(name);
  let hung = 0;
  // Only the creation of these is so large.
  const isOfHung = (bytes: number) => bytes > 1000;
  const schema = { type: "object", description: "x".repeat(1000) };
  for (const name of names) await rig.a.client.request("PATCH", `/v1/topics/${name}`, { schema });
  rig.b.standIn.intercept(({ path, bytes }) =>
    path === "/v1/topics" && isOfHung(bytes) && ++hung ? "hang" : undefined,
  );
  rig.apply("ReplicationLink", "hung", { remote: "a-b", source: "a", topics: ["hung.*"] });
  await waitFor("a change to hang", () => hung > 0);

  await expectAnotherToGoOn(rig);
  expect(hung).toBeLessThan(names.length / 4);
});

test("topics that hang when read hold up no other on their cluster", async () => {
  const rig = await startRig();
  for (const n of range(0, 20)) await rig.a.client.createTopic(`hung.${n}`);
  let [observations, hung] = [0, 0];
  rig.a.standIn.intercept(({ path }) => {
    if (path === "/v1/users") observations++;
    return path.startsWith("/v1/topics/hung.") && ++hung ? "hang" : undefined;
  });
  rig.apply("ReplicationLink", "hung", { remote: "a-b", source: "a", topics: ["hung.*"] });
  await rig.until("ReplicationLink", "hung", "TopicUnavailable");

  [observations, hung] = [0, 0];
  await expectAnotherToGoOn(rig);
  // An observation that waited for them would ask for all twenty.
  expect(hung).toBeLessThan(observations * 10);
  rig.a.standIn.intercept(undefined);
  await waitFor("the topics to join", () => rig.link("hung")?.topics === 20);
});

test("a progress journal that cannot be read to its end holds up no forced move", async () => {
  const rig = await startRig();
  await rig.addLink("orders");
  rig.addPlan("orders");
  await rig.until("FailoverPlan", "orders", "ChecksPass", "FailoverReady");

  rig.b.standIn.intercept(({ path }) => (path.startsWith("/v1/topics/understudy.progress") ? "hang" : undefined));
  await rig.until("ReplicationLink", "orders", "ProgressBehind");
  rig.force("orders");
  await expect.poll(() => rig.writable(rig.b), { timeout: 90_000 }).toEqual(["orders"]);
});

test("a takeover does not wait for a region that is slow to be observed", async () => {
  const rig = await startRig();
  const owner = () => (rig.api.get("remotes", "a-b") as Remote).status?.owner;
  const { sinceTime } = await waitFor("the claim", () => owner()?.term === 1 && owner());
  const value = { install: "other", term: 2, sinceTime, identities: {} };
  await journal(rig, "control", { key: "owner/dr/a/b", version: 2 ** 50, value });
  await rig.until("Remote", "a-b", "Watching");
  // The observation that hangs follows one in which no resource was active, so that the Remote is behind on a.
  const { observe } = BrokerProbe.prototype;
  const slow = (rig.api.get("clusters", "a") as Cluster).status?.identity;
  const release = new AbortController();
  let [wasQuiet, hangs] = [false, false];
  const spy = vi.spyOn(BrokerProbe.prototype, "observe").mockImplementation(async function (
    this: BrokerProbe,
    ...args
  ) {
    const facts = await observe.apply(this, args);
    if (identityOf(facts) !== slow || release.signal.aborted) return facts;
    [hangs, wasQuiet] = [wasQuiet, args[1]?.length === 0];
    if (hangs) await once(release.signal, "abort");
    return facts;
  });
  onTestFinished(() => {
    release.abort();
    spy.mockRestore();
  });
  await waitFor("an observation of a to hang", () => hangs);

  rig.api.put("remotes", "a-b", { metadata: { annotations: { [TAKEOVER_ANNOTATION]: "rig/3" } } });
  await waitFor("the takeover", () => owner()?.install === "rig", 90_000);
  // Had the takeover waited until a's last facts were too old to use, a would no longer count as reachable.
  expect(rig.condition("Cluster", "a")?.reason).toBe("Reachable");
});
