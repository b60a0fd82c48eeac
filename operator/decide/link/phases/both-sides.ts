import { keyOf } from "../../../../kube/paths.ts";
import { newerProgress } from "../../../../pod-contract/progress.ts";
import type { Outcome } from "../../model/conditions.ts";
import { stalled, waiting } from "../../model/conditions.ts";
import { hasLookedFor } from "../../model/observed-topics.ts";
import { otherSide, sideNamed } from "../../model/side.ts";
import { unreadArchive } from "../archive/unread-archive.ts";
import { copierOf } from "../copiers/choose.ts";
import { flowProgress } from "../model/input.ts";
import { unreadProgress } from "../model/unread-progress.ts";
import { flowTraits } from "../modes/modes.ts";
import type { ReversalInput } from "../reversal/input.ts";
import { startAfresh } from "../reversal/start-afresh.ts";
import type { StrandedPolicy } from "../stranded/ranges.ts";
import { policyFor } from "../stranded/ranges.ts";
import { watchedTopics } from "../topics/selection.ts";
import { LOOKING, overlap, progressBehind } from "./obstacles.ts";
import type { PhaseInput, PhaseResult } from "./work.ts";
import { isCurrent } from "./work.ts";

/** What a link needs before it may change its flow: a complete observation of both sides. */
export interface BothSides extends Omit<ReversalInput, "policy"> {
  /** What the plan wants done with stranded records. Undefined without a plan whose orders are current. */
  policy: StrandedPolicy | undefined;
}

/** Both sides as observed, or else the problems to report while the link waits. Those may be none. */
export function observeBothSides({ input, record }: PhaseInput): BothSides | { problems: Outcome[] } {
  const { link, pair, goal, conflictingLink } = input;
  if (conflictingLink) return { problems: [overlap(conflictingLink)] };
  const unreadable = newerProgress(sideNamed(pair, record.flow.to).facts?.progress, keyOf(link));
  if (unreadable) return { problems: [stalled("NewerFormat", unreadable.message)] };

  const [serving, standby] = [sideNamed(pair, record.serving), otherSide(pair, record.serving)];
  const traits = flowTraits(link, serving, standby);
  // The side itself says why it cannot be observed.
  if (!serving.facts || !standby.facts || !traits) return { problems: [] };
  const behind = progressBehind(unreadProgress(input, record) ?? unreadArchive(input, record.flow.from));
  if (behind) return { problems: [behind] };
  const topics = watchedTopics(input, record);
  if (!hasLookedFor(serving.facts, topics) || !hasLookedFor(standby.facts, topics)) return { problems: [LOOKING] };

  return {
    spec: link.spec,
    record,
    traits,
    progress: flowProgress(input, record),
    policy: goal && isCurrent(goal.orders, record) ? policyFor(goal.strandedRecords, traits) : undefined,
    listsStranded: copierOf(input).keepsCheckpoints,
    serving: { name: serving.name, facts: serving.facts },
    standby: { name: standby.name, facts: standby.facts },
  };
}

/** Replaces the flow with one that fills a rebuilt standby from the beginning. */
export function refill({ input, record }: PhaseInput): PhaseResult {
  const problems = [waiting("Starting", "Starting afresh on the rebuilt cluster.")];
  return { record: startAfresh(input, record), event: { name: "newFlow" }, actions: [], problems };
}
