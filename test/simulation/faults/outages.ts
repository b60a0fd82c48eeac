// Losing a side, or the way to it.
import { setTimeout as sleep } from "node:timers/promises";
import { range } from "../../../common/collections.ts";
import type { Path } from "../../memory-kafka/network/path.ts";
import type { Person } from "../person.ts";
import type { App } from "../world/apps.ts";
import { conditionOf } from "../world/install.ts";
import type { Region } from "../world/region.ts";
import type { World } from "../world/world.ts";
import { type Fault, fault, type Scene, victim } from "./fault.ts";

const betweenRegions = ({ machine, broker, other }: Region): Path[] => [
  other.broker.pathFrom(machine),
  broker.pathFrom(other.machine),
];

function pathsTo({ installs }: World, region: Region): Path[] {
  const fromInstalls = installs.flatMap(({ machine }) => [
    region.broker.pathFrom(machine),
    machine.pathTo(region.site),
  ]);
  return [...betweenRegions(region), ...fromInstalls];
}

function cut(paths: Path[]): void {
  for (const path of paths) path.blackHole();
}

export function reconnect(world: World, region: Region): void {
  region.broker.heal();
  region.kubelet.start();
  for (const path of pathsTo(world, region)) path.heal();
}

export function force(person: Person, app: App, lost: Region, keepsEpoch = false): void {
  if (keepsEpoch && person.at.plan(app).spec.active === lost.other.name)
    person.editPlan(app, { presumeLost: lost.name });
  else person.ask(app, lost.other.name, lost.name);
}

/** The ways of losing a side. In the last three, its own clients still reach it. */
export const OUTAGES = {
  "region lost": ({ world }, region) => {
    cut(pathsTo(world, region));
    region.broker.stop();
    region.kubelet.stop();
  },
  "broker lost": (_, { broker }) => broker.stop(),
  "operator cut off from a broker": ({ person }, { broker }) => broker.pathFrom(person.at.machine).blackHole(),
  "regions cut off from each other": (_, region) => cut(betweenRegions(region)),
  "region cut off": ({ world }, region) => cut(pathsTo(world, region)),
} satisfies Record<string, (scene: Scene, region: Region) => void>;

/** The last writes before an outage are the ones that are stranded. */
function strike(scene: Scene, how: keyof typeof OUTAGES, region: Region): void {
  const { producers, random } = scene.world;
  for (const _ of range(0, random.below(4))) for (const producer of producers) producer.write();
  OUTAGES[how](scene, region);
}

/** The install that the person works with reaches only `near`. The other takes over, and reaches only the other side. */
export function forceOppositeSides({ world, person, app }: Scene, near: Region): void {
  const first = person.at;
  for (const region of world.regions) reconnect(world, region);
  for (const install of [first, ...world.installs.filter((it) => it !== first)]) {
    const far = install === first ? near.other : near;
    cut([far.broker.pathFrom(install.machine), install.machine.pathTo(far.site)]);
    if (install !== first) person.takeOver(install);
    person.ask(app, far.other.name, far.name, [install]);
  }
}

const WAYS = Object.keys(OUTAGES) as (keyof typeof OUTAGES)[];

export const OF_SIDES: Fault[] = [
  ...WAYS.map((how) =>
    fault(how, 1, (scene) => {
      const region = victim(scene);
      return [region.name, () => strike(scene, how, region)];
    }),
  ),
  fault("operator cut off from a site", 1, (scene) => {
    const { name, site } = victim(scene);
    return [name, () => scene.person.at.machine.pathTo(site).blackHole()];
  }),
  fault("disaster and forced move", 7, (scene) => {
    const { world, person } = scene;
    const [lost, how, waitsForIt] = [victim(scene), world.random.pick(WAYS), world.random.chance(0.6)];
    const happen = async (): Promise<void> => {
      reconnect(world, lost.other);
      strike(scene, how, lost);
      await sleep(world.random.pick([1, 1, 2000]));
      for (const app of world.apps) force(person, app, lost, world.random.chance(0.7));
      if (waitsForIt) await world.until(() => world.apps.every((app) => lost.other.scaleOf(app) > 0), 45_000);
    };
    return [`${how}, ${lost.name}`, happen];
  }),
  fault("outages end", 7, ({ world }) => {
    const regions = world.regions.filter(() => world.random.chance(0.8));
    const happen = (): void => {
      for (const region of regions) reconnect(world, region);
    };
    return regions.length > 0 ? [regions.map(({ name }) => name).join(" and "), happen] : undefined;
  }),
  fault("a silent side is presumed lost", 3, ({ world, person, app }) => {
    const isSilent = (it: Region): boolean => !it.isUp || conditionOf(person.at.cluster(it))?.status !== "True";
    const lost: Region | undefined = world.random.pick(world.regions.filter(isSilent));
    return lost && [`${app.name}, ${lost.name}`, () => force(person, app, lost, world.random.chance(0.7))];
  }),
  fault("cluster returns empty", 4, ({ world }) => {
    const on = world.regions.find(({ isUp }) => !isUp);
    const happen = async (on: Region): Promise<void> => {
      // Rebuilding takes longer than any call, and than an observation lasts.
      await sleep(35_000);
      world.removing(on, "wiped", () => on.wipe());
      reconnect(world, on);
    };
    return on && !world.regions.some(({ wasWiped }) => wasWiped) ? [on.name, () => happen(on)] : undefined;
  }),
  fault("each install forces the side that it can reach", 4, (scene) => {
    const { world, person, app } = scene;
    const near = world.random.pick(world.regions);
    if (world.installs.length < 2) return undefined;
    return [`${app.name}, ${person.at.name} reaches ${near.name}`, () => forceOppositeSides(scene, near)];
  }),
];
