import { unique } from "../../../../common/collections.ts";
import { listed, printable } from "../../../../common/text.ts";
import { MAX_LISTED, type PlanStatus } from "../../../../crds/schema/plan.ts";
import { aliasCaveats } from "../alias/reach.ts";
import { exposedTopics, type PlanView } from "../view.ts";
import { autoscalerCaveats } from "../workloads/autoscalers.ts";
import { restartCaveats } from "../workloads/workloads.ts";
import { idleWaiverCaveats } from "./risks.ts";
import { unfenceableApplications } from "./unfenceable.ts";

/** What a person should know before a move. The plan's own come first, since its links can have many. */
export function shownCaveats(view: PlanView): PlanStatus["caveats"] {
  const writers = unfenceableApplications(view);
  const exposed = exposedTopics(view);
  const caveats = unique([
    ...(writers.length > 0 ? [`A move cannot stop ${listed(writers)}.`] : []),
    ...(exposed.length > 0 ? [`A prefix would let the application into the standby's own ${listed(exposed)}.`] : []),
    ...idleWaiverCaveats(view),
    ...restartCaveats(view),
    ...autoscalerCaveats(view),
    ...aliasCaveats(view),
    ...view.links.flatMap(({ copying }) => copying?.caveats ?? []),
  ]);
  return caveats.length > 0 ? caveats.slice(0, MAX_LISTED).map((text) => printable(text)) : undefined;
}
