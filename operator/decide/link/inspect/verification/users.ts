import type { Grant, Rights } from "../../../../../brokers/api/access.ts";
import type { Login } from "../../../../../brokers/api/model/connection.ts";
import { unique } from "../../../../../common/collections.ts";
import { memoize } from "../../../../../common/memoize.ts";
import { enclosingPrefix } from "../../../../../common/patterns.ts";
import { keyOf } from "../../../../../kube/paths.ts";
import { kafkaUsersOn } from "../../../cluster/strimzi/pauses.ts";
import { verifierLogin } from "../../../credentials/logins.ts";
import { isEnrolled, loginWorks, needsSetUp } from "../../../credentials/readiness.ts";
import type { Action } from "../../../model/decision.ts";
import { missingGrants } from "../../../model/rights/grants.ts";
import { granting } from "../../../model/rights/ledger.ts";
import { isVerifierUser, verifierPrefix } from "../../../model/rights/replicator-users.ts";
import type { Pair, Side } from "../../../model/side.ts";
import type { PairedLink } from "../../model/input.ts";
import { modeOf } from "../../modes/modes.ts";
import { type Run, topicsRead } from "./scope.ts";

export function loginOn({ link, credentials }: PairedLink, side: Side): Login | undefined {
  return verifierLogin(credentials, keyOf(link), side.name);
}

/** The patterns of the groups whose positions are compared. */
export function groupsOf({ link }: PairedLink): string[] {
  return modeOf(link).syncsPositions ? link.spec.groups : [];
}

/** The verifier can read the topics and see the groups' positions. All that it can write is its report. */
function neededGrants(run: Run, side: Side, user: string): Grant[] {
  const { flow, ownJournal } = run.record;
  const groups = unique(groupsOf(run.input).map(enclosingPrefix));
  return [
    ...topicsRead(run).map((resource): Grant => ({ user, right: "read", resource })),
    ...groups.map((resource): Grant => ({ user, right: "describe", resource, kind: "group" })),
    ...(side.name === flow.to && ownJournal ? [{ user, right: "write" as const, resource: ownJournal.topic }] : []),
  ];
}

/** Makes the verifier's user on one side. Where a login was given, no user can be made, and the verifier uses that. */
export function admitVerifier(run: Run, side: Side): { actions: Action[]; isAdmitted: boolean } {
  const { name: on, facts } = side;
  const { credentials } = run.input;
  const login = loginOn(run.input, side);
  if (!facts || !login) return { actions: [], isAdmitted: false };
  if (credentials.given.has(on)) return { actions: [], isAdmitted: true };
  const missing = missingGrants(facts, neededGrants(run, side, login.username));
  const actions: Action[] = [
    ...(needsSetUp(facts, login) ? [{ do: "putUser" as const, on, login }] : []),
    ...granting(on, isEnrolled(credentials, side, login.username) ? missing : []),
  ];
  return { actions, isAdmitted: missing.length === 0 && loginWorks(facts, login) };
}

/** A grant outlasts its user if it lands after the user's deletion. */
const verifiersIn = memoize(({ users, grants }: Rights) =>
  unique([...users.map(({ name }) => name), ...grants.map(({ user }) => user)].filter(isVerifierUser)),
);

/**
 * Deletes a link's verifier users of every credential generation, and with them their grants. Under Strimzi a user
 * begins as a KafkaUser, of which the brokers know nothing yet.
 */
export function removeUsers(pair: Pair, linkKey: string): Action[] {
  const prefix = verifierPrefix(linkKey);
  return pair.flatMap((side) => {
    if (!side.facts) return [];
    const names = [...verifiersIn(side.facts.rights), ...kafkaUsersOn(side).map(({ name }) => name)];
    const own = unique(names.filter((name) => name.startsWith(prefix)));
    return own.map((username): Action => ({ do: "deleteUser", on: side.name, username }));
  });
}
