import { printable } from "../../../common/text.ts";
import { timeOf } from "../../../common/time.ts";
import type { ConditionType, Reason } from "../../../crds/reasons.ts";
import type { Condition } from "../../../crds/schema/common.ts";

/** A cause in two forms: `reason` for programs, and `message`, with the cure if there is one, for people. */
export interface Reasoned {
  reason: Reason;
  message: string;
}

/**
 * How a resource stands as a whole, which becomes its Ready, Reconciling and Stalled conditions.
 * `waiting` ends by itself, `stalled` needs a person, and `suspended` was asked for.
 */
export interface Outcome extends Reasoned {
  state: "ready" | "waiting" | "stalled" | "suspended";
}

/** A condition as a decision reports it. `buildConditions` adds the generation and the time of the last transition. */
export interface DecidedCondition extends Reasoned {
  type: ConditionType;
  /** The condition's status: True, False, or Unknown for undefined. */
  holds: boolean | undefined;
}

export function condition(
  type: ConditionType,
  holds: boolean | undefined,
  reason: Reason,
  message: string,
): DecidedCondition {
  return { type, holds, reason, message };
}

export const ready = (reason: Reason, message: string): Outcome => ({ state: "ready", reason, message });
export const waiting = (reason: Reason, message: string): Outcome => ({ state: "waiting", reason, message });
export const stalled = (reason: Reason, message: string): Outcome => ({ state: "stalled", reason, message });
export const suspended = (reason: Reason, message: string): Outcome => ({ state: "suspended", reason, message });

/** The one place where conditions are built, in the form that kstatus reads. */
export function buildConditions(
  { state, reason, message }: Outcome,
  others: DecidedCondition[],
  context: { previous: Condition[]; generation: number; now: Date },
): Condition[] {
  const all: DecidedCondition[] = [{ type: "Ready", holds: state === "ready", reason, message }];
  if (state === "waiting") all.push({ type: "Reconciling", holds: true, reason, message });
  if (state === "stalled") all.push({ type: "Stalled", holds: true, reason, message });
  return [...all, ...others].map((decided) => {
    const status = decided.holds === undefined ? "Unknown" : decided.holds ? "True" : "False";
    const unchanged = context.previous.find((it) => it.type === decided.type && it.status === status);
    return {
      type: decided.type,
      status,
      reason: decided.reason,
      message: printable(decided.message),
      observedGeneration: context.generation,
      lastTransitionTime: unchanged?.lastTransitionTime ?? timeOf(context.now.getTime()),
    };
  });
}
