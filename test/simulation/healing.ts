import { setTimeout as sleep } from "node:timers/promises";
import { isDefined } from "../../common/collections.ts";
import { followAdvice } from "./advice.ts";
import { reconnect } from "./faults/outages.ts";
import type { Person } from "./person.ts";
import { type App, linkOf } from "./world/apps.ts";
import { conditionOf, type Install } from "./world/install.ts";
import type { World } from "./world/world.ts";

/** Longer than a move may take before it times out, and than any pause between two retries. */
const MOST_MS = 480_000;
/** A person acts on a status only once it has stood for a while. */
const PATIENCE_MS = 4000;
/** A replicator's silence shows after 10 s, and a figure is written every 10 s. */
const STATUS_LAG_MS = 12_000;
const WELL_FOR_MS = 3000;
const LOOK_EVERY_MS = 250;

/** What the statuses say is left before the application is served and protected. */
export function whatIsLeft(install: Install, app: App, mayLag = false): string | undefined {
  const plan = install.plan(app);
  const [ready, failoverReady] = [conditionOf(plan), conditionOf(plan, "FailoverReady")];
  const resources = [plan, install.remote, ...install.links(app)];
  if (resources.some(({ metadata, status }) => status?.observedGeneration !== metadata.generation))
    return "An edit has not been seen.";
  if (!["Serving", "MoveTimedOut", "MoveUndone"].includes(ready?.reason ?? ""))
    return `${ready?.reason}: ${ready?.message}`;
  if (failoverReady?.status !== "True")
    return `FailoverReady is not True. ${failoverReady?.reason}: ${failoverReady?.message}`;
  if (conditionOf(install.remote)?.status !== "True")
    return `The Remote is not ready: ${conditionOf(install.remote)?.message}`;
  const behind = install.links(app).find(({ status }) => status?.lagRecords !== 0 || status.records?.waiting);
  return mayLag ? undefined : behind && `The link ${behind.metadata.name} has not caught up.`;
}

/**
 * No status says when a queue's last records have been consumed, and marked so on the standby. Only copies that the link
 * says it keeps may stay unconsumed there.
 */
function whatIsQueued(world: World, install: Install, app: App): string | undefined {
  if (world.driver !== "narad") return undefined;
  const serving = install.serving(app);
  for (const topic of serving.topicsOf(app)) {
    const isKept = conditionOf(install.link(linkOf(app, topic)), "FollowingAcks")?.reason === "KeepingCopies";
    const side = (isKept ? [serving] : world.regions).find(({ narad }) => narad.unconsumed(topic).length > 0);
    if (side) return `${topic} has unconsumed records on ${side.name}.`;
  }
  return undefined;
}

export function endFaults(world: World, person: Person): void {
  world.tell({ is: "fault", name: "every fault ends" });
  world.troubledUntilMs = Math.max(world.troubledUntilMs, world.nowMs + STATUS_LAG_MS);
  for (const region of world.regions) {
    reconnect(world, region);
    region.kubelet.killZombies();
  }
  for (const [process, machine] of world.machines) {
    machine.mishapRate = 0;
    process.thaw();
  }
  for (const { machine, home } of world.installs) machine.pathTo(home).heal();
  world.pace = { produce: 0, consume: 1, commit: 1, batch: 1000 };
  for (const app of world.apps) {
    if (person.at.plan(app).spec.dryRun) person.editPlan(app, { dryRun: false });
    for (const { metadata, spec } of person.at.links(app))
      if (spec.paused) person.editLink(metadata.name, { paused: undefined });
  }
}

/** Runs until all is well. The person does only what a status tells them to. */
export async function settle(world: World, person: Person): Promise<void> {
  let [left, sinceMs] = ["", world.nowMs];
  // A status can be stale, so nothing is well while a record, a right or an entry is still being written.
  let changedAtMs = world.nowMs;
  world.listeners.add((event) => {
    const isRecord = event.is === "appended" && !event.topic.startsWith("understudy.progress");
    if (isRecord || event.is === "aclsChanged" || event.is === "siteChanged") changedAtMs = world.nowMs;
  });
  for (const untilMs = world.nowMs + MOST_MS; world.nowMs < untilMs; await sleep(LOOK_EVERY_MS)) {
    const before = left;
    left = world.apps
      .map((app) => whatIsLeft(person.at, app) ?? whatIsQueued(world, person.at, app))
      .filter(isDefined)
      .join(" ");
    if (withoutFigures(left) !== withoutFigures(before)) sinceMs = world.nowMs;
    const isWell = !left && world.nowMs - Math.max(sinceMs, changedAtMs) >= WELL_FOR_MS;
    if (isWell && world.nowMs >= world.troubledUntilMs) return world.tell({ is: "settled", install: person.at });
    if (!left || world.nowMs - sinceMs < PATIENCE_MS) continue;
    for (const app of world.apps) {
      const detail = followAdvice(world, person, app);
      if (detail) world.tell({ is: "fault", name: "advice is followed", detail });
    }
    sinceMs = world.nowMs;
  }
  world.fail("Progress after healing", left || "It does not stay well.");
}

const withoutFigures = (message: string): string => message.replace(/\d+/g, "");
