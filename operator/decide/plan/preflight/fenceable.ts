import type { Grant } from "../../../../brokers/api/broker.ts";
import { groupBy, unique } from "../../../../common/collections.ts";
import { coveredBy, covers, isPattern } from "../../../../common/patterns.ts";
import { listed } from "../../../../common/text.ts";
import { isWithinScope } from "../../../../common/topic-selection.ts";
import { replicatorsOn } from "../../credentials/generations.ts";
import { howToWaive, isWaived, type Risk } from "../../link/risks/risk.ts";
import { type Outcome, waiting } from "../../model/conditions.ts";
import { writes } from "../../model/grants.ts";
import type { Side } from "../../model/side.ts";
import { reservedTopics } from "../acls/rights.ts";
import { planScope } from "../acls/scope.ts";
import { namedTopics } from "../acls/topic-grants.ts";
import { type PlanView, rightsOn, servingSide } from "../view.ts";

/** Whether a link could take in all that this grant reaches, after which the fence would take the grant. */
function isCuredByWidening(view: PlanView, side: Side, { resource }: Grant): boolean {
  const reachesReserved = reservedTopics(side).some((name) => covers(resource, name));
  return isPattern(resource) && !reachesReserved && !isWithinScope(planScope(view), resource);
}

function whyNotFenceable(view: PlanView, side: Side, user: string, tooWide: Grant[]): string {
  const resources = listed(unique(tooWide.map(({ resource }) => resource)).sort());
  const widen = tooWide.every((grant) => isCuredByWidening(view, side, grant))
    ? `Write ${resources} in a link's spec.topics, with what should not be copied in its spec.exclude, or give`
    : "Give";
  return `${user} cannot be fenced on ${side.name}, because its rights on ${resources} reach beyond the plan. ${widen} it grants that name only the plan's topics.`;
}

function clientProblem(view: PlanView, side: Side, user: string): string | undefined {
  const { superusers = [], tooWide = [] } = rightsOn(view, side) ?? {};
  if (superusers.includes(user))
    return `${user} cannot be fenced on ${side.name}, because it is a superuser. Give the application a user that is none.`;
  const own = tooWide.filter((grant) => grant.user === user);
  return own.length > 0 ? whyNotFenceable(view, side, user, own) : undefined;
}

/**
 * The unlisted users that write by a prefix which the fence cannot take, and so would go on writing to the old side.
 * Tools and administrators have wide grants too, and are only named in status.unfenceable. A user is taken for the
 * application's if it reaches a topic that no user with a narrower grant may write.
 */
export function wideWriters(view: PlanView): Risk[] {
  if (view.plan.spec.fence !== "rights") return [];
  const side = servingSide(view);
  const isReplicator = replicatorsOn(side.facts);
  const { fenceable = [], tooWide = [] } = rightsOn(view, side) ?? {};
  const narrow = fenceable.filter(writes).map(({ resource }) => resource);
  const isNeeded = ({ resource }: Grant): boolean =>
    namedTopics(view, side).some((name) => covers(resource, name) && !coveredBy(narrow, name));
  const grants = tooWide
    .filter((grant) => writes(grant) && isCuredByWidening(view, side, grant) && isNeeded(grant))
    .filter(({ user }) => !isReplicator(user) && !view.clients.some((client) => client.user === user));
  return [...groupBy(grants, ({ user }) => user)].map(([user, own]) => ({
    reason: "WriterUnfenceable",
    subject: user,
    message: whyNotFenceable(view, side, user, own),
  }));
}

/** Why the fence would not hold one of the application's users. */
export function unfenceableUser(view: PlanView): Outcome | undefined {
  if (view.plan.spec.fence !== "rights") return undefined;
  const problems = view.clients.flatMap(({ user }) =>
    view.pair.flatMap((side) => clientProblem(view, side, user) ?? []),
  );
  if (problems[0]) return waiting("ClientUnfenceable", problems[0]);
  const writer = wideWriters(view).find((risk) => !isWaived(view.plan, risk));
  return writer && waiting(writer.reason, `${writer.message} ${howToWaive(writer)}`);
}
