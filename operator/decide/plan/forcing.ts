import type { Plan } from "../../../crds/schema/plan.ts";

/** Whether the spec asks for a forced move that the status does not show yet. */
export function asksToForce({ spec, status = {} }: Plan): boolean {
  const { active = spec.active, epoch = spec.epoch } = status;
  return spec.presumeLost !== undefined && (spec.active !== active || spec.epoch > epoch);
}
