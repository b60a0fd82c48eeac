import type { StepName } from "../../../../crds/schema/plan.ts";

/*
 * The stored form of `status.owed`, whose items are `Step: what the step waits for`. A plan that can read no journal
 * keeps its last status, and after a restart that list is all that the operator knows of the pending steps. Only this
 * file knows the form, and only the step's name is ever read back.
 */

export interface PendingStep {
  step: StepName;
  waitingFor: string;
}

export function encodePendingStep({ step, waitingFor }: PendingStep): string {
  return `${step}: ${waitingFor}`;
}

/** Whether a stored `status.owed` lists this step. */
export function listsStep(stored: readonly string[], step: StepName): boolean {
  return stored.some((item) => item.split(":", 1)[0] === step);
}
