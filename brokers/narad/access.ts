import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { unique } from "../../common/collections.ts";
import { type Access, type Grant, grantKey, type Rights, type UserAdmin } from "../api/access.ts";
import type { Login } from "../api/model/connection.ts";
import { BrokerError } from "../api/model/errors.ts";
import { type Call, type NaradClient, parseReply } from "./client.ts";
import { type NodeReading, NodeReadings } from "./node-readings.ts";

const ACTIONS = { read: "consume", write: "produce" } as const;
const RIGHTS = ["read", "write"] as const;

const naradGrantSchema = z.object({ action: z.string(), patterns: z.array(z.string()).optional() });
type NaradGrant = z.infer<typeof naradGrantSchema>;
const userSchema = z.object({
  username: z.string(),
  root: z.boolean().optional(),
  grants: z.array(naradGrantSchema).nullish(),
  updated_at_ms: z.number().default(0),
});
const usersSchema = z.array(userSchema);
type User = z.infer<typeof userSchema>;

const userPath = (username: string, rest = ""): string => `/v1/users/${encodeURIComponent(username)}${rest}`;

/** Narad's users and grants. Each node applies a change a moment after the cluster has accepted it. */
export class NaradAccess implements Access, UserAdmin {
  readonly #client: NaradClient;
  readonly #readings: NodeReadings;
  /** The nodes that still honoured revoked grants when they were last asked. */
  #lagging: { base: string; username: string; grants: Grant[] }[] = [];

  constructor(client: NaradClient) {
    this.#client = client;
    this.#readings = new NodeReadings(client);
  }

  async list(): Promise<Rights> {
    const { newest, nodes } = await this.#readings.read(
      async (to) =>
        parseReply(await this.#client.expect({ method: "GET", path: "/v1/users", ...to }, 200), usersSchema),
      (all) => all.reduce((latest, user) => Math.max(latest, user.updated_at_ms), 0),
    );
    const users = newest.value;
    const staleNodes = staleAmong(nodes, users);
    const lagging = this.#lagging;
    this.#lagging = [];
    for (const node of lagging)
      if (!(await this.#hasApplied(node.base, node.username, node.grants, false))) this.#lagging.push(node);
    return {
      users: users.map((user) => ({
        name: user.username,
        superuser: Boolean(user.root || user.grants?.some((grant) => grant.action === "admin")),
      })),
      // A revoked grant is listed until every node has dropped it, because the side is not fenced before then.
      grants: [...users.flatMap(grantsOf), ...this.#lagging.flatMap(({ grants }) => grants)],
      ...(staleNodes.length > 0 && { staleNodes }),
    };
  }

  async set(grants: readonly Grant[], granted: boolean): Promise<void> {
    for (const username of unique(grants.map((grant) => grant.user))) {
      const own = grants.filter((grant) => grant.user === username);
      // Narad replaces all of a user's grants at once, so they are read just before the write. A node that is
      // behind would have old grants written back, and adds the password that it knows, so the newest is used for both.
      const { newest } = await this.#readings.read(
        (to) => this.#read(username, to),
        (found) => found?.updated_at_ms ?? -1,
      );
      const { value: user, base } = newest;
      if (!user) continue;
      if (!shows(user, own, granted)) {
        const body = { grants: edited(user.grants ?? [], own, granted) };
        await this.#client.expect({ method: "PUT", path: userPath(username, "/grants"), body, base }, 200);
      }
      await Promise.all(this.#client.urls.api.map((base) => this.#confirm(base, username, own, granted)));
    }
  }

  async putUser({ username, password }: Login): Promise<void> {
    const body = { username, password };
    const created = await this.#client.expect({ method: "POST", path: "/v1/users", body }, 201, 409);
    if (created.status === 201) return;
    const path = userPath(username, "/password");
    // A node that passes the change on to the leader answers 200.
    await this.#client.expect({ method: "PUT", path, body: { new_password: password } }, 204, 200);
  }

  async deleteUser(username: string): Promise<void> {
    await this.#client.expect({ method: "DELETE", path: userPath(username) }, 204, 404);
  }

  async #read(username: string, to: Partial<Call>): Promise<User | undefined> {
    const reply = await this.#client.expect({ method: "GET", path: userPath(username), ...to }, 200, 404);
    return reply.status === 200 ? parseReply(reply, userSchema) : undefined;
  }

  /**
   * Whether the node at `base` shows the change. A node that is down counts as showing it: the node catches up when it
   * returns, and must not block a failover meanwhile.
   */
  async #hasApplied(base: string, username: string, grants: Grant[], granted: boolean): Promise<boolean> {
    const user = await this.#read(username, { base }).catch(() => undefined);
    return !user || shows(user, grants, granted);
  }

  /** Waits until the node at `base` has applied the change, since a node enforces only what it has applied. */
  async #confirm(base: string, username: string, grants: Grant[], granted: boolean): Promise<void> {
    for (let attempt = 0; attempt < 100; attempt++) {
      if (await this.#hasApplied(base, username, grants, granted)) return;
      await sleep(20);
    }
    const others = this.#lagging.filter((node) => node.base !== base || node.username !== username);
    this.#lagging = granted ? others : [...others, { base, username, grants }];
    throw new BrokerError("unavailable", `${base} has not applied the change to the rights of ${username}.`);
  }
}

/** A 403 shows that Narad accepted the login, although the user may not list topics. */
export async function tryLogin(client: NaradClient, login: Login): Promise<void> {
  await client.expect({ method: "GET", path: "/v1/topics?limit=1", login }, 200, 403);
}

function grantsOf(user: User): Grant[] {
  return RIGHTS.flatMap((right) =>
    (user.grants ?? [])
      .filter((grant) => grant.action === ACTIONS[right])
      .flatMap((grant) => (grant.patterns ?? []).map((resource) => ({ user: user.username, right, resource }))),
  );
}

function staleAmong(nodes: NodeReading<User[]>[], newest: User[]): NonNullable<Rights["staleNodes"]> {
  const current = new Set(newest.flatMap(grantsOf).map(grantKey));
  return nodes.flatMap(({ base, value }) => {
    const grants = value.flatMap(grantsOf).filter((grant) => !current.has(grantKey(grant)));
    return grants.length > 0 ? [{ node: new URL(base).host, grants }] : [];
  });
}

function shows(user: User, grants: Grant[], granted: boolean): boolean {
  const actual = grantsOf(user);
  return grants.every(
    ({ right, resource }) => actual.some((it) => it.right === right && it.resource === resource) === granted,
  );
}

function edited(current: NaradGrant[], grants: Grant[], granted: boolean): NaradGrant[] {
  const untouched = current.filter((grant) => !RIGHTS.some((right) => ACTIONS[right] === grant.action));
  const merged = RIGHTS.map((right) => {
    const before = current.filter((grant) => grant.action === ACTIONS[right]).flatMap((grant) => grant.patterns ?? []);
    const changed = grants.filter((grant) => grant.right === right).map((grant) => grant.resource);
    const patterns = granted ? [...before, ...changed] : before.filter((pattern) => !changed.includes(pattern));
    return { action: ACTIONS[right], patterns: unique(patterns) };
  });
  return [...untouched, ...merged.toReversed().filter((grant) => grant.patterns.length > 0)];
}
