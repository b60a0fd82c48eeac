import type { Grant } from "../../../../brokers/api/broker.ts";
import { unique } from "../../../../common/collections.ts";
import { listed } from "../../../../common/text.ts";
import { loginWorks, needsSetUp, replicatorsOn } from "../../credentials/generations.ts";
import type { Risk } from "../../link/risks/risk.ts";
import { type Outcome, waiting } from "../../model/conditions.ts";
import { denies, writes } from "../../model/grants.ts";
import { hasUser, loginKey, makesUsers, type Side } from "../../model/side.ts";
import { itemsOn } from "../record.ts";
import { type PlanView, rightsOn, servingSide, standbySide } from "../view.ts";
import { carriesEveryone, grantsToMirror } from "./mirror.ts";

type Client = PlanView["clients"][number];

function allowsAnything(grants: Grant[], user: string): boolean {
  return grants.some((grant) => grant.user === user && !denies(grant));
}

/** The clients that the plan must create on a side, or whose password there it must set. */
export function clientsToSetUp(view: PlanView, { name, facts }: Side): Client[] {
  const { plan, record } = view;
  if (!facts || !makesUsers(facts) || record.released) return [];
  return view.clients.filter(({ user, login }) => {
    const suspendedGrants = allowsAnything(itemsOn(record.suspendedGrants, name), user);
    // A misspelt user has no rights to carry, and must not be given a login.
    const known = suspendedGrants || allowsAnything(record.mirroredGrants, user) || plan.spec.fence === "workloads";
    if (!login.value || !known) return false;
    if (!hasUser(facts, user)) return name !== record.serving || suspendedGrants;
    return name !== record.serving && itemsOn(record.created, name).includes(user) && needsSetUp(facts, login.value);
  });
}

/** Why a client could not use the standby after a move. */
export function clientObjection(view: PlanView, client: Client): Outcome | undefined {
  const { user, login } = client;
  if (!login.value) return waiting("SecretMissing", login.unknown);
  const objection = view.plan.spec.fence === "rights" ? rightsObjection(view, user) : undefined;
  const { name, facts } = standbySide(view);
  if (objection || !facts || loginWorks(facts, login.value)) return objection;
  const refused = facts.logins.get(loginKey(login.value)) === false;
  if (!makesUsers(facts)) {
    const message = `${user} cannot log in on ${name}, where no user can be made. Create it there, or correct its Secret.`;
    return refused ? waiting("ClientLoginFailed", message) : waiting("ClientNotReady", `Trying ${user} on ${name}.`);
  }
  if (!refused || !hasUser(facts, user) || itemsOn(view.record.created, name).includes(user))
    return waiting("ClientNotReady", `Setting up ${user} on ${name}.`);
  return waiting(
    "ClientLoginFailed",
    `${user} exists on ${name} with another password than its Secret's. Change one of the two.`,
  );
}

function rightsObjection(view: PlanView, user: string): Outcome | undefined {
  const serving = servingSide(view);
  if (view.current.has(serving.name) && !allowsAnything(grantsToMirror(view, serving), user)) {
    const message = `${user} has no rights on the plan's topics on ${serving.name}. Check spec.clients.`;
    return waiting("ClientHasNoRights", message);
  }
  return undefined;
}

export interface LeftBehind {
  users: string[];
  /** Whether no writer would be left. */
  everyWriter: boolean;
  /** Whether a login is all that they lack. */
  forLogin: boolean;
}

/** The users of the plan's topics who could not use them after a move. */
export function usersLeftBehind(view: PlanView): LeftBehind {
  const [serving, standby] = [servingSide(view), standbySide(view)];
  const { fenceable = [], tooWide = [] } = rightsOn(view, serving) ?? {};
  const usersOf = (grants: Grant[]): string[] => unique(grants.map(({ user }) => user)).sort();
  if (view.plan.spec.fence === "rights" && !carriesEveryone(view)) {
    const after = [...view.record.mirroredGrants, ...itemsOn(view.record.suspendedGrants, standby.name)];
    const users = usersOf(fenceable).filter((user) => !after.some((grant) => grant.user === user));
    return { users, everyWriter: fenceable.some(writes) && !after.some(writes), forLogin: false };
  }
  // Nothing is known of a user that is not listed, or of a standby that lists none.
  const [from, to] = [serving.facts, standby.facts];
  const lacksLogin = (user: string): boolean =>
    Boolean(from && to && makesUsers(to) && hasUser(from, user) && !hasUser(to, user)) &&
    !view.clients.some((client) => client.user === user);
  const isReplicator = replicatorsOn(from);
  const now = [...fenceable, ...tooWide].filter(({ user }) => !isReplicator(user));
  const writers = usersOf(now.filter(writes));
  const everyWriter = writers.length > 0 && writers.every(lacksLogin);
  // One who uses the topics as everyone shows only in what is carried for it.
  const users = usersOf([...now, ...view.record.mirroredGrants.filter((grant) => !denies(grant))]);
  return { users: users.filter(lacksLogin), everyWriter, forLogin: true };
}

function howToLetIn(users: string[], forLogin: boolean): string {
  return forLogin
    ? `Passwords cannot be copied: create ${listed(users)} there, or list them in spec.clients.`
    : `List ${listed(users)} in spec.clients.`;
}

export function lockedOutUsers(view: PlanView): Risk[] {
  const { users, forLogin } = usersLeftBehind(view);
  return users.map((user) => ({
    reason: "UserLockedOut",
    subject: user,
    message: `A move would lock out ${user} on ${standbySide(view).name}. ${howToLetIn([user], forLogin)}`,
  }));
}

export function someoneCouldWrite(view: PlanView): Outcome | undefined {
  const { users, everyWriter, forLogin } = usersLeftBehind(view);
  const message = `Nobody could write on ${standbySide(view).name} after a move. ${howToLetIn(users, forLogin)}`;
  return everyWriter ? waiting("NoWriterWouldMove", message) : undefined;
}
