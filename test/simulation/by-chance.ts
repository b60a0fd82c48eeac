import { setTimeout as sleep } from "node:timers/promises";
import type { Random } from "../virtual-time/random.ts";
import type { Listener } from "./events.ts";
import type { Fault } from "./faults/fault.ts";
import { OF_SIDES } from "./faults/outages.ts";
import { OF_PEOPLE } from "./faults/people.ts";
import { OF_PROCESSES } from "./faults/processes.ts";
import { OF_QUEUES } from "./faults/queues.ts";
import { OF_RIVALS } from "./faults/rivals.ts";
import { OF_TOPICS } from "./faults/topics.ts";
import type { Person } from "./person.ts";
import type { Script } from "./script.ts";
import { asQueueApp, drawApp } from "./world/apps.ts";
import type { Driver } from "./world/broker.ts";
import type { Setting, World } from "./world/world.ts";

export const FAULTS = [...OF_SIDES, ...OF_PROCESSES, ...OF_PEOPLE, ...OF_TOPICS, ...OF_RIVALS, ...OF_QUEUES];

/** Every fifth seed is Narad's. */
export const driverOf = (seed: number): Driver => (seed % 5 === 0 ? "narad" : "kafka");

/** A seed chooses the applications, the clusters, and two to fourteen faults. */
export function byChance(driver: Driver): Script {
  return {
    setting: (random) => (driver === "narad" ? onQueues(drawSetting(random), random) : drawSetting(random)),
    disturb,
  };
}

function drawSetting(random: Random): Setting {
  return {
    driver: "kafka",
    apps: (random.chance(0.2) ? ["shop", "bank"] : ["shop"]).map((name) => drawApp(name, random)),
    brokers: random.chance(0.25) ? 3 : 1,
    installs: random.chance(0.25) ? 2 : 1,
    operators: random.chance(0.2) ? 2 : 1,
    latencyMs: random.pick([10, 25, 50]),
    secretRefreshMs: random.pick([500, 500, 5000, 20_000]),
    link: { replicas: random.chance(0.25) ? 2 : 1, runAt: random.chance(0.3) ? "target" : "source" },
    plan: {
      moveTimeout: random.pick(["20s", "1m"]),
      strandedRecords: random.pick(["inOrder", "inOrder", "deliver", "divert"] as const),
    },
  };
}

function onQueues(setting: Setting, random: Random): Setting {
  const release = random.pick(["2.0", "3.1", "3.2"] as const);
  return { ...setting, driver: "narad", release, brokers: 1, apps: setting.apps.map(asQueueApp) };
}

async function disturb(world: World, person: Person): Promise<void> {
  const { random } = world;
  for (const { machine } of [...world.regions, ...world.installs])
    machine.mishapRate = random.pick([0, 0, 0, 0.01, 0.06]);
  world.pace = {
    produce: random.pick([0.15, 0.5]),
    consume: random.pick([0.1, 0.3, 1]),
    commit: random.pick([0.3, 1]),
    batch: random.pick([1, 3, 100]),
  };
  const possible = FAULTS.filter(({ driver = world.driver }) => driver === world.driver);
  // Each seed leaves out some faults altogether, so that the others can pile up. Some keep only a few, and play more.
  const [share, most] = random.chance(0.4) ? [0.25, 14] : [0.7, 8];
  const kept = possible.filter(({ weight }) => random.chance(weight > 5 ? 0.7 : share));
  const faults = (kept.length > 0 ? kept : possible).flatMap((fault) => Array<Fault>(fault.weight).fill(fault));
  for (let left = 2 + random.below(most - 1), tries = 0; left > 0 && tries < 50; tries++) {
    const { name, prepare } = random.pick(faults);
    const [detail, happen] = prepare({ world, person, app: random.pick(world.apps) }) ?? [];
    if (!happen) continue;
    left--;
    world.tell({ is: "fault", name, detail });
    await happen();
    await pause(world);
  }
}

/** The next fault comes after some time, or just after some change that the operator makes, which is often in a move. */
function pause({ random, listeners, main }: World): Promise<unknown> {
  if (random.chance(0.5)) return sleep(random.pick([1, 100, 500, 2000, 5000, 10_000]));
  let left = 1 + random.below(24);
  return new Promise((resolve) => {
    const end = (): void => resolve(listeners.delete(count));
    const count: Listener = ({ is }) => {
      if ((is === "journalled" || is === "aclsChanged") && --left === 0) main.after(0, end);
    };
    listeners.add(count);
    main.after(4000, end);
  });
}
