import { DAY_MS } from "../../common/duration.ts";
import { ROTATE_ANNOTATION } from "../../crds/schema/remote.ts";
import type { Cluster } from "./model/cluster.ts";
import type { Install } from "./model/install.ts";
import type { World } from "./model/world.ts";
import type { Person } from "./person.ts";

/** What to tell of it, and how to do it. Undefined if it makes no sense now. */
type Prepared = [detail: string, happen: () => void] | undefined;

export interface Fault {
  name: string;
  weight: number;
  prepare(world: World, person: Person): Prepared;
}

const fault = (name: string, weight: number, prepare: Fault["prepare"]): Fault => ({ name, weight, prepare });

/** Usually the one that serves, which is the one that matters. */
function victim(world: World): Cluster {
  return world.clusters.find(({ open }) => open && world.random.chance(0.5)) ?? world.random.pick(world.clusters);
}

/** The cluster that the person's install cannot read, or that they know to be down. */
function silent(world: World, { at }: Person): Cluster | undefined {
  const isSilent = ({ name, answers }: Cluster, index: number): boolean =>
    !answers || at.cutOff.has(`broker ${name}`) || at.decided?.pair[index]?.problem?.reason === "ClusterReplaced";
  return world.random.pick(world.clusters.filter(isSilent));
}

function force(world: World, person: Person, lost: Cluster): void {
  const survivor = world.otherThan(lost.name).name;
  if (person.at.spec.active === survivor && world.random.chance(0.7)) person.editPlan({ presumeLost: lost.name });
  else person.ask(survivor, lost.name);
}

export function reconnect(world: World, cluster: Cluster): void {
  Object.assign(cluster, { up: true, brokerUp: true });
  world.fleet.cutOff.delete(cluster.name);
  for (const { cutOff } of world.installs)
    for (const part of ["broker", "site"]) cutOff.delete(`${part} ${cluster.name}`);
}

/** The ways of losing a side. In the last three, its own clients still reach it. */
const OUTAGES: Record<string, (world: World, person: Person, cluster: Cluster) => unknown> = {
  "region lost": (_, __, cluster) => Object.assign(cluster, { up: false }),
  "broker lost": (_, __, cluster) => Object.assign(cluster, { brokerUp: false }),
  "operator cut off from a broker": (_, { at }, { name }) => at.cutOff.add(`broker ${name}`),
  "copiers cut off from a broker": ({ fleet }, _, { name }) => fleet.cutOff.add(name),
  "region cut off": ({ fleet }, { at }, { name }) => [
    fleet.cutOff.add(name),
    at.cutOff.add(`broker ${name}`).add(`site ${name}`),
  ],
};

const OF_THE_WORLD: Fault[] = [
  ...Object.entries(OUTAGES).map(([name, strike]) =>
    fault(name, 1, (world, person) => {
      const cluster = victim(world);
      return [cluster.name, () => strike(world, person, cluster)];
    }),
  ),
  fault("operator cut off from a site", 1, (world, { at }) => {
    const { name } = victim(world);
    return [name, () => at.cutOff.add(`site ${name}`)];
  }),
  fault("disaster and forced move", 6, (world, person) => {
    const [lost, [how, strike]] = [victim(world), world.random.pick(Object.entries(OUTAGES))];
    const happen = (): void => {
      reconnect(world, world.otherThan(lost.name));
      strike(world, person, lost);
      force(world, person, lost);
    };
    return [`${how}, ${lost.name}`, happen];
  }),
  fault("outages end", 6, (world) => {
    const clusters = world.clusters.filter(() => world.random.chance(0.8));
    const happen = (): void => {
      for (const cluster of clusters) reconnect(world, cluster);
    };
    return clusters.length > 0 ? [clusters.map(({ name }) => name).join(" and "), happen] : undefined;
  }),
  fault("cluster returns empty", 4, (world) => {
    const on = world.clusters.find(({ answers }) => !answers);
    const isFirst = world.clusters.every(({ name, control }) => control.get("identity")?.value === name);
    const happen = (on: Cluster): void => {
      // Rebuilding takes longer than any call, and than an observation lasts.
      world.pass(60_000);
      world.tell({ is: "rebuilt", on });
      on.rebuild();
      reconnect(world, on);
    };
    return on && isFirst ? [on.name, () => happen(on)] : undefined;
  }),
  fault("operator restarts", 2, ({ installs, random }) => {
    const install = random.pick(installs);
    return [install.name, () => install.crash()];
  }),
  fault("copier restarts", 2, ({ fleet, random }) => {
    const copier = random.pick(fleet.copiers);
    return copier && [copier.name, () => fleet.restart(copier)];
  }),
  fault("zombie", 3, ({ fleet, random }) => {
    const copier = random.pick(fleet.copiers.filter(({ pipeline }) => pipeline));
    return copier && [copier.name, () => fleet.haunt(copier)];
  }),
  fault("record surfaces behind the fence", 4, ({ clusters, application, kind }) => {
    // Only a queue acknowledges what is in no partition yet, and only a side that has served has any such.
    const hasServed = ({ name }: Cluster): boolean => application.ledger.some(({ home }) => home === name);
    const on = clusters.find((it) => it.answers && !it.open && hasServed(it));
    return on && kind === "queue" ? [on.name, () => application.produce(on)] : undefined;
  }),
  fault("time passes", 2, (world) => {
    const seconds = world.random.pick([3, 12, 40, 70]);
    return [`${seconds} s`, () => world.pass(seconds * 1000)];
  }),
  fault("days pass", 2, (world) => {
    const days = world.random.pick([4, 4, 8]);
    return [`${days} d`, () => world.pass(days * DAY_MS)];
  }),
];

const OF_PEOPLE: Fault[] = [
  fault("the other side is asked for", 7, (world, person) => {
    const { name } = world.otherThan(person.at.spec.active);
    return [name, () => person.ask(name)];
  }),
  fault("the epoch is raised", 1, (_, person) => [
    "",
    () => person.ask(person.at.spec.active, person.at.spec.presumeLost),
  ]),
  fault("a silent side is presumed lost", 3, (world, person) => {
    const lost = silent(world, person);
    return lost && [lost.name, () => force(world, person, lost)];
  }),
  fault("any side is presumed lost", 1, (world, person) => {
    const lost = victim(world);
    return [lost.name, () => force(world, person, lost)];
  }),
  fault("presumeLost is removed", 1, (_, person) =>
    person.at.spec.presumeLost ? ["", () => person.editPlan({ presumeLost: undefined })] : undefined,
  ),
  fault("an earlier manifest is applied", 3, ({ random }, person) => {
    const spec = random.pick(person.history.filter(({ epoch }) => epoch < person.at.spec.epoch));
    return (
      spec && [`active ${spec.active}, epoch ${spec.epoch}, lost ${spec.presumeLost}`, () => person.reapplyPlan(spec)]
    );
  }),
  fault("dryRun is edited", 1, (_, person) => {
    const dryRun = !person.at.spec.dryRun;
    return [String(dryRun), () => person.editPlan({ dryRun })];
  }),
  fault("strandedRecords is edited", 1, ({ random }, person) => {
    const strandedRecords = random.pick(["inOrder", "deliver", "divert"] as const);
    return [strandedRecords, () => person.editPlan({ strandedRecords })];
  }),
  fault("the link is edited", 1, ({ random }, person) => {
    const paused = person.at.stored.link.spec.paused ? undefined : { reason: "Maintenance" };
    const change = random.pick([{ runAt: "source" }, { runAt: "target" }, { paused }] as const);
    return [JSON.stringify(change), () => person.editLink(change)];
  }),
  fault("rotation", 1, ({ nowMs }, person) => ["", () => person.annotateRemote(ROTATE_ANNOTATION, String(nowMs))]),
  fault("takeover", 6, ({ installs }, person) => {
    const other = installs.find((install) => install !== person.at);
    return other && [other.name, () => person.takeOver(other)];
  }),
  fault("each install forces the side that it can reach", 4, (world, person) => {
    const [first, second] = [person.at, world.installs.find((install) => install !== person.at)];
    const [near, far] = world.random.shuffled(world.clusters) as [Cluster, Cluster];
    const happen = (second: Install): void => {
      for (const cluster of world.clusters) reconnect(world, cluster);
      first.cutOff.add(`broker ${far.name}`).add(`site ${far.name}`);
      second.cutOff.add(`broker ${near.name}`).add(`site ${near.name}`);
      person.askAlone(near.name, far.name);
      person.takeOver(second);
      person.askAlone(far.name, near.name);
    };
    return second && [`${first.name} reaches ${near.name}`, () => happen(second)];
  }),
  fault("advice is followed", 2, (_, person) => {
    const { outcome } = person.at.decided?.plan ?? {};
    return outcome?.state === "stalled" ? [outcome.reason, () => person.followAdvice()] : undefined;
  }),
];

export const FAULTS = [...OF_THE_WORLD, ...OF_PEOPLE];
