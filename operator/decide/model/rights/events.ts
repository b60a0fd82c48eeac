import type { Grant } from "../../../../brokers/api/access.ts";
import { groupBy } from "../../../../common/collections.ts";
import { covers } from "../../../../common/patterns.ts";
import { listed } from "../../../../common/text.ts";
import { OWN_TOPICS } from "../../../../common/topic-selection.ts";
import type { Action, DecidedEvent } from "../decision.ts";
import { describeGrant } from "../describe-action.ts";
import { type BrokerFacts, type Pair, sideNamed } from "../side.ts";
import { grantsExcept, includesGrant, wideGrants } from "./grants.ts";
import { replicatorsOn } from "./replicator-users.ts";

/** A fence may revoke from hundreds of users at once. The users past this many share one Event. */
const MOST_EVENTS = 20;
const MOST_GRANTS_NAMED = 8;
const MOST_USERS_NAMED = 30;

function rightsIn(grants: Grant[]): string {
  return listed(grants.map((grant) => describeGrant({ ...grant, user: "" })).sort(), MOST_GRANTS_NAMED);
}

/**
 * The revoked grants that a user will miss: not those on Understudy's own topics, nor those that a wider grant still
 * gives.
 */
function realLosses(facts: BrokerFacts, taken: Grant[]): Grant[] {
  const staying = grantsExcept(wideGrants(facts.rights.grants), taken);
  return taken.filter(
    (grant) => !covers(OWN_TOPICS, grant.resource) && !staying.some((it) => includesGrant(it, grant)),
  );
}

/** The Events that say which of the applications' users these actions take rights from. `why` ends each sentence. */
export function takenRightsEvents(pair: Pair, actions: Action[], why: string): DecidedEvent[] {
  const taken = (message: string): DecidedEvent => ({ type: "Normal", reason: "RightsTaken", message });
  return actions.flatMap((action) => {
    if (action.do !== "revoke") return [];
    const { on } = action;
    const { facts } = sideNamed(pair, on);
    const isReplicator = replicatorsOn(facts);
    const byUser = groupBy(facts ? realLosses(facts, action.grants) : [], ({ user }) => user);
    const users = [...byUser.keys()].filter((user) => !isReplicator(user)).sort();
    const others = listed(users.slice(MOST_EVENTS), MOST_USERS_NAMED);
    return [
      ...users
        .slice(0, MOST_EVENTS)
        .map((user) => taken(`${user} loses ${rightsIn(byUser.get(user) ?? [])} on ${on}, ${why}.`)),
      ...(others ? [taken(`${others} also lose rights on ${on}, ${why}.`)] : []),
    ];
  });
}
