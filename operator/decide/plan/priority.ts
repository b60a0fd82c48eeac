import type { Plan } from "../../../crds/schema/plan.ts";
import type { Priority } from "../model/decision.ts";

/**
 * How urgently a plan is worked on. A plan that has ever moved keeps the priority of a move, since it may have a move
 * to undo, or a lost side to fence when that returns.
 */
export function priorityOf({ spec, status = {} }: Plan): Priority {
  const { active = spec.active, epoch = spec.epoch, move, history = [] } = status;
  const isAsked = spec.active !== active || spec.epoch > epoch;
  if (isAsked && spec.presumeLost !== undefined) return "forcedMoves";
  return isAsked || move || history.length > 0 ? "moves" : "upkeep";
}
