// What befalls only Narad.
import { DAY_MS } from "../../../common/duration.ts";
import type { Region } from "../world/region.ts";
import type { World } from "../world/world.ts";
import { type Fault, fault, inUse, onNarad, victim } from "./fault.ts";
import { clean } from "./topics.ts";

const SPELLS_MS = [500, 3000, 12_000, 25_000];

/** The world is not well before the spell has ended. */
function forSpell(world: World, ms: number, end: () => void): void {
  world.troubledUntilMs = Math.max(world.troubledUntilMs, world.nowMs + ms + 1000);
  world.main.after(ms, end);
}

/** The topic's next `count` records stay in the dispatch backlog, and later ones overtake them. */
export function holdDispatch(world: World, { narad }: Region, topic: string, count: number, ms: number): void {
  const { ingress } = narad.state;
  ingress.hold(topic, count);
  forSpell(world, ms, () => ingress.release(topic));
}

export function corrupt(world: World, on: Region, topic: string, index: number, offset: number): void {
  world.removing(on, "corrupted", () => on.narad.state.topic(topic).partition(index).corrupt.add(offset));
}

export const OF_QUEUES: Fault[] = [
  fault("dispatch is held up", 3, (scene) => {
    const [{ world, app }, on] = [scene, victim(scene)];
    const topic: string | undefined = world.random.pick(on.topicsOf(app));
    const [count, ms] = [world.random.pick([1, 3, 1000]), world.random.pick(SPELLS_MS)];
    if (!topic || !on.isUp) return undefined;
    return [`${count} of ${topic} on ${on.name}, ${ms} ms`, () => holdDispatch(world, on, topic, count, ms)];
  }),
  fault("the metrics are hidden", 2, (scene) => {
    const [{ world }, { name, narad }] = [scene, victim(scene)];
    const [{ state }, ms] = [narad, world.random.pick([...SPELLS_MS, 45_000])];
    const happen = (): void => {
      state.metricsHidden = true;
      forSpell(world, ms, () => {
        state.metricsHidden = false;
      });
    };
    return [`${name}, ${ms} ms`, happen];
  }),
  fault("an unconsumed record is corrupted", 2, (scene) => {
    const [{ world, app }, on] = [scene, inUse(scene)];
    const topic = on && world.random.pick(on.topicsOf(app));
    if (!on || !topic) return undefined;
    const { index, frontier, end } = world.random.pick(on.narad.state.topic(topic).partitions);
    const offset = frontier + world.random.below(end - frontier);
    if (offset >= end) return undefined;
    return [`${topic}/${index}@${offset} on ${on.name}`, () => corrupt(world, on, topic, index, offset)];
  }),
  fault("the consumers stall", 2, ({ world }) => {
    const [{ pace }, ms] = [world, world.random.pick(SPELLS_MS)];
    const { consume } = pace;
    const happen = (): void => {
      pace.consume = 0;
      world.main.after(ms, () => {
        pace.consume = consume;
      });
    };
    return consume > 0 ? [`${ms} ms`, happen] : undefined;
  }),
  fault("a week passes, and one side's retention runs first", 2, (scene) => {
    const [{ world }, on] = [scene, victim(scene)];
    const happen = (): void => {
      world.scheduler.jump(7 * DAY_MS + 2000);
      clean(world, on);
    };
    return on.isUp ? [on.name, happen] : undefined;
  }),
].map(onNarad);
