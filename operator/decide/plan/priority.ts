import type { Plan } from "../../../crds/schema/plan.ts";
import type { Priority } from "../../runtime/concurrency-limiter.ts";

/** A plan that has ever moved stays with the moves, since it may have one to undo or a fence to put up late. */
export function priorityOf({ spec, status = {} }: Plan): Priority {
  const { active = spec.active, epoch = spec.epoch, move, history = [] } = status;
  const isAsked = spec.active !== active || spec.epoch > epoch;
  if (isAsked && spec.presumeLost !== undefined) return "forcedMoves";
  return isAsked || move || history.length > 0 ? "moves" : "upkeep";
}
