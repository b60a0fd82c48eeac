import pLimit from "p-limit";
import { expect } from "vitest";
import { allOf } from "../../common/all-of.ts";
import { range } from "../../common/collections.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import { describeStatuses, planControls } from "../demo/plan.ts";
import { conditionOf, resource, useWorld } from "../e2e/world.ts";
import { pairManifest } from "../sandbox/apps/manifest.ts";
import type { Broker } from "../sandbox/driver.ts";
import { waitFor } from "../sandbox/process.ts";
import { pulsarClient } from "../sandbox/pulsar/client.ts";
import { slowTest, TOO_SLOW } from "./slow.ts";
import { pulsarSockets, textsOf } from "./sockets.ts";

function clientFor({ directUrl, admin }: Broker) {
  return { ...pulsarClient(directUrl, admin), ...pulsarSockets(directUrl, admin) };
}

const world = useWorld({ driver: "pulsar" }, clientFor, TOO_SLOW);

const PATIENCE_MS = 240_000;
const TOPICS = range(0, 100).map((number) => `public/default/many-${number}`);
const ONE_MORE = "public/default/many-more";

const forEachTopic = <T>(work: (topic: string) => Promise<T>) => allOf(pLimit(8), TOPICS, work);
const recordsOf = (topic: string) => range(0, 3).map((number) => `${number} of ${topic}`);
const secondsSince = (fromMs: number) => Math.round((performance.now() - fromMs) / 1000);

async function untilPlan<T>(what: string, find: (plan: Plan) => T): Promise<NonNullable<T>> {
  const { sandbox } = world();
  const probe = async () => {
    const plan = await sandbox.get<Plan>("FailoverPlan", "many");
    return plan && find(plan);
  };
  return waitFor<T | undefined>(what, probe, PATIENCE_MS).catch(async (error) => {
    throw new Error(`${error.message}\n${await describeStatuses(sandbox)}`);
  });
}

const untilProtected = () =>
  untilPlan("the plan to be protected", (plan) =>
    ["Ready", "FailoverReady"].every((type) => conditionOf(plan, type)?.status === "True"),
  );

slowTest("a link takes 100 topics, refuses one more, and moves them with their records and positions", async () => {
  const { sandbox, a, b, until, untilCondition } = world();
  await sandbox.apply(pairManifest(sandbox));
  await forEachTopic(async (topic) => {
    await a.createTopic(topic);
    await a.subscribe(topic, "ledger");
    await a.produce(topic, recordsOf(topic));
  });
  // A namespace's permissions are one document, and writes to it at the same time conflict.
  for (const topic of TOPICS) await a.grant(topic, "app", ["produce"]);

  const appliedMs = performance.now();
  await sandbox.apply([
    resource("ReplicationLink", "many", { remote: "a-b", source: "a", topics: ["public/default/many-*"] }),
    resource("FailoverPlan", "many", { links: ["many"], active: "a", epoch: 1 }),
  ]);
  await untilProtected();
  console.log(`100 topics were protected after ${secondsSince(appliedMs)} s.`);

  await until<Link>("ReplicationLink", "many", ({ status }) => status?.topics === TOPICS.length);
  await a.createTopic(ONE_MORE);
  await a.subscribe(ONE_MORE, "ledger");
  const { message } = await untilCondition("ReplicationLink", "many", "Stalled", "TooManyTopics");
  expect(message).toContain(ONE_MORE);
  expect(await b.topics("public/default")).not.toContain(`persistent://${ONE_MORE}`);
  await a.call("DELETE", `persistent/${ONE_MORE}?force=true`);
  await untilCondition("ReplicationLink", "many", "Ready", "True");
  await untilProtected();

  await forEachTopic((topic) => a.consume(topic, "ledger", 1));
  const editedMs = performance.now();
  await planControls(sandbox, "many").edit({ active: "b", epoch: 2, presumeLost: null });
  const pause = await untilPlan("b to serve", ({ status }) =>
    status?.active === "b" ? (status.move ?? status.history?.[0])?.writePause : undefined,
  );
  console.log(
    `A planned move of 100 topics paused writes for ${pause}, and b served after ${secondsSince(editedMs)} s.`,
  );

  const owed = await forEachTopic(async (topic) => textsOf(await b.consume(topic, "ledger", 2)));
  expect(owed).toEqual(TOPICS.map((topic) => recordsOf(topic).slice(1)));
});
