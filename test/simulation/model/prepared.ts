import { getOrCreate, range } from "../../../common/collections.ts";
import { DAY_MS } from "../../../common/duration.ts";
import type { Cluster as ClusterResource } from "../../../crds/schema/cluster.ts";
import { linkKind } from "../../../crds/schema/link.ts";
import { planKind } from "../../../crds/schema/plan.ts";
import { remoteKind } from "../../../crds/schema/remote.ts";
import { resource } from "../../support/resource.ts";
import { Random } from "../random.ts";
import { Cluster, CONSUMERS, PARTITIONS, TOPIC, USER } from "./cluster.ts";
import { Install, type Resources } from "./install.ts";
import { type BrokerKind, World } from "./world.ts";

function manifests(kind: BrokerKind, replicas: number): Resources {
  const groups = kind === "queue" ? undefined : [USER];
  const cluster = { spec: {} } as ClusterResource;
  return {
    clusters: { a: cluster, b: cluster },
    remote: resource(remoteKind, "a-b", { clusters: ["a", "b"] }),
    link: resource(linkKind, "orders", { remote: "a-b", source: "a", topics: [TOPIC], replicas, groups }),
    plan: resource(planKind, "orders", {
      links: ["orders"],
      active: "a",
      epoch: 1,
      moveTimeout: "1m",
      clients: kind === "queue" ? [{ user: USER, passwordSecretRef: { name: USER } }] : undefined,
      consumers: [{ kind: "Deployment", name: "worker" }],
      producers: [{ kind: "Deployment", name: "checkout" }],
      alias: { name: "broker" },
    }),
    secret: undefined,
  };
}

function region(name: string, kind: BrokerKind): Cluster {
  const cluster = new Cluster(name);
  if (kind !== "queue") cluster.playLog();
  if (kind !== "queue" || name === "a") cluster.passwords.set(USER, "secret");
  cluster.deploy("worker", name === "a" ? CONSUMERS : 0);
  cluster.deploy("checkout", 1);
  if (name !== "a") return cluster;
  cluster.createTopic(TOPIC, { partitions: PARTITIONS.length });
  cluster.grants = (["read", "write"] as const).map((right) => ({ user: USER, right, resource: TOPIC }));
  return cluster;
}

/** Applies the manifests to a live application. Its oldest records are gone, so the two sides' offsets differ. */
function protect(kind: BrokerKind, replicas: number): { world: World; manifests: Resources } {
  const world = new World(kind, [region("a", kind), region("b", kind)], new Random(0));
  const { application, clusters } = world;
  for (const _ of range(0, 4)) application.produce(clusters[0]);
  application.pace = { produce: 0, consume: 1 };
  application.act();
  world.pass(8 * DAY_MS);
  for (const _ of range(0, 4)) application.produce(clusters[0]);
  application.pace.consume = 0;
  const applied = manifests(kind, replicas);
  const install = new Install(world, "first", applied);
  world.installs.push(install);
  for (const _ of range(0, 60)) world.round();
  const [ready] = install.decided?.plan.conditions ?? [];
  if (!ready?.holds) throw new Error(`The ${kind} is not protected: ${ready?.message}`);
  return { world, manifests: applied };
}

const prepared = new Map<string, ReturnType<typeof protect>>();

/** A world with a serving and b protecting it. The operators and copiers have only just started. */
export function protectedWorld(kind: BrokerKind, replicas: number, installs: number, random: Random): World {
  const { world: from, manifests } = getOrCreate(prepared, `${kind}/${replicas}`, () => protect(kind, replicas));
  const world = new World(kind, [from.clusters[0].fork(), from.clusters[1].fork()], random);
  world.nowMs = from.nowMs;
  world.application.ledger = from.application.ledger.map((record) => ({ ...record }));
  world.installs.push(...from.installs.map(({ name, stored }) => new Install(world, name, stored)));
  if (installs > 1) world.installs.push(new Install(world, "second", manifests));
  return world;
}
