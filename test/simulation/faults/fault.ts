import type { Person } from "../person.ts";
import type { App } from "../world/apps.ts";
import type { Driver } from "../world/broker.ts";
import type { Region } from "../world/region.ts";
import type { World } from "../world/world.ts";

export interface Scene {
  world: World;
  person: Person;
  /** The application that the fault concerns, if it concerns one. */
  app: App;
}

/** What to tell of it, and how to do it. Undefined if it makes no sense now. */
type Prepared = [detail: string, happen: () => unknown] | undefined;

export interface Fault {
  name: string;
  weight: number;
  /** Absent if it can befall any broker. */
  driver?: Driver;
  prepare(scene: Scene): Prepared;
}

export const fault = (name: string, weight: number, prepare: Fault["prepare"]): Fault => ({ name, weight, prepare });

export const onKafka = (it: Fault): Fault => ({ ...it, driver: "kafka" });
export const onNarad = (it: Fault): Fault => ({ ...it, driver: "narad" });

/** Usually the side that serves, which is the one that matters. */
export function victim({ world, app }: Scene): Region {
  return world.regions.find((it) => it.isOpenTo(app) && world.random.chance(0.5)) ?? world.random.pick(world.regions);
}

/** The side that the application's own administrator works on: one that is up, and serves by its own journal. */
export function inUse({ world, app }: Scene): Region | undefined {
  const serves = (side: Region): boolean => side.isOpenTo(app) && side.planRecords.get(app)?.serving === side.name;
  return world.random.pick(world.regions.filter((it) => it.isUp && serves(it)));
}
