import { required } from "../../common/required.ts";
import { decodeDirection } from "../../crds/schema/link-status.ts";
import type { Scene } from "./faults/fault.ts";
import { force, OUTAGES } from "./faults/outages.ts";
import type { Script } from "./script.ts";
import type { App } from "./world/apps.ts";
import type { Pod } from "./world/kubelet.ts";
import type { Region } from "./world/region.ts";
import type { Setting } from "./world/world.ts";

export const SHOP: App = {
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

export interface Stage extends Scene {
  a: Region;
  b: Region;
}

/** `disturb` begins once a serves the shop, and b protects it. */
export function script(disturb: (stage: Stage) => Promise<unknown>, setting: Partial<Setting> = {}): Script {
  return {
    setting: () => ({ ...PLAIN, ...setting }),
    async disturb(world, person) {
      const [a, b] = world.regions;
      await disturb({ world, person, app: required(world.apps[0], "an application"), a, b });
    },
  };
}

export function podAt({ kubelet }: Region): Pod {
  return required([...kubelet.pods.values()][0], "a replicator");
}

export function write({ world }: Stage, batches: number): void {
  for (let left = batches; left > 0; left--) for (const producer of world.producers) producer.write();
}

/** A case that goes on without what it waits for would test something else, so it fails instead. */
export async function until({ world }: Stage, what: string, holds: () => boolean): Promise<void> {
  if (!(await world.until(holds, WAIT_MS))) world.fail("The case plays as written", `It waits until ${what}.`);
}

export function untilServing(stage: Stage, side: Region): Promise<void> {
  return until(stage, `${side.name} serves`, () => side.isOpenTo(stage.app) && side.scaleOf(stage.app) > 0);
}

export function untilReversedTo(stage: Stage, { name }: Region): Promise<void> {
  const target = (): string | undefined => decodeDirection(stage.person.at.link(SHOP.name).status?.direction)?.to;
  return until(stage, `the link copies to ${name}`, () => target() === name);
}

export async function moveTo(stage: Stage, side: Region): Promise<void> {
  stage.person.ask(stage.app, side.name);
  await untilServing(stage, side);
}

/** The side's last writes are stranded. */
export async function lose(stage: Stage, side: Region, how: keyof typeof OUTAGES = "region lost"): Promise<void> {
  write(stage, 8);
  OUTAGES[how](stage, side);
  force(stage.person, stage.app, side);
  await untilServing(stage, side.other);
}
