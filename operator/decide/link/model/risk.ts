import type { Reason } from "../../../../crds/reasons.ts";
import type { Waiver } from "../../../../crds/schema/plan.ts";

/**
 * Something for which a move now would give the application a wrong result. Until the risk is mended or waived, the
 * plan is not ready to fail over. A risk never blocks a forced move.
 */
export interface Risk {
  reason: Reason;
  /** The group, topic, user or cluster at risk. A waiver names the reason and the subject. */
  subject: string;
  /** The cause and the cure. */
  message: string;
}

/** Whatever has a plan's `spec.waive`: a link's goal, or a plan's own view. */
export interface Waiving {
  waivers: readonly Waiver[];
}

export function isWaived(goal: Waiving | undefined, { reason, subject }: Waiver): boolean {
  return goal?.waivers.some((it) => it.reason === reason && it.subject === subject) ?? false;
}

export function howToWaive({ reason, subject }: Waiver): string {
  return `To accept that, add {reason: ${reason}, subject: ${JSON.stringify(subject)}} to the plan's spec.waive.`;
}
