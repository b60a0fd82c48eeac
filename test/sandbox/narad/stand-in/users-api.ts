import { z } from "zod";
import type { Grant } from "../client.ts";
import { Account } from "./accounts.ts";
import { type Call, type Handler, json, Refusal, readJson } from "./http.ts";

const grant = z
  .strictObject({
    action: z.enum(["produce", "consume", "create", "admin"]),
    patterns: z.array(z.string().regex(/^(?=.)[\w.-]{0,255}\*?$/)).nullish(),
  })
  .refine(({ action, patterns }) => (action === "admin") === !patterns?.length, "every grant but admin needs patterns")
  .transform(({ action, patterns }): Grant => (patterns?.length ? { action, patterns } : { action }));
const grants = z
  .array(grant)
  .nullish()
  .transform((given) => given ?? []);
const newUser = z.strictObject({ username: z.string().regex(/^[\w.-]{1,64}$/), password: z.string().min(1), grants });
const newPassword = z.strictObject({ new_password: z.string().min(1), current_password: z.string().optional() });

function view(account: Account) {
  return {
    username: account.username,
    grants: account.grants.length > 0 ? account.grants : undefined,
    root: account.root || undefined,
    created_at_ms: account.createdAt,
    updated_at_ms: account.updatedAt,
  };
}

function named({ broker, name }: Call): Account {
  const account = broker.accounts.get(name);
  if (!account) throw new Refusal(404, "not found");
  return account;
}

function checkDelegation(caller: Account, given: Grant[]): void {
  if (!caller.root && given.some(({ action }) => action === "admin")) {
    throw new Refusal(403, "cannot grant permissions you do not hold");
  }
}

function checkPasswordLength({ broker }: Call, password: string): void {
  if (Buffer.byteLength(password) > 72) throw new Refusal(broker.features.v3 ? 400 : 500, "hash password");
}

export const createUser: Handler = async (call) => {
  call.caller.requireAdmin();
  const user = await readJson(call, newUser);
  checkDelegation(call.caller, user.grants);
  checkPasswordLength(call, user.password);
  if (call.broker.accounts.has(user.username)) throw new Refusal(409, "already exists");
  const account = new Account(user, user.grants);
  call.broker.accounts.set(account.username, account);
  call.broker.audit({ is: "grantsChanged", user: call.caller.username });
  return json(201, view(account));
};

export const listUsers: Handler = ({ broker, caller }) => {
  caller.requireAdmin();
  const accounts = [...broker.accounts.values()].sort((x, y) => (x.username < y.username ? -1 : 1));
  return json(200, accounts.map(view));
};

export const getUser: Handler = (call) => {
  call.caller.requireAdmin();
  return json(200, view(named(call)));
};

export const deleteUser: Handler = (call) => {
  call.caller.requireAdmin();
  const account = named(call);
  if (account.root) throw new Refusal(403, "the root admin cannot be deleted");
  if (account === call.caller) throw new Refusal(403, "cannot delete your own account");
  call.broker.accounts.delete(call.name);
  call.broker.audit({ is: "grantsChanged", user: call.caller.username });
  return { status: 204 };
};

export const putGrants: Handler = async (call) => {
  call.caller.requireAdmin();
  const given = (await readJson(call, z.strictObject({ grants }))).grants;
  if (call.name === call.caller.username) throw new Refusal(403, "cannot modify your own grants");
  checkDelegation(call.caller, given);
  const account = named(call);
  if (account.root) throw new Refusal(403, "the root admin's grants are immutable");
  account.grants = given;
  account.updatedAt = Date.now();
  call.broker.audit({ is: "grantsChanged", user: call.caller.username });
  return json(200, view(account));
};

export const putPassword: Handler = async (call) => {
  const { caller } = call;
  if (call.name !== caller.username && !caller.isAdmin) throw new Refusal(403, "admin required");
  const change = await readJson(call, newPassword);
  const account = named(call);
  if (account.root && account !== caller) throw new Refusal(403, "only the root admin may change the root password");
  if (!caller.isAdmin && !account.hasPassword(change.current_password)) {
    throw new Refusal(403, "current password is incorrect");
  }
  checkPasswordLength(call, change.new_password);
  account.setPassword(change.new_password);
  return { status: 204 };
};
