import { decodeDirection } from "../../../crds/schema/link-status.ts";
import { type App, isCompacted, linkOf } from "../world/apps.ts";
import { conditionOf, type Install } from "../world/install.ts";
import type { Checker } from "./checker.ts";

/** A heartbeat counts for 10 s, a figure is written every 10 s, and the reads on either side of them take time too. */
const MAY_LAG_MS = 26_000;

/**
 * Where an operator has run undisturbed for long enough, a lag is shown only if a replicator has reported lately, and
 * it covers the records that are older. A plan is not ready for a move while both sides take writes.
 */
export const statusIsHonest: Checker = (world, broken) => {
  const disturbedAtMs = new Map<Install, number>();
  const leaders = new Map<Install, unknown>();
  /** By side and progress journal, when a replicator last wrote there. */
  const heardAtMs = new Map<string, number>();
  const oneOpenAtMs = new Map<App, number>();
  let tickedAtMs = 0;

  function checkLag(install: Install, app: App, name: string): void {
    const { lagRecords, direction, state } = install.link(name).status ?? {};
    const source = decodeDirection(direction)?.from;
    if (lagRecords === undefined || !source) {
      if (state === "running") broken(`${name} is shown as running, with no lag.`);
      return;
    }
    const [from, sinceMs] = [world.named(source), world.nowMs - MAY_LAG_MS];
    const isHeard = ([key, atMs]: [string, number]): boolean =>
      atMs >= sinceMs && key.startsWith(`${from.other.name} understudy.progress.dr.${name}.`);
    if (![...heardAtMs].some(isHeard))
      broken(`${name} shows a lag of ${lagRecords}, and no replicator has reported lately.`);
    const [held, copies] = [from.holdings(app), from.other.holdings(app)];
    const overdue = [...held].filter(
      (it) =>
        it.home === from &&
        (it.ackedAtMs ?? sinceMs) < sinceMs &&
        !copies.has(it) &&
        it.removals.length === 0 &&
        !isCompacted(it.topic) &&
        // A queue's flow need not copy what has been consumed.
        (world.driver === "kafka" || it.deliveredTo.size === 0) &&
        linkOf(app, it.topic) === name,
    );
    if (
      state === "running" &&
      lagRecords < overdue.length &&
      conditionOf(install.plan(app), "FailoverReady")?.status === "True"
    )
      broken(`${name} shows a lag of ${lagRecords}, and ${overdue.length} records have long been uncopied.`);
  }

  function isUndisturbed(install: Install): boolean {
    const { leader, machine, home } = install;
    if (!leader?.isRunning || leader !== leaders.get(install) || machine.pathTo(home).isBlackHole)
      disturbedAtMs.set(install, world.nowMs);
    leaders.set(install, leader);
    return world.nowMs - (disturbedAtMs.get(install) ?? 0) > MAY_LAG_MS;
  }

  return (event) => {
    if (event.is === "appended" && event.user.startsWith("repl-"))
      heardAtMs.set(`${event.on.name} ${event.topic}`, world.nowMs);
    for (const install of world.installs)
      if (event.is === "mishap" && event.at === install.machine) disturbedAtMs.set(install, world.nowMs);
    if (event.is !== "tick") return;
    // No process runs while days pass.
    if (world.nowMs - tickedAtMs > MAY_LAG_MS) leaders.clear();
    tickedAtMs = world.nowMs;
    for (const app of world.apps)
      if (!world.regions.every((side) => side.isOpenTo(app))) oneOpenAtMs.set(app, world.nowMs);
    for (const install of world.installs.filter(isUndisturbed)) {
      for (const app of world.apps) {
        for (const name of Object.keys(app.links)) checkLag(install, app, name);
        const isReady = conditionOf(install.plan(app), "FailoverReady")?.status === "True";
        if (isReady && world.nowMs - (oneOpenAtMs.get(app) ?? 0) > MAY_LAG_MS + 10_000)
          broken(`${app.name} is FailoverReady, and both sides have long taken its writes.`);
      }
    }
  };
};
