import type { Outcome } from "../../model/conditions.ts";
import type { PlanView } from "../view.ts";

/** A check returns its first objection, which says what is wrong and what to do, or undefined if it passes. */
export type Check = (view: PlanView) => Outcome | undefined;

/** The objection to the first item that has one. */
export function firstObjection<T>(items: readonly T[], check: (item: T) => Outcome | undefined): Outcome | undefined {
  for (const item of items) {
    const objection = check(item);
    if (objection) return objection;
  }
  return undefined;
}

/** One check that makes several in order. */
export function allOf(...checks: Check[]): Check {
  return (view) => firstObjection(checks, (check) => check(view));
}
