import { printable } from "../../../common/text.ts";
import type { Condition } from "../../../crds/schema/common.ts";

export interface Reasoned {
  reason: string;
  message: string;
}

/** `waiting` ends by itself, `stalled` needs a person, and `suspended` was asked for. */
export interface Outcome extends Reasoned {
  state: "ready" | "waiting" | "stalled" | "suspended";
}

export interface Finding extends Reasoned {
  type: string;
  /** Undefined for unknown. */
  holds: boolean | undefined;
}

export const ready = (reason: string, message: string): Outcome => ({ state: "ready", reason, message });
export const waiting = (reason: string, message: string): Outcome => ({ state: "waiting", reason, message });
export const stalled = (reason: string, message: string): Outcome => ({ state: "stalled", reason, message });
export const suspended = (reason: string, message: string): Outcome => ({ state: "suspended", reason, message });

/** The one place where conditions are built, in the form that kstatus reads. */
export function buildConditions(
  { state, reason, message }: Outcome,
  findings: Finding[],
  context: { previous: Condition[]; generation: number; now: Date },
): Condition[] {
  const all: Finding[] = [{ type: "Ready", holds: state === "ready", reason, message }];
  if (state === "waiting") all.push({ type: "Reconciling", holds: true, reason, message });
  if (state === "stalled") all.push({ type: "Stalled", holds: true, reason, message });
  return [...all, ...findings].map((finding) => {
    const status = finding.holds === undefined ? "Unknown" : finding.holds ? "True" : "False";
    const unchanged = context.previous.find((it) => it.type === finding.type && it.status === status);
    return {
      type: finding.type,
      status,
      reason: finding.reason,
      message: printable(finding.message),
      observedGeneration: context.generation,
      lastTransitionTime: unchanged?.lastTransitionTime ?? timeOf(context.now.getTime()),
    };
  });
}

/** To the second, as Kubernetes writes times. */
export function timeOf(ms: number): string {
  return `${new Date(ms).toISOString().slice(0, -".000Z".length)}Z`;
}
