// Doing what a status says, to the letter.
import { unique } from "../../common/collections.ts";
import { outcomeOf } from "../memory-kafka/refusal.ts";
import type { Person } from "./person.ts";
import type { App } from "./world/apps.ts";
import { conditionOf } from "./world/install.ts";
import type { World } from "./world/world.ts";

/** Returns the reason whose advice was followed, if there was any. */
export function followAdvice(world: World, person: Person, app: App): string | undefined {
  return (
    onPlan(world, person, app) ??
    onClusters(world, person, app) ??
    onLinks(person, app) ??
    onRivals(world, person, app) ??
    onGroups(world, person, app)
  );
}

function onPlan(world: World, person: Person, app: App): string | undefined {
  const plan = person.at.plan(app);
  const { reason, message = "" } = conditionOf(plan) ?? {};
  const [, active, epoch] = /Write active: (\w+), epoch: (\d+)/.exec(message) ?? [];
  const [, whole, emptied] = /force a move to (\w+), with presumeLost: (\w+)/.exec(message) ?? [];
  if (message.includes("kubectl understudy takeover")) person.takeOver(person.at);
  else if (active) person.editPlan(app, { active, epoch: Number(epoch), presumeLost: undefined });
  else if (whole) person.ask(app, whole, emptied);
  else if (reason === "JournalsDisagree") person.ask(app, plan.spec.active, world.named(plan.spec.active).other.name);
  else return undefined;
  return reason;
}

/** A rebuilt cluster is accepted once every plan serves from the other side. */
function onClusters(world: World, person: Person, app: App): string | undefined {
  const { at } = person;
  const replaced = world.regions.find((region) => conditionOf(at.cluster(region))?.reason === "ClusterReplaced");
  if (!replaced) return undefined;
  const [{ spec, status }, survivor] = [at.plan(app), replaced.other.name];
  const [, identity = ""] = /"(.+)"/.exec(conditionOf(at.cluster(replaced))?.message ?? "") ?? [];
  const isSpent = !status?.move && spec.epoch === status?.epoch;
  if (world.apps.every((it) => at.plan(it).status?.active === survivor)) person.acceptReplaced(replaced, identity);
  else if (status?.active !== survivor && (spec.presumeLost !== replaced.name || isSpent))
    person.ask(app, survivor, replaced.name);
  else return undefined;
  return "ClusterReplaced";
}

function onLinks(person: Person, app: App): string | undefined {
  for (const link of person.at.links(app)) {
    const { reason, message = "" } = conditionOf(link) ?? {};
    const [, entry] = /add "(\S+)" to spec.acceptReplaced/.exec(message) ?? [];
    if (!entry) continue;
    person.editLink(link.metadata.name, { acceptReplaced: unique([...(link.spec.acceptReplaced ?? []), entry]) });
    return reason;
  }
  return undefined;
}

function onRivals(world: World, person: Person, app: App): string | undefined {
  const { at } = person;
  const links = at.links(app).map((link) => ["replicationlinks", link] as const);
  const all = [["remotes", at.remote] as const, ...links, ["failoverplans", at.plan(app)] as const];
  const contested = all.filter(([, resource]) => conditionOf(resource, "Uncontested")?.status === "False");
  const now = new Date(world.main.wallMs()).toISOString();
  for (const [plural, resource] of contested) person.annotate(plural, resource, "understudy.dev/dealt-with", now);
  return conditionOf(contested[0]?.[1], "Uncontested")?.reason;
}

function onGroups(world: World, person: Person, app: App): string | undefined {
  const { reason, message = "" } = conditionOf(person.at.plan(app), "FailoverReady") ?? {};
  const [, group] = /^Group (\S+) .* delete it if it is out of use/.exec(message) ?? [];
  if (!group || world.groupsOf(app).includes(group)) return undefined;
  for (const { kafka } of world.regions) outcomeOf(() => kafka.state.groups.delete(group));
  return reason;
}
