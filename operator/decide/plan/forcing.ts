import type { Plan } from "../../../crds/schema/plan.ts";

/** Whether the spec asks for a forced move that the status does not show past its first step yet. */
export function asksToForce({ spec, status = {} }: Plan): boolean {
  const { active = spec.active, epoch = spec.epoch, move } = status;
  if (move?.kind === "forced" && move.steps.length === 1) return true;
  return spec.presumeLost !== undefined && (spec.active !== active || spec.epoch > epoch);
}
