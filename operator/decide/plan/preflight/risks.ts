import { unlessEmpty } from "../../../../common/collections.ts";
import { memoize } from "../../../../common/memoize.ts";
import { counted, printable } from "../../../../common/text.ts";
import { MAX_LISTED, type PlanStatus, type Waiver } from "../../../../crds/schema/plan.ts";
import { howToWaive, isWaived, type Risk } from "../../link/model/risk.ts";
import { isLossReason } from "../../link/risks/losses.ts";
import { waiting } from "../../model/conditions.ts";
import { strimziRisks } from "../strimzi/findings.ts";
import type { PlanView } from "../view.ts";
import type { Check } from "./check.ts";
import { lockedOutUsers } from "./clients.ts";
import { rivalRisks } from "./rivals.ts";
import { writerRisks } from "./writers.ts";

/** Every risk of the plan and its links. Two links may find the same risk, and one waiver then answers for both. */
const risksOf = memoize((view: PlanView): Record<"open" | "waived", Risk[]> => {
  const found = [
    ...view.links.flatMap(({ risks }) => risks),
    ...lockedOutUsers(view),
    ...writerRisks(view),
    ...rivalRisks(view),
    ...strimziRisks(view),
  ];
  const risks = [...new Map(found.map((risk) => [`${risk.reason} ${risk.subject}`, risk])).values()];
  return {
    open: risks.filter((risk) => !isWaived(view, risk)),
    waived: risks.filter((risk) => isWaived(view, risk)),
  };
});

export const noRiskIsOpen: Check = (view) => {
  const [first, ...others] = risksOf(view).open;
  if (!first) return undefined;
  const more = others.length > 0 ? ` status.risks has ${counted(others.length, "other")}.` : "";
  return waiting(first.reason, `${first.message} ${howToWaive(first)}${more}`);
};

export function waivedCount(view: PlanView): number {
  return risksOf(view).waived.length;
}

/** `status.risks`. Open risks come first, so that a list which is too long loses only waived ones. */
export function shownRisks(view: PlanView): PlanStatus["risks"] {
  const { open, waived } = risksOf(view);
  const shown = [...open, ...waived].slice(0, MAX_LISTED).map((risk) => ({
    reason: risk.reason,
    subject: risk.subject,
    message: printable(risk.message),
    waived: isWaived(view, risk),
  }));
  return unlessEmpty(shown);
}

/**
 * The waivers that match no present risk, and so may be misspelt. The links answer for the waivers of losses. While a
 * side cannot be observed its risks are unknown, and no waiver counts as idle.
 */
export function idleWaivers(view: PlanView): Waiver[] {
  if (view.pair.some(({ facts }) => !facts)) return [];
  const inUse = { waivers: risksOf(view).waived };
  return view.waivers.filter((waiver) => !isLossReason(waiver.reason) && !isWaived(inUse, waiver));
}
