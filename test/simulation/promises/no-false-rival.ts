import type { Resource } from "../../../crds/schema/common.ts";
import { conditionOf } from "../world/install.ts";
import type { Checker } from "./checker.ts";

/** A rival is named only after one has acted. */
export const noRivalIsInvented: Checker = (_, broken) => {
  let hasActed = false;
  return (event) => {
    if (event.is === "fault") hasActed ||= event.name.startsWith("a rival");
    if (event.is !== "resourceChanged" || hasActed) return;
    const found = conditionOf(event.change.object as Resource, "Uncontested");
    if (found?.status === "False") broken(`${event.install.name} names a rival, and there is none. ${found.message}`);
  };
};
