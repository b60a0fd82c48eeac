import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import type { Link } from "../../../crds/schema/link.ts";
import type { NewRecord } from "../../sandbox/kafka/client.ts";
import { runPlugin, verify } from "../../sandbox/plugin.ts";
import { waitFor } from "../../sandbox/process.ts";
import { useSharedSandbox } from "../shared.ts";
import { resource } from "../world.ts";

const world = useSharedSandbox();

const NAME = "audit";
const TOPICS = ["audit-busy", "audit-changed", "audit-doubled", "audit-dropped", "audit-keys", "audit-read"] as const;
const [BUSY, CHANGED, DOUBLED, DROPPED, KEYS, READ] = TOPICS;
const PAYLOAD = "PAYLOAD-MARKER";

// The link has no plan, which would put back what the test does to the standby.
test("verify finds nothing under traffic, and then a dropped, a changed and a doubled record and a moved position", async () => {
  const { sandbox, a, b, until, untilCondition, podNames } = world();
  const beganMs = Date.now();
  const record = (n: number, value = `${PAYLOAD}-${n}`): NewRecord => ({
    key: `${PAYLOAD}${n}`,
    value,
    timestamp: beganMs + n,
  });
  for (const topic of TOPICS)
    await a.createTopic(topic, { configs: { "cleanup.policy": topic === KEYS ? "compact" : "delete" } });
  // The aborted record and its marker make the offsets differ between the sides.
  const transaction = await a.openTransaction();
  for (const topic of TOPICS) await transaction.send(topic, [record(9)]);
  await transaction.abort();
  for (const topic of TOPICS) {
    await waitFor("the marker", async () => (await a.bounds(topic)).end === 2);
    await a.produce(topic, [record(0), record(1), record(2), record(3)]);
  }
  await a.commitOffsets("audit-reader", READ, { 0: 4 });
  await a.commitOffsets("audit-busy", BUSY, { 0: 2 });
  await sandbox.apply([
    resource("ReplicationLink", NAME, { remote: "a-b", source: "a", topics: ["audit-*"], groups: ["audit-*"] }),
  ]);
  await untilCondition("ReplicationLink", NAME, "FollowingAcks", "True");
  await waitFor("the position", async () => (await b.committedOffsets("audit-reader", READ))[0] === 2);

  let isBusy = true;
  const verifiersAcls = new Set<string>();
  const traffic = (async () => {
    for (let n = 10; isBusy; n++) {
      const [[offset = 0]] = await Promise.all([a.produce(BUSY, [record(n)]), a.produce(KEYS, [record(0, `${n}`)])]);
      await a.commitOffsets("audit-busy", BUSY, { 0: offset });
      for (const { user, resource, name, operation } of [...(await a.acls()), ...(await b.acls())])
        if (user.startsWith("repl-verify-"))
          verifiersAcls.add(`${operation} ${resource} ${name.replace(/\.dr\.audit\..*/, "")}`);
      await sleep(100);
    }
  })();
  const first = await runPlugin(sandbox, `verify ${NAME} --partitions --timeout 2m`).finally(() => {
    isBusy = false;
  });
  await traffic;
  expect(first).toMatchObject({ code: 0, out: expect.stringContaining("SAME") });
  expect
    .soft(first.out)
    .toMatch(/Compared 6 partitions and 2 positions[\s\S]*audit-read\/0 +same +4 +(\w{12}) +4 +\1\n/);
  expect
    .soft([...verifiersAcls].sort())
    .toEqual([
      "describe group audit-",
      ...TOPICS.map((topic) => `read topic ${topic}`),
      "write topic understudy.progress",
    ]);

  await Promise.all([DROPPED, CHANGED].map((topic) => b.deleteRecords(topic, { 0: 1 })));
  await b.produce(CHANGED, [record(0, "changed")]);
  await b.produce(DOUBLED, [record(2)]);
  await b.commitOffsets("audit-reader", READ, { 0: 3 });
  const [second, status] = await Promise.all([
    verify(sandbox, `${NAME} --max-lag 3s`),
    runPlugin(sandbox, `status ${NAME} --topics`),
  ]);
  expect.soft(second).toMatchObject({ code: 3, result: "different" });
  expect.soft(second.findings).toMatchObject([
    { kind: "changed", topic: CHANGED, cluster: "a", offset: 2 },
    { kind: "doubled", topic: DOUBLED, cluster: "b", offset: 4 },
    { kind: "missing", topic: DROPPED, cluster: "a", offset: 2 },
    { kind: "positionAhead", group: "audit-reader", offset: 3 },
  ]);
  expect.soft(status.out).toMatch(/audit-read +a +0 +0 +0 records[\s\S]*audit-reader +audit-read +2 +1 +4 +3\n/);

  const link = await until<Link>(
    "ReplicationLink",
    NAME,
    (it) => !it.status?.verification?.needsCleanup && !it.status?.verification?.partitions,
  );
  expect([link.status?.topicReport, link.status?.verification?.findings?.length]).toEqual([undefined, 1]);
  const { namespace } = sandbox.regions.a;
  const logs = sandbox.node.logs(namespace, `${NAME}-verify-`);
  expect(JSON.stringify([first, second, status, link, logs])).not.toContain(PAYLOAD);
  for (const side of [a, b]) expect(JSON.stringify(await side.acls())).not.toContain("repl-verify-");
  await waitFor("the verifier's pod to go", async () => (await podNames(namespace, `${NAME}-verify-`)).length === 0);
});
