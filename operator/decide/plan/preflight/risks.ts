import { memoize } from "../../../../common/memoize.ts";
import { counted, listed, printable } from "../../../../common/text.ts";
import { MAX_LISTED, type PlanStatus } from "../../../../crds/schema/plan.ts";
import { isLossReason } from "../../link/risks/losses.ts";
import { howToWaive, isWaived, type Risk } from "../../link/risks/risk.ts";
import { type Outcome, waiting } from "../../model/conditions.ts";
import { lockedOutUsers } from "../acls/clients.ts";
import type { PlanView } from "../view.ts";
import { wideWriters } from "./fenceable.ts";

/** Every risk of the plan and its links. Two links may find the same one, and one waiver then answers both. */
const risksOf = memoize((view: PlanView): Record<"open" | "waived", Risk[]> => {
  const found = [...view.links.flatMap(({ risks }) => risks), ...lockedOutUsers(view), ...wideWriters(view)];
  const risks = [...new Map(found.map((risk) => [`${risk.reason} ${risk.subject}`, risk])).values()];
  return {
    open: risks.filter((risk) => !isWaived(view.plan, risk)),
    waived: risks.filter((risk) => isWaived(view.plan, risk)),
  };
});

export function openRisk(view: PlanView): Outcome | undefined {
  const [first, ...others] = risksOf(view).open;
  if (!first) return undefined;
  const more = others.length > 0 ? ` status.risks has ${counted(others.length, "other")}.` : "";
  return waiting(first.reason, `${first.message} ${howToWaive(first)}${more}`);
}

export function waivedCount(view: PlanView): number {
  return risksOf(view).waived.length;
}

/** Open risks come first, so that a long list loses only waived ones. */
export function shownRisks(view: PlanView): PlanStatus["risks"] {
  const { open, waived } = risksOf(view);
  const shown = [...open, ...waived].slice(0, MAX_LISTED).map((risk) => ({
    reason: risk.reason,
    subject: risk.subject,
    message: printable(risk.message),
    waived: isWaived(view.plan, risk),
  }));
  return shown.length > 0 ? shown : undefined;
}

/** A misspelt waiver would otherwise do nothing in silence. The links answer for the waivers of losses. */
export function idleWaiverCaveats(view: PlanView): string[] {
  if (view.pair.some(({ facts }) => !facts)) return [];
  const { waived } = risksOf(view);
  const idle = (view.plan.spec.waive ?? [])
    .filter(({ reason }) => !isLossReason(reason))
    .filter(({ reason, subject }) => !waived.some((risk) => risk.reason === reason && risk.subject === subject))
    .map(({ reason, subject }) => `${reason} ${subject}`);
  return idle.length > 0 ? [`In spec.waive, ${listed(idle)} matches no present risk. Correct it, or remove it.`] : [];
}
