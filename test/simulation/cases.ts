// Histories that are written out. What a seed plays changes with the product, so a fault that one finds is kept here.
import { setTimeout as sleep } from "node:timers/promises";
import { required } from "../../common/required.ts";
import { forceOppositeSides, reconnect } from "./faults/outages.ts";
import { whatIsLeft } from "./healing.ts";
import { QUEUE_CASES } from "./queue-cases.ts";
import { RELEASED_CASES } from "./released-cases.ts";
import type { Script } from "./script.ts";
import { lose, moveTo, podAt, script, until, untilReversedTo, untilServing, write } from "./stage.ts";
import { RIVAL } from "./world/apps.ts";
import { conditionOf } from "./world/install.ts";

export const CASES = {
  ...QUEUE_CASES,

  "the replicator freezes as a planned move fences its source": script(async (stage) => {
    const { person, app, a, b } = stage;
    const { process } = podAt(a);
    person.ask(app, b.name);
    await until(stage, "the move is at Fence", () => a.planRecords.get(app)?.move?.steps.at(-1)?.name === "Fence");
    process.freeze();
    write(stage, 8);
    await sleep(10_000);
    process.thaw();
    await untilServing(stage, b);
  }),

  "the first manifest is applied again after a move": script(async (stage) => {
    const { spec } = stage.person.at.plan(stage.app);
    await moveTo(stage, stage.b);
    stage.person.reapplyPlan(stage.app, spec);
    await sleep(8000);
  }),

  "a planned move is made while the consumers are behind": script(async (stage) => {
    stage.world.pace = { produce: 1, consume: 0.3, commit: 1, batch: 1 };
    await moveTo(stage, stage.b);
  }),

  "a region is lost while its consumers are behind": script(async (stage) => {
    stage.world.pace = { produce: 1, consume: 0.1, commit: 1, batch: 1 };
    await sleep(6000);
    await lose(stage, stage.a);
  }),

  "copies that were on their way arrive after a forced move": script(async (stage) => {
    await lose(stage, stage.a, "region cut off");
  }),

  "a replicator is killed with copies that it has not journalled": script(async (stage) => {
    write(stage, 8);
    await sleep(300);
    stage.a.kubelet.kill(podAt(stage.a));
  }),

  "a replicator freezes for a minute": script(async ({ a }) => {
    podAt(a).process.freeze();
    await sleep(60_000);
  }),

  "the source restarts while its topics are idle": script(async ({ world, a }) => {
    world.pace.produce = 0;
    await sleep(2000);
    a.kafka.stop();
    await sleep(2000);
  }),

  "the survivor's leaders change before the lost side returns": script(async (stage) => {
    await lose(stage, stage.a);
    write(stage, 8);
    for (const partition of stage.b.kafka.state.topics.partitions) partition.elect();
    write(stage, 8);
  }),

  "a move is forced back before its link has reversed, and nothing more is written": script(
    async (stage) => {
      const { world, person, app, b } = stage;
      world.pace.produce = 0;
      person.ask(app, b.name);
      await until(stage, "b is open", () => b.isOpenTo(app));
      await lose(stage, b);
    },
    { plan: { strandedRecords: "divert" } },
  ),

  "each side is lost twice, as soon as its link has reversed": script(async (stage) => {
    const { world, a, b } = stage;
    for (const side of [a, b, a, b]) {
      await lose(stage, side);
      reconnect(world, side);
      await untilReversedTo(stage, side);
      await sleep(world.random.pick([1, 1000, 2000, 3000]));
    }
  }),

  "the survivor is wiped before the lost side returns": script(async (stage) => {
    const { world, a, b } = stage;
    await lose(stage, a);
    write(stage, 8);
    b.kafka.stop();
    await sleep(35_000);
    world.removing(b, "wiped", () => b.wipe());
  }),

  "the second region is lost while the first one's stranded records are recovered": script(async (stage) => {
    const { world, a, b } = stage;
    await lose(stage, a);
    reconnect(world, a);
    const stranded = [...a.holdings(stage.app)].filter((it) => !b.holdings(stage.app).has(it));
    await until(stage, "a stranded record is recovered", () => stranded.some((it) => b.holdings(stage.app).has(it)));
    await lose(stage, b);
  }),

  "a zombie thaws after a move there and back": script(async (stage) => {
    const { world, person, app, a, b } = stage;
    const pod = podAt(a);
    write(stage, 8);
    await sleep(world.random.pick([1, 2, 10]));
    pod.process.freeze();
    a.kubelet.abandon(pod);
    for (const side of [b, a]) {
      await moveTo(stage, side);
      await until(stage, "the shop is protected", () => !whatIsLeft(person.at, app, true));
    }
    pod.process.thaw();
    await sleep(5000);
  }),

  "regions are lost again and again, each time just as something is recovered": script(async (stage) => {
    const { world, person, app } = stage;
    for (let left = 4; left > 0; left--) {
      const side = world.random.pick(world.regions);
      write(stage, 12);
      await lose(stage, side, world.random.pick(["region lost", "region cut off"] as const));
      write(stage, 4);
      reconnect(world, side);
      const isRecovering = (): boolean => Boolean(person.at.link(app.name).status?.records?.waiting);
      await world.until(() => isRecovering() && side.other.kubelet.pods.size > 0, 15_000);
      await sleep(world.random.pick([1, 300, 700, 1200, 2000]));
    }
  }),

  "each install forces the side that it can reach": script(
    async (stage) => {
      const { world, a, b } = stage;
      const near = world.random.pick([a, b]);
      forceOppositeSides(stage, near);
      await sleep(world.random.pick([3000, 5000, 8000, 20_000]));
    },
    { installs: 2 },
  ),

  "a rival opens the standby, and does so again": script(async (stage) => {
    const { world, person, app, b } = stage;
    for (let left = 2; left > 0; left--) {
      await sleep(20_000);
      world.tell({ is: "fault", name: "a rival opens the standby" });
      b.broker.grant(app);
      b.audit({ is: "aclsChanged", user: RIVAL });
    }
    const isNamed = (): boolean => conditionOf(person.at.plan(app), "FailoverReady")?.reason === "RightsReturned";
    if (!(await world.until(isNamed, 12_000)))
      world.fail("6. Status never reads healthier than is known", "The plan does not name the rival.");
  }),

  "an ousted install reaches the new serving site before its broker": script(
    async (stage) => {
      const { world, app, a, b } = stage;
      const { machine } = required(world.installs[0], "an install");
      forceOppositeSides(stage, a);
      await untilServing(stage, b);
      machine.pathTo(b.site).heal();
      if (await world.until(() => b.scaleOf(app) === 0 || b.aliasOf(app) !== b.name, 10_000))
        world.fail("7. Only a person moves traffic", "The ousted install has undone the move at the site of b.");
    },
    { installs: 2 },
  ),

  ...RELEASED_CASES,
} satisfies Record<string, Script>;

export type CaseName = keyof typeof CASES;
