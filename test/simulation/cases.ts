// Histories that are written out. What a seed plays changes with the product, so a fault that one finds is kept here.
import { setTimeout as sleep } from "node:timers/promises";
import { required } from "../../common/required.ts";
import { decodeDirection } from "../../crds/schema/link-status.ts";
import type { Scene } from "./faults/fault.ts";
import { force, OUTAGES, reconnect } from "./faults/outages.ts";
import { whatIsLeft } from "./healing.ts";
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
  driver: "kafka",
  apps: [SHOP],
  brokers: 1,
  installs: 1,
  operators: 1,
  latencyMs: 25,
  secretRefreshMs: 500,
  link: {},
  plan: {},
};

const WAIT_MS = 45_000;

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

/** A case that goes on without what it waits for would test something else, so it fails instead. */
async function until({ world }: Stage, what: string, holds: () => boolean): Promise<void> {
  if (!(await world.until(holds, WAIT_MS))) world.fail("The case plays as written", `It waits until ${what}.`);
}

function untilServing(stage: Stage, side: Region): Promise<void> {
  return until(stage, `${side.name} serves`, () => side.isOpenTo(stage.app) && side.scaleOf(stage.app) > 0);
}

function untilReversedTo(stage: Stage, { name }: Region): Promise<void> {
  const target = (): string | undefined => decodeDirection(stage.person.at.link(SHOP.name).status?.direction)?.to;
  return until(stage, `the link copies to ${name}`, () => target() === name);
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
} satisfies Record<string, Script>;

export type CaseName = keyof typeof CASES;

/** In each of these the product stores records twice, as docs/kafka.md says. Once mended, a case belongs in `CASES`. */
export const KNOWN_REPEATS = {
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
} satisfies Record<string, Script>;
