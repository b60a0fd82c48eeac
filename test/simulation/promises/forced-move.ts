import { DISPUTED } from "../../../crds/schema/common.ts";
import type { App } from "../world/apps.ts";
import { conditionOf, type Install } from "../world/install.ts";
import { type Checker, disturbsOperators } from "./checker.ts";

/** Longer than a new leader waits for the lease, or a call for a path that has just healed. */
const MAY_TAKE_MS = 30_000;

/** While a forced move is asked for, and nothing goes wrong with the operator or the survivor, the survivor soon serves. */
export const forcedMoveNeedsNothing: Checker = (world, broken) => {
  const waitingSinceMs = new Map<string, number>();

  function isHeldUp(install: Install, app: App): boolean {
    const { spec } = install.plan(app);
    if (!spec.presumeLost || spec.dryRun || !install.isAtWork) return false;
    const survivor = world.named(spec.active);
    if (!survivor.isUp || survivor.wasWiped || !install.reaches(survivor)) return false;
    if (survivor.isOpenTo(app) && survivor.scaleOf(app) > 0 && survivor.aliasOf(app) === survivor.name) return false;
    const record = survivor.planRecords.get(app);
    // A move that timed out has spent its epoch, so presumeLost alone asks for nothing.
    if (record?.epoch === spec.epoch && record.serving !== spec.active && record.history[0]?.epoch === spec.epoch)
      return false;
    // These wait for a person, and say so.
    const { reason = "", message = "" } = conditionOf(install.plan(app)) ?? {};
    if (spec.epoch < (record?.epoch ?? 0) && message.includes("epoch: ")) return false;
    return !["StaleManifest", "JournalsDisagree", DISPUTED].includes(reason);
  }

  return (event) => {
    if (disturbsOperators(world, event)) waitingSinceMs.clear();
    if (event.is !== "tick") return;
    for (const install of world.installs) {
      for (const app of world.apps) {
        const key = `${install.name} ${app.name}`;
        const sinceMs = waitingSinceMs.get(key) ?? world.nowMs;
        if (isHeldUp(install, app)) waitingSinceMs.set(key, sinceMs);
        else waitingSinceMs.delete(key);
        if (waitingSinceMs.has(key) && world.nowMs - sinceMs > MAY_TAKE_MS)
          broken(
            `${install.plan(app).spec.active} answers and does not serve ${app.name}: ${conditionOf(install.plan(app))?.message}`,
          );
      }
    }
  };
};
