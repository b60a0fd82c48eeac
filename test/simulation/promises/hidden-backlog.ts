import { memoize } from "../../../common/memoize.ts";
import type { Written } from "../world/ledger.ts";
import type { Region } from "../world/region.ts";
import type { World } from "../world/world.ts";

/** The product waits 5 s for a backlog that it cannot see, and this looks once a second. */
const OUTLASTS_MS = 4000;

/**
 * Follows the records that wait longer than anything can wait for them, in a dispatch backlog that Narad does not show.
 * Returns whether a side has had this record in such a backlog.
 */
export const hiddenBacklogsOf = memoize((world: World): ((record: Written, on: Region) => boolean) => {
  const hidden = new Map(world.regions.map((side) => [side, new Set<Written>()]));
  let sinceMs = new Map<object, number>();
  world.listeners.add((event) => {
    if (event.is !== "tick" || world.driver !== "narad") return;
    const before = sinceMs;
    sinceMs = new Map();
    for (const side of world.regions) {
      const { ingress, features, metricsHidden } = side.narad.state;
      for (const accepted of ingress.waiting) {
        const atMs = before.get(accepted) ?? world.nowMs;
        sinceMs.set(accepted, atMs);
        const record = world.ledger.of({ value: accepted.payload });
        if (record && (!features.v3 || metricsHidden) && world.nowMs - atMs >= OUTLASTS_MS)
          hidden.get(side)?.add(record);
      }
    }
  });
  return (record, on) => hidden.get(on)?.has(record) === true;
});
