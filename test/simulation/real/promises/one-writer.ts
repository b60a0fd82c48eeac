import { type App, appOf, RIVAL } from "../world/apps.ts";
import type { Region } from "../world/region.ts";
import type { Checker } from "./checker.ts";

/**
 * Both sides are open only while one that a forced move went on without, or that a rival opened, cannot be fenced. No
 * replicator copies to, or moves a position on, a side that is open.
 */
export const oneClusterTakesWrites: Checker = (world, { broken, excused }) => {
  const keyOf = (app: App, side: Region): string => `${app.name} ${side.name}`;
  /** The sides that may be open beside the other, until they are next seen closed. */
  const unfenced = new Set<string>();
  const openedByRival = new Set<string>();
  const wasOpen = new Set(world.apps.map((app) => keyOf(app, world.regions[0])));

  /** Whether a journal, or a manifest that an install may still act on, goes on without the side. */
  const isPresumedLost = (app: App, side: Region): boolean =>
    world.installs.some((install) => install.plan(app).spec.presumeLost === side.name) ||
    world.regions.some(({ planRecords }) => {
      const move = planRecords.get(app)?.move;
      return move?.kind === "forced" && move.from === side.name;
    });

  function noteRights(on: Region, user: string, sentAtMs = world.nowMs): void {
    for (const app of world.apps) {
      const [key, isOpen] = [keyOf(app, on), on.isOpenTo(app)];
      if (!isOpen) for (const set of [unfenced, openedByRival, wasOpen]) set.delete(key);
      if (!isOpen || wasOpen.has(key)) continue;
      wasOpen.add(key);
      if (user === RIVAL) openedByRival.add(key);
      if (user === RIVAL || !on.other.isOpenTo(app)) continue;
      if (openedByRival.has(keyOf(app, on.other)) || unfenced.has(keyOf(app, on.other))) continue;
      if (isPresumedLost(app, on.other)) unfenced.add(keyOf(app, on.other));
      else if (isPresumedLost(app, on)) unfenced.add(key);
      else if (world.nowMs - sentAtMs > 4 * world.latencyMs) {
        unfenced.add(key);
        excused("a grant that was on its way opens a fenced side");
      } else
        broken(
          `${on.name} is opened to ${app.name} beside ${on.other.name}, and no forced move goes on without either.`,
        );
    }
  }

  function checkSeal(on: Region, user: string, app: App | undefined): void {
    if (!app || !user.startsWith("repl-from-") || !on.isOpenTo(app) || openedByRival.has(keyOf(app, on))) return;
    if (unfenced.has(keyOf(app, on)) && world.installs.length > 1)
      excused("a replicator copies to a side that another install has opened");
    else broken(`${user} got past the seal on ${on.name}, which takes the writes of ${app.name}.`);
  }

  function checkFenced(): void {
    const both = world.apps.find((app) => world.regions.every((side) => side.isOpenTo(app)));
    if (both) broken(`Both sides still take the writes of ${both.name}.`);
  }

  return (event) => {
    if (event.is === "aclsChanged") noteRights(event.on, event.user, event.sentAtMs);
    else if (event.is === "removed" && event.by === "wiped") noteRights(event.from, "");
    else if (event.is === "appended") checkSeal(event.on, event.user, appOf(world.apps, event.topic));
    else if (event.is === "committed") checkSeal(event.on, event.user, appOf(world.apps, event.position.topic));
    else if (event.is === "settled") checkFenced();
  };
};
