import type { Plan, Waiver } from "../../../../crds/schema/plan.ts";

/**
 * Something for which a move now would give the application a wrong result. Until it is mended or waived, the plan is
 * not ready to fail over. It never holds a forced move.
 */
export interface Risk extends Waiver {
  /** The cause and the cure. */
  message: string;
}

export function isWaived(plan: Plan | undefined, { reason, subject }: Waiver): boolean {
  return plan?.spec.waive?.some((it) => it.reason === reason && it.subject === subject) ?? false;
}

export function howToWaive({ reason, subject }: Waiver): string {
  return `To accept that, add {reason: ${reason}, subject: ${JSON.stringify(subject)}} to the plan's spec.waive.`;
}
