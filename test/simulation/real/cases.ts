// Histories that are written out. What a seed plays changes with the product, so a fault that one finds is kept here.
import { setTimeout as sleep } from "node:timers/promises";
import { required } from "../../../common/required.ts";
import type { Scene } from "./faults/fault.ts";
import { force, OUTAGES } from "./faults/outages.ts";
import type { Script } from "./script.ts";
import type { App } from "./world/apps.ts";
import type { Pod } from "./world/kubelet.ts";
import type { Region } from "./world/region.ts";
import type { Setting } from "./world/world.ts";

const SHOP: App = {
  name: "shop",
  password: "the password of shop",
  links: { shop: ["shop.*"] },
  topics: { "shop.orders": 2, "shop.state": 1 },
  groups: ["shop-0"],
  usesTransactions: false,
};

const PLAIN: Setting = {
  apps: [SHOP],
  brokers: 1,
  installs: 1,
  operators: 1,
  latencyMs: 25,
  secretRefreshMs: 500,
  link: {},
  plan: {},
};

const MOVE_WITHIN_MS = 45_000;

interface Stage extends Scene {
  a: Region;
  b: Region;
}

/** `disturb` begins once a serves the shop, and b protects it. */
function script(disturb: (stage: Stage) => Promise<unknown>, setting: Partial<Setting> = {}): Script {
  return {
    setting: () => ({ ...PLAIN, ...setting }),
    async disturb(world, person) {
      const [a, b] = world.regions;
      await disturb({ world, person, app: required(world.apps[0], "an application"), a, b });
    },
  };
}

function podAt({ kubelet }: Region): Pod {
  return required([...kubelet.pods.values()][0], "a replicator");
}

function write({ world }: Stage, batches: number): void {
  for (let left = batches; left > 0; left--) for (const producer of world.producers) producer.write();
}

async function untilServing({ world, app }: Stage, side: Region): Promise<void> {
  const isServing = (): boolean => side.isOpenTo(app) && side.scaleOf(app) > 0;
  if (!(await world.until(isServing, MOVE_WITHIN_MS))) world.fail("The case plays", `${side.name} does not serve.`);
}

async function moveTo(stage: Stage, side: Region): Promise<void> {
  stage.person.ask(stage.app, side.name);
  await untilServing(stage, side);
}

/** The side's last writes are stranded. */
async function lose(stage: Stage, side: Region, how: keyof typeof OUTAGES = "region lost"): Promise<void> {
  write(stage, 8);
  OUTAGES[how](stage, side);
  force(stage.person, stage.app, side);
  await untilServing(stage, side.other);
}

export const CASES = {
  "the replicator freezes as a planned move fences its source": script(async (stage) => {
    const { world, person, app, a, b } = stage;
    const { process } = podAt(a);
    person.ask(app, b.name);
    await world.until(() => a.planRecords.get(app)?.move?.steps.at(-1)?.name === "Fence", MOVE_WITHIN_MS);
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
      await world.until(() => b.isOpenTo(app), MOVE_WITHIN_MS);
      await lose(stage, b);
    },
    { plan: { strandedRecords: "divert" } },
  ),
} satisfies Record<string, Script>;

export type CaseName = keyof typeof CASES;
