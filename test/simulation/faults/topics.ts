// What the application's owners and a cluster's own housekeeping do to it.
import { setTimeout as sleep } from "node:timers/promises";
import { DAY_MS } from "../../../common/duration.ts";
import { outcomeOf } from "../../memory-kafka/refusal.ts";
import { isCompacted } from "../world/apps.ts";
import type { Region } from "../world/region.ts";
import type { World } from "../world/world.ts";
import { type Fault, fault, inUse, onKafka, victim } from "./fault.ts";

/**
 * Days pass at a stroke, with no process running. In a real week the consumers of a side that serves, or is about to,
 * would have joined their groups, so only a standby's positions can expire.
 */
function keepGroupsInUse(world: World, { name, kafka, planRecords }: Region): void {
  const { groups } = kafka.state;
  for (const [app, { serving, move }] of planRecords) {
    if (serving !== name && move?.to !== name) continue;
    for (const group of world.groupsOf(app).filter((it) => groups.byName.get(it)?.members.size === 0)) {
      groups.join(group, app.name, []);
      groups.leave(group, app.name);
    }
  }
}

export function clean(world: World, region: Region): void {
  if (world.driver === "kafka") keepGroupsInUse(world, region);
  world.removing(region, "expired", () => region.broker.clean());
}

export const OF_TOPICS: Fault[] = [
  fault("a topic is created", 2, (scene) => {
    const [{ world, app }, on] = [scene, inUse(scene)];
    const topic = `${app.name}.events-${world.newNumber()}`;
    return on && [`${topic} on ${on.name}`, () => on.broker.createTopic(topic, world.random.pick([1, 2]))];
  }),
  fault("a topic grows", 2, (scene) => {
    const on = inUse(scene);
    const topic = on && scene.world.random.pick(on.topicsOf(scene.app));
    return on && topic ? [`${topic} on ${on.name}`, () => on.broker.addPartition(topic)] : undefined;
  }),
  fault("a topic is deleted", 1, (scene) => {
    const [{ world, app }, on] = [scene, inUse(scene)];
    const topic = on && world.random.pick(on.topicsOf(app).filter((name) => !(name in app.topics)));
    if (!on || !topic) return undefined;
    const isCreatedAgain = world.random.chance(0.5);
    const happen = (): void => {
      world.removing(on, "deleted", () => on.broker.deleteTopic(topic));
      if (isCreatedAgain) on.broker.createTopic(topic, 2);
    };
    return [`${topic} on ${on.name}${isCreatedAgain ? ", and created again" : ""}`, happen];
  }),
  onKafka(
    fault("a topic is purged", 2, (scene) => {
      const [{ world, app }, on] = [scene, inUse(scene)];
      const topic = on && world.random.pick(on.topicsOf(app).filter((name) => !isCompacted(name)));
      if (!on || !topic) return undefined;
      const log = on.kafka.log(topic);
      const below = world.random.pick([log.highWatermark, world.random.below(log.highWatermark + 1)]);
      return [
        `${topic}/0 on ${on.name}, below ${below}`,
        () => world.removing(on, "purged", () => log.advanceStart(below)),
      ];
    }),
  ),
  onKafka(
    fault("a group begins", 2, ({ world, app }) => {
      const group = `${app.name}-new-${world.newNumber()}`;
      return [group, () => world.addGroup(app, group)];
    }),
  ),
  onKafka(
    fault("a group is deleted", 1, (scene) => {
      const [{ world, app }, on] = [scene, inUse(scene)];
      const group = world.groupsOf(app).slice(1).at(-1);
      if (!on || !group) return undefined;
      const happen = async (): Promise<void> => {
        world.retireGroup(app, group);
        await sleep(300);
        outcomeOf(() => on.kafka.state.groups.delete(group));
      };
      return [`${group} on ${on.name}`, happen];
    }),
  ),
  fault("the log cleaner runs", 3, (scene) => {
    const region = victim(scene);
    return region.isUp ? [region.name, () => clean(scene.world, region)] : undefined;
  }),
  fault("days pass", 1, ({ world }) => {
    const days = world.random.pick([2, 4, 8]);
    const happen = (): void => {
      world.scheduler.jump(days * DAY_MS);
      for (const region of world.regions) if (region.isUp) clean(world, region);
    };
    return [`${days} d`, happen];
  }),
];
