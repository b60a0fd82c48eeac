import { type Listener, MISHAPS } from "./events.ts";
import { FAULTS, type Fault } from "./faults.ts";
import { heal } from "./healing.ts";
import { protectedWorld } from "./model/prepared.ts";
import { BROKER_KINDS, type World } from "./model/world.ts";
import { Person } from "./person.ts";
import { PROMISES } from "./promises/all.ts";
import { Broken } from "./promises/broken.ts";
import { Random } from "./random.ts";

/** Between two faults: from none to about a whole move. */
const ROUNDS_BETWEEN = [0, 1, 2, 3, 5, 8, 12, 18, 26];

export interface Failure {
  seed: number;
  promise: string;
  why: string;
}

/** Each seed leaves out some faults altogether, so that the others can pile up. */
function faultsOf(random: Random): Fault[] {
  return FAULTS.filter(() => random.chance(0.7)).flatMap((fault) => Array<Fault>(fault.weight).fill(fault));
}

function disturb(world: World, person: Person): void {
  const { random } = world;
  for (const name of MISHAPS) world.rates[name] = random.pick([0, 0, 0.02, 0.12]);
  world.application.pace = { produce: random.pick([0.15, 0.5]), consume: random.pick([0.05, 0.2, 0.6]) };
  if (random.chance(0.5)) person.editPlan({ strandedRecords: random.pick(["deliver", "divert"] as const) });
  world.round();

  const faults = faultsOf(random);
  for (let left = 2 + random.below(7), tries = 0; left > 0 && tries < 50; tries++) {
    const { name, prepare } = random.pick(faults);
    const [detail, happen] = prepare(world, person) ?? [];
    if (!happen) continue;
    left--;
    world.tell({ is: "fault", name, detail });
    happen();
    // Little can change once the operator has nothing to do.
    for (let rounds = random.pick(ROUNDS_BETWEEN), idle = 0; rounds > 0 && idle < 4; rounds--) {
      world.round();
      idle = world.installs.some(({ busy }) => busy) ? 0 : idle + 1;
    }
  }
}

/** Plays one seed. `watcher` gives a listener that hears each tick before the checkers do. */
export function simulate(seed: number, positionSyncer: (world: World) => Listener): Failure | undefined {
  const random = new Random(seed);
  const kind = random.pick(BROKER_KINDS);
  const replicas = kind !== "native" && random.chance(0.25) ? 2 : 1;
  const world = protectedWorld(kind, replicas, random.chance(0.2) ? 2 : 1, random);
  world.listeners.push(positionSyncer(world));
  for (const [promise, checker] of Object.entries(PROMISES)) {
    const broken = (why: string): never => {
      throw new Broken(promise, why);
    };
    world.listeners.push(checker(world, broken));
  }
  try {
    const person = new Person(world);
    disturb(world, person);
    heal(world, person);
    return undefined;
  } catch (error) {
    if (error instanceof Broken) return { seed, promise: error.promise, why: error.message };
    return { seed, promise: "Nothing throws", why: (error as Error).stack ?? String(error) };
  }
}
