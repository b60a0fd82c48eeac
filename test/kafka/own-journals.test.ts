import { randomBytes } from "node:crypto";
import { inspect } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import type { Broker } from "../../brokers/api/broker.ts";
import { connect } from "../../brokers/drivers.ts";
import { Session } from "../../brokers/kafka/connection/session.ts";
import { FETCH } from "../../brokers/kafka/protocol/record-apis.ts";
import { range } from "../../common/collections.ts";
import { ProgressReader } from "../../operator/observe/broker/progress/reader.ts";
import { linkRecordKey } from "../../pod-contract/link-record.ts";
import { ownScope, sharedScope } from "../../pod-contract/own-journal.ts";
import { progressKey } from "../../pod-contract/progress.ts";
import { PodJournals } from "../../replicator/journals.ts";
import { waitFor } from "../sandbox/process.ts";
import { sharedKafka, type TestKafka, uniqueKafkaName } from "../support/kafka.ts";
import { beatOf, controlOf, journalOf, recordOf } from "../support/recorded-links.ts";

let kafka: TestKafka;
let admin: Broker;
beforeAll(async () => {
  kafka = await sharedKafka("b");
  admin = connect(kafka.connection);
  await Promise.all([admin.journal("control").create(), admin.journal("progress").create()]);
});
afterAll(() => admin.close().then(kafka.stop));

const own = (link: string) => admin.journal("progress", ownScope(link, recordOf(link)));

function newLink(): string {
  const link = `test/${uniqueKafkaName("link")}`;
  onTestFinished(() => own(link).destroy?.());
  return link;
}

/** An operator in charge of these links, once it has created their journals. */
async function operatorOf(links: string[]) {
  const broker = connect(kafka.connection);
  onTestFinished(broker.close);
  const control = controlOf(Object.fromEntries(links.map((link) => [link, recordOf(link)])));
  // The reader looks at the control journal again before it refuses an entry, and the shared one lacks these links.
  const journal = (name, scope) => (name === "control" ? { read: async () => control } : broker.journal(name, scope));
  const reader = new ProgressReader({ journal }, () => {});
  const read = () => reader.read(control, true);
  const exists = (link: string) =>
    own(link)
      .read()
      .then(Boolean, () => false);
  for (const link of links) await waitFor("the link's journal", () => read().then(() => exists(link)));
  const until = (link: string, version: number) =>
    waitFor(`version ${version}`, async () => {
      const facts = await read();
      return facts.progress.get(progressKey(link, 0))?.version === version && facts;
    });
  return { read, until };
}

test("the operator creates the links' journals, and reads them all with one request", async () => {
  const links = range(0, 6).map(newLink);
  const { until, read } = await operatorOf(links);
  await Promise.all(links.map((link) => own(link).put(beatOf(link, 1))));
  for (const link of links) await until(link, 1);

  const call = vi.spyOn(Session.prototype, "call");
  onTestFinished(() => call.mockRestore());
  const fetches = () => call.mock.calls.filter(([api]) => api === FETCH).map((it) => inspect(it[1], { depth: 4 }));
  await waitFor("a fetch of every journal", async () => {
    await read();
    return fetches().some((topics) => links.every((link) => topics.includes(journalOf(link))));
  });
});

test("a flooded journal is behind while another link's is current, and its genuine entry outlasts the flood", async () => {
  const [calm, flooded] = [newLink(), newLink()];
  const { until, read } = await operatorOf([calm, flooded]);
  await own(flooded).put(beatOf(flooded, 1));
  await until(flooded, 1);
  const [journal, value] = [own(flooded), randomBytes(9000).toString("base64")];
  await Promise.all(
    range(0, 800).map((n) => journal.put({ key: progressKey(flooded, n % 40), version: 2 + n, value })),
  );

  await waitFor("the flood to be noticed", async () => (await read()).ownJournals?.get(flooded)?.behind);
  await own(calm).put(beatOf(calm, 1));
  const facts = await until(calm, 1);
  expect([facts.ownJournals?.get(calm)?.behind, facts.progress.get(progressKey(flooded, 0))?.version]).toEqual([
    undefined,
    1,
  ]);

  // Compaction keeps a key's last record, so the operator writes the genuine entry again.
  await waitFor("the genuine entry to be last", async () => {
    await read();
    const end = (await kafka.client.read(journalOf(flooded), 0)).at(-1);
    return String(end?.value).includes('"version":1,');
  });
});

test("a pod with a login as the first release's manual gave it uses the shared journal, until it may use its own", async () => {
  const link = newLink();
  const login = { username: uniqueKafkaName("given"), password: "given-password" };
  const allow = (name: string) =>
    kafka.client.createAcls([{ user: login.username, resource: "topic", name, operation: "all" }]);
  await Promise.all([own(link).create(), kafka.client.createUser(login.username, login.password)]);
  await allow("understudy.progress");
  const broker = connect({ ...kafka.connection, login });
  onTestFinished(broker.close);
  const shared = admin.journal("progress", sharedScope(link));
  await shared.put(beatOf(link, 1));
  const record = recordOf(link, []);

  const pod = new PodJournals(broker, link);
  const found = await waitFor("the login to work", () => pod.readProgress(record));
  await pod.put(beatOf(link, 2));
  const versionIn = async (journal = shared) => (await journal.read()).get(progressKey(link, 0))?.version;
  expect([found.size, await versionIn(), await versionIn(own(link))]).toEqual([1, 2, undefined]);

  await allow(journalOf(link));
  let version = 2;
  await waitFor("a pod to use its own journal", async () => {
    const next = new PodJournals(broker, link);
    await next.readProgress(record);
    await next.put(beatOf(link, ++version));
    return (await versionIn(own(link))) === version;
  });
  expect(await versionIn()).toBe(version - 1);

  await shared.forget?.([progressKey(link, 0)]);
  await own(link).destroy?.();
  expect(await versionIn()).toBeUndefined();
  await waitFor("the topic to go", () =>
    own(link)
      .read()
      .then(
        () => false,
        ({ code }) => code === "topicMissing",
      ),
  );
});

test("a pod's watch of its orders outlasts other links' orders, and ends with its own", async () => {
  const [link, other] = [newLink(), newLink()];
  const broker = connect(kafka.connection);
  const stop = new AbortController();
  onTestFinished(() => {
    stop.abort();
    return broker.close();
  });
  const order = (to: string, version: number) =>
    admin.journal("control").put({ key: linkRecordKey(to), version, value: {} });
  const { control } = new PodJournals(broker, link);
  await order(link, 1);
  await control.read();

  const seenOnWaking = control.untilChanged?.(stop.signal).then(() => control.read());
  for (const version of range(1, 20)) await order(other, version);
  await order(link, 2);
  expect([...((await seenOnWaking)?.values() ?? [])]).toEqual([{ key: linkRecordKey(link), version: 2, value: {} }]);
});
