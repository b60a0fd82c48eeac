import type { PlanSpec } from "../../../crds/schema/plan.ts";
import type { Event } from "../events.ts";
import { type App, appOf, RIVAL } from "../world/apps.ts";
import { conditionOf } from "../world/install.ts";
import type { Region } from "../world/region.ts";
import { type Checker, disturbsOperators } from "./checker.ts";

/** Longer than a new leader waits for the lease and then sets its users up. */
const FENCE_WITHIN_MS = 45_000;

const goesOnWithout = ({ presumeLost, dryRun }: PlanSpec, { name }: Region): boolean => presumeLost === name && !dryRun;

/**
 * Both sides are open only while one that a forced move went on without, or that a rival opened, cannot be fenced. No
 * replicator copies to, or moves a position on, a side that is open.
 */
export const oneClusterTakesWrites: Checker = (world, broken) => {
  const keyOf = (app: App, side: Region): string => `${app.name} ${side.name}`;
  /** The sides that may be open beside the other, until they are next seen closed. */
  const unfenced = new Set<string>();
  /** The sides that a forced move has left open. A later move may begin before the fence that they are owed. */
  const leftOpen = new Set<string>();
  const openedByRival = new Set<string>();
  const overdueSinceMs = new Map<App, number>();
  const wasOpen = new Set(world.apps.map((app) => keyOf(app, world.regions[0])));

  /** Whether a journal, or a manifest that an install may still act on, goes on without the side. */
  const isPresumedLost = (app: App, side: Region): boolean =>
    leftOpen.has(keyOf(app, side)) ||
    world.installs.some((install) => goesOnWithout(install.plan(app).spec, side)) ||
    world.regions.some(({ planRecords }) => {
      const move = planRecords.get(app)?.move;
      return move?.kind === "forced" && move.from === side.name;
    });

  function noteRights(on: Region, user: string): void {
    for (const app of world.apps) {
      const [key, isOpen] = [keyOf(app, on), on.isOpenTo(app)];
      if (!isOpen) for (const set of [unfenced, leftOpen, openedByRival, wasOpen]) set.delete(key);
      if (!isOpen || wasOpen.has(key)) continue;
      wasOpen.add(key);
      if (user === RIVAL) openedByRival.add(key);
      if (user === RIVAL || !on.other.isOpenTo(app)) continue;
      if (openedByRival.has(keyOf(app, on.other)) || unfenced.has(keyOf(app, on.other))) continue;
      if (isPresumedLost(app, on.other)) unfenced.add(keyOf(app, on.other));
      else if (isPresumedLost(app, on)) unfenced.add(key);
      else
        broken(
          `${on.name} is opened to ${app.name} beside ${on.other.name}, and no forced move goes on without either.`,
        );
    }
  }

  function notePlanRecord({ app, record: { move, serving } }: Event & { is: "journalled" }): void {
    const standby = world.named(serving).other;
    if (move?.kind === "forced" && move.to === serving && standby.isOpenTo(app)) leftOpen.add(keyOf(app, standby));
    if (world.regions.every(({ planRecords }) => planRecords.get(app)?.serving === serving))
      leftOpen.delete(keyOf(app, standby.other));
  }

  /** Whether an operator can fence either side, and does not wait for a person to say which. */
  function canFence(app: App): boolean {
    return world.installs.some((install) => {
      const plan = install.plan(app);
      const isWaiting = plan.spec.dryRun || conditionOf(plan, "Stalled") !== undefined;
      return install.isAtWork && !isWaiting && world.regions.every((side) => side.isUp && install.reaches(side));
    });
  }

  function checkFencedInTime(app: App): void {
    const isOverdue = world.regions.every((side) => side.isOpenTo(app)) && canFence(app);
    const sinceMs = overdueSinceMs.get(app) ?? world.nowMs;
    if (isOverdue) overdueSinceMs.set(app, sinceMs);
    else overdueSinceMs.delete(app);
    if (isOverdue && world.nowMs - sinceMs > FENCE_WITHIN_MS)
      broken(`Both sides have long taken the writes of ${app.name}, and the operator reaches both.`);
  }

  function checkSeal(on: Region, user: string, app: App | undefined): void {
    if (!app || !user.startsWith("repl-from-") || !on.isOpenTo(app) || openedByRival.has(keyOf(app, on))) return;
    broken(`${user} got past the seal on ${on.name}, which takes the writes of ${app.name}.`);
  }

  function checkFenced(): void {
    const both = world.apps.find((app) => world.regions.every((side) => side.isOpenTo(app)));
    if (both) broken(`Both sides still take the writes of ${both.name}.`);
  }

  return (event) => {
    if (disturbsOperators(world, event)) overdueSinceMs.clear();
    else if (event.is === "tick") world.apps.forEach(checkFencedInTime);
    else if (event.is === "journalled") notePlanRecord(event);
    else if (event.is === "aclsChanged") noteRights(event.on, event.user);
    else if (event.is === "removed" && event.by === "wiped") noteRights(event.from, "");
    else if (event.is === "accepted" || event.is === "acked" || (event.is === "appended" && world.driver === "kafka"))
      checkSeal(event.on, event.user, appOf(world.apps, event.topic));
    else if (event.is === "committed") checkSeal(event.on, event.user, appOf(world.apps, event.position.topic));
    else if (event.is === "settled") checkFenced();
  };
};
