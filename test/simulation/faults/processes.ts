// What befalls the operator, the replicators and single brokers.
import { setTimeout as sleep } from "node:timers/promises";
import type { Process } from "../../virtual-time/scheduler.ts";
import type { Kubelet, Pod } from "../world/kubelet.ts";
import type { World } from "../world/world.ts";
import { type Fault, fault, onKafka, victim } from "./fault.ts";

const SPELLS_MS = [500, 3000, 12_000, 25_000];

function anyPod({ regions, random }: World): { kubelet: Kubelet; pod: Pod } | undefined {
  return random.pick(regions.flatMap(({ kubelet }) => [...kubelet.pods.values()].map((pod) => ({ kubelet, pod }))));
}

function freeze({ main }: World, process: Process, ms: number): void {
  process.freeze();
  main.after(ms, () => process.thaw());
}

export const OF_PROCESSES: Fault[] = [
  fault("operator is killed", 3, ({ world: { installs, random } }) => {
    const install = random.pick(installs);
    const { leader } = install;
    return leader && [leader.name, () => install.kill(leader)];
  }),
  fault("operator freezes", 2, ({ world, person }) => {
    const [{ leader }, ms] = [person.at, world.random.pick(SPELLS_MS)];
    return leader && [`${leader.name}, ${ms} ms`, () => freeze(world, leader, ms)];
  }),
  fault("operator cut off from its API server", 1, ({ world, person: { at } }) => {
    const [path, ms] = [at.machine.pathTo(at.home), world.random.pick(SPELLS_MS)];
    const happen = (): void => {
      path.blackHole();
      world.main.after(ms, () => path.heal());
    };
    return [`${at.name}, ${ms} ms`, happen];
  }),
  fault("replicator is killed", 3, ({ world }) => {
    const found = anyPod(world);
    return found && [found.pod.name, () => found.kubelet.kill(found.pod)];
  }),
  fault("replicator freezes", 1, ({ world }) => {
    const [found, ms] = [anyPod(world), world.random.pick([...SPELLS_MS, 60_000])];
    return found && [`${found.pod.name}, ${ms} ms`, () => freeze(world, found.pod.process, ms)];
  }),
  fault("zombie", 3, ({ world }) => {
    const [found, ms] = [anyPod(world), world.random.pick([0, ...SPELLS_MS])];
    if (!found) return undefined;
    const happen = (): void => {
      freeze(world, found.pod.process, ms);
      found.kubelet.abandon(found.pod);
    };
    return [`${found.pod.name}, frozen for ${ms} ms`, happen];
  }),
  onKafka(
    fault("one broker restarts", 2, (scene) => {
      const [{ main, random }, { name, kafka }] = [scene.world, victim(scene)];
      const [broker, ms] = [random.pick(kafka.brokers), random.pick([100, 3000])];
      const happen = (): void => {
        kafka.stop([broker]);
        main.after(ms, () => kafka.brokers.every((it) => it === broker || it.isUp) && kafka.start([broker]));
      };
      return kafka.brokers.every(({ isUp }) => isUp) ? [`${name}-${broker.id}, ${ms} ms`, happen] : undefined;
    }),
  ),
  onKafka(
    fault("leaders change", 1, (scene) => {
      const { name, kafka, isUp } = victim(scene);
      const happen = (): void => {
        for (const partition of kafka.state.topics.partitions) partition.elect();
      };
      return isUp ? [name, happen] : undefined;
    }),
  ),
  onKafka(
    fault("followers stall", 1, (scene) => {
      const [{ main, random }, { name, kafka }] = [scene.world, victim(scene)];
      const [partition, ms] = [random.pick(kafka.state.topics.partitions), random.pick([500, 3000, 12_000])];
      const happen = (): void => {
        partition.log.stallFollowers(true);
        main.after(ms, () => partition.log.stallFollowers(false));
      };
      return partition && kafka.brokers.length > 1 ? [`${name}, ${ms} ms`, happen] : undefined;
    }),
  ),
  fault("time passes", 1, ({ world }) => {
    const seconds = world.random.pick([12, 40]);
    return [`${seconds} s`, () => sleep(seconds * 1000)];
  }),
];
