import { expect, test } from "vitest";
import type { Link } from "../../../crds/schema/link.ts";
import type { Plan } from "../../../crds/schema/plan.ts";
import { planControls } from "../../demo/plan.ts";
import { keyed } from "../../kafka/stranded.ts";
import { PASSWORD, useSharedSandbox } from "../shared.ts";
import { conditionOf, resource } from "../world.ts";

const world = useSharedSandbox();

const NAME = "rides";
/** On b, a stranded key is written again in a new partition, in another old partition, and in its own partition. */
const [GROWN, MOVED, SAME] = ["rides-grown", "rides-moved", "rides-same"];
const LEDGER = "rides-ledger";

test("a failback waits for a transaction on the returned side, and for the groups that would end on a stale value", async () => {
  const { sandbox, a, b, until } = world();
  const topics = [GROWN, MOVED, SAME];
  const untilRisks = (...subjects: string[]) =>
    until<Plan>("FailoverPlan", NAME, ({ status }) => {
      const named = (status?.risks ?? []).map(({ subject }) => subject);
      return String(named.sort()) === String(subjects);
    });
  await Promise.all([
    ...[GROWN, SAME, LEDGER].map((topic) => a.createTopic(topic)),
    a.createTopic(MOVED, { partitions: 2 }),
    ...[a, b].map((side) => side.createUser(NAME, PASSWORD)),
  ]);
  await a.createAcls([{ user: NAME, resource: "topic", name: "rides-", pattern: "prefixed", operation: "all" }]);
  // Each topic is read by a group of the same name.
  for (const topic of topics) await a.commitOffsets(topic, topic, { 0: 0 });
  await sandbox.apply([
    resource("ReplicationLink", NAME, { remote: "a-b", source: "a", topics: ["rides-*"] }),
    resource("FailoverPlan", NAME, { links: [NAME], active: "a", epoch: 1 }),
  ]);
  const plan = planControls(sandbox, NAME);
  await plan.untilProtected();

  sandbox.cut("a");
  await plan.move({ active: "b", epoch: 2, presumeLost: "a" });
  for (const topic of topics) await a.produce(topic, keyed(["own=stranded", "k=stranded"]));
  const transaction = await a.openTransaction("rides-1", 300_000);
  await transaction.send(LEDGER, keyed(["t=open"]));
  await b.growTopic(GROWN, 2);
  for (const topic of topics) await b.produce(topic, keyed(["k=new"], topic === SAME ? 0 : 1));
  sandbox.heal("a");

  const blocked = await until<Link>("ReplicationLink", NAME, ({ status }) =>
    /Transaction rides-1 has/.test(`${status?.cause}`),
  );
  expect(blocked.status?.cause).toContain(`open on ${LEDGER}/0 of a`);
  expect(blocked.status?.dataAtRisk).toMatch(/plus up to \d+ stranded records? that only a has/);
  await transaction.commit();

  const held = await untilRisks(GROWN, MOVED);
  expect(held.status?.risks?.map(({ reason }) => reason)).toEqual(["StrandedRecordsReread", "StrandedRecordsReread"]);
  expect(conditionOf(held, "FailoverReady")?.status).toBe("False");
  await plan.edit({ active: "a", epoch: 3, presumeLost: null });
  await b.commitOffsets(GROWN, GROWN, { 0: 1, 1: 1 });
  expect((await untilRisks(MOVED)).status?.active).toBe("b");
  await b.commitOffsets(MOVED, MOVED, { 0: 1, 1: 1 });
  await plan.untilServing({ active: "a", epoch: 3 });
  for (const topic of [GROWN, MOVED]) expect(await a.committedOffsets(topic, topic)).toEqual({ 0: 2, 1: 1 });
  expect((await sandbox.get<Link>("ReplicationLink", NAME))?.status?.records).toMatchObject({
    waiting: 0,
    diverted: 3,
  });
});
