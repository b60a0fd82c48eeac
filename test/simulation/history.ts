import { required } from "../../common/required.ts";
import { inVirtualTime } from "../virtual-time/ambient.ts";
import { endFaults, settle, whatIsLeft } from "./healing.ts";
import { Person } from "./person.ts";
import { PROMISES } from "./promises/all.ts";
import type { Script } from "./script.ts";
import { narrate } from "./transcript.ts";
import { protect } from "./world/manifests.ts";
import { type Breach, type Setting, World } from "./world/world.ts";

const SET_UP_WITHIN_MS = 120_000;

export interface Played {
  breach: Breach | undefined;
  /** The names of the faults that occurred. */
  faults: Set<string>;
  steps: number;
  transcript: string;
}

async function setUp(world: World, setting: Setting): Promise<Person> {
  world.pace.produce = 0.3;
  for (const install of world.installs) protect(world, install, setting.link, setting.plan);
  const first = required(world.installs[0], "an install");
  first.start(setting.operators);
  const isLeft = (): string | undefined => world.apps.map((app) => whatIsLeft(first, app, true)).find(Boolean);
  if (!(await world.until(() => !isLeft(), SET_UP_WITHIN_MS))) world.fail("Progress at first", isLeft() ?? "");
  for (const install of world.installs.slice(1)) {
    install.start(1);
    await world.until(() => install.remote.status?.owner !== undefined, SET_UP_WITHIN_MS);
  }
  return new Person(world, first);
}

/** Plays one history, until all is well again or a promise is broken. */
export function play(seed: number, script: Script): Promise<Played> {
  return inVirtualTime(seed, async (simulation) => {
    const setting = script.setting(simulation.main.random);
    const world = new World(simulation, setting);
    const [faults, lines] = [new Set<string>(), narrate(world)];
    world.listeners.add((event) => event.is === "fault" && faults.add(event.name));
    for (const [promise, checker] of Object.entries(PROMISES))
      world.listeners.add(checker(world, (why) => world.fail(promise, why)));
    const onRejection = (error: unknown): void => world.crash(world.scheduler.current ?? world.main, error);
    process.on("unhandledRejection", onRejection);
    const run = async (): Promise<undefined> => {
      const person = await setUp(world, setting);
      await script.disturb(world, person);
      endFaults(world, person);
      await settle(world, person);
    };
    const breach = await Promise.race([world.breach, run()]).finally(() =>
      process.off("unhandledRejection", onRejection),
    );
    return { breach, faults, steps: world.scheduler.steps, transcript: lines.join("\n") };
  });
}
