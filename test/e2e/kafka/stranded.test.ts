import { expect, test } from "vitest";
import { divertedTopic } from "../../../brokers/api/model/diverted-topics.ts";
import type { Link } from "../../../crds/schema/link.ts";
import { planControls } from "../../demo/plan.ts";
import { valuesOf } from "../../kafka/harness.ts";
import { keyed } from "../../kafka/stranded.ts";
import { type Acl, kafkaClient } from "../../sandbox/kafka/client.ts";
import { waitFor } from "../../sandbox/process.ts";
import { inRepository } from "../../sandbox/repository.ts";
import { run } from "../../sandbox/run.ts";
import { PASSWORD, useSharedSandbox } from "../shared.ts";
import { resource } from "../world.ts";

const world = useSharedSandbox();

const NAME = "tills";
const [SALES, PRICES, REPARTITION] = ["till-sales", "till-prices", "till-totals-repartition"];
const PROBE = "till-probes";
const LOGIN = { username: "till", password: PASSWORD };

test("stranded records are delivered or diverted, and the diverted outlast a failback until a person deals with them", {
  timeout: 450_000,
}, async () => {
  const { sandbox, a, b, until } = world();
  const program = [process.execPath, inRepository("dist/cmd/kubectl-understudy.js")];
  const plugin = (line: string) => run([...program, ...line.split(" ")], { env: { KUBECONFIG: sandbox.kubeconfig } });
  const untilLink = (isSo: (status: NonNullable<Link["status"]>) => unknown) =>
    until<Link>("ReplicationLink", NAME, ({ status }) => Boolean(status && isSo(status)));
  const readAsTill = (on: "a" | "b", topic: string) => {
    const client = kafkaClient(sandbox.regions[on].directUrl.split(","), LOGIN);
    return client.read(topic).then(valuesOf).finally(client.close);
  };

  await Promise.all([
    a.createTopic(SALES),
    a.createTopic(PROBE),
    a.createTopic(PRICES, { configs: { "cleanup.policy": "compact" } }),
    a.createTopic(REPARTITION),
    ...[a, b].map((side) => side.createUser(LOGIN.username, PASSWORD)),
  ]);
  const rights: Acl = { user: LOGIN.username, resource: "topic", name: "till-", pattern: "prefixed", operation: "all" };
  await a.createAcls([rights]);
  await sandbox.apply([
    resource("ReplicationLink", NAME, { remote: "a-b", source: "a", topics: ["till-*"], exclude: ["*.stranded"] }),
    resource("FailoverPlan", NAME, { links: [NAME], active: "a", epoch: 1 }),
  ]);
  const plan = planControls(sandbox, NAME);
  await plan.untilProtected();

  await sandbox.patch("ReplicationLink", NAME, { spec: { paused: { reason: "to strand records" } } });
  await untilLink(({ state }) => state === "paused");
  // The pod obeys a moment after the link says so. A record that stays uncopied shows that it has.
  await waitFor(
    "the pod to pause",
    async () => {
      await a.produce(PROBE, keyed(["probe"]));
      return ((await sandbox.get<Link>("ReplicationLink", NAME))?.status?.lagSeconds ?? 0) >= 3;
    },
    60_000,
  );
  const uncopied = (await a.read(PROBE)).length - (await b.read(PROBE)).length;
  await a.produce(SALES, keyed(["k1=stranded", "k2=stranded", "no key"]));
  await a.produce(PRICES, keyed(["tea=stranded"]));
  await a.produce(REPARTITION, keyed(["r=processed", "r=processed too", "r=in transit"]));
  await a.deleteRecords(REPARTITION, { 0: 2 });
  await plan.move({ active: "b", epoch: 2, presumeLost: "a" });
  await b.produce(SALES, keyed(["k1=new"]));
  await b.produce(PRICES, keyed(["tea=new"]));
  await sandbox.patch("ReplicationLink", NAME, { spec: { paused: null } });
  await plan.untilProtected();

  const { status } = await untilLink(({ diverted = [] }) => diverted.filter(({ id }) => id).length === 3);
  expect(status?.records).toMatchObject({
    stranded: 5 + uncopied,
    delivered: 2 + uncopied,
    diverted: 3,
    lost: 0,
    waiting: 0,
    dropped: 0,
  });
  expect(valuesOf(await b.read(SALES))).toEqual(["k1=new", "k2=stranded", "no key"]);
  expect(await readAsTill("b", divertedTopic(SALES))).toEqual(["k1=stranded"]);
  expect(await plugin(`status ${NAME}`)).toContain(divertedTopic(SALES));
  await waitFor("the Event", async () => (await sandbox.kubectl(["get", "events"])).includes(divertedTopic(SALES)));

  await plan.move({ active: "a", epoch: 3, presumeLost: null });
  await plan.untilProtected();
  expect(await readAsTill("a", divertedTopic(SALES))).toEqual(["k1=stranded"]);
  expect(await plugin("stranded")).toMatch(/tills +till-sales +1 +held +a /);

  await plugin(`stranded deliver ${NAME} --yes`);
  await plugin(`stranded discard ${NAME} --yes`);
  await plan.untilProtected();
  for (const side of [a, b]) {
    const last = async (topic: string) => valuesOf(await side.read(topic)).at(-1);
    await waitFor(
      "the deliveries",
      async () => `${await last(SALES)} ${await last(PRICES)}` === "k1=stranded tea=stranded",
    );
    expect((await side.topics()).filter((name) => name.startsWith(divertedTopic("till-")))).toEqual([]);
    expect(await side.acls({ name: divertedTopic(SALES), user: LOGIN.username })).toEqual([]);
  }

  expect(await sandbox.kubectl(["get", "events", `--field-selector=involvedObject.name=${NAME}`])).not.toContain(
    "Forbidden",
  );

  // The first release left its diverted records under this name, perhaps on the standby alone.
  await b.createTopic(`${SALES}.stranded`);
  await b.produce(`${SALES}.stranded`, keyed(["k3=from before"]));
  await untilLink(({ diverted }) => diverted?.[0]?.id);
  expect(await readAsTill("a", divertedTopic(SALES))).toEqual(["k3=from before"]);
});
