import { z } from "zod";
import type { Login } from "./model/connection.ts";

/** One ACL or permission, in a form that all drivers share. */
export const grantSchema = z.object({
  user: z.string(),
  /** Reading includes acknowledging and committing. `deny` is any denial, and `other` allows something else. */
  right: z.enum(["read", "write", "describe", "deny", "other"]),
  /** A name with an optional trailing `*`. */
  resource: z.string(),
  /** The kind of resource. Absent for a topic. */
  kind: z.enum(["group", "transactionalId", "cluster"]).optional(),
  /** Whatever else the driver needs to restore exactly this grant. */
  detail: z.string().optional(),
});
export type Grant = z.infer<typeof grantSchema>;

export function grantKey({ user, right, resource, kind, detail }: Grant): string {
  return JSON.stringify([user, right, resource, kind, detail]);
}

/** A cluster's users and grants. */
export interface Rights {
  /** A superuser passes every check, so it cannot be fenced. */
  users: { name: string; superuser: boolean }[];
  grants: Grant[];
  /** Whether the cluster may have users, and superusers, that are not listed. A grant can then name anyone. */
  unlistedUsers?: boolean;
  /** The nodes that are behind the rest of the cluster, each with the grants that only it still honours. */
  staleNodes?: { node: string; grants: Grant[] }[];
}

/** The rights of a cluster whose driver has no `Access`: nothing is listed, and any login may work. */
export const UNLISTED_RIGHTS: Rights = { users: [], grants: [], unlistedUsers: true };

/** Reads and changes grants, which is how a side is fenced. Callers make one change at a time on a cluster. */
export interface Access {
  list(): Promise<Rights>;
  /** Grants or revokes exactly these grants, and returns once every endpoint shows the change. Safe to repeat. */
  set(grants: readonly Grant[], granted: boolean): Promise<void>;
}

/** Creates and deletes users. Each call is safe to repeat, and must not overlap a change through `Access`. */
export interface UserAdmin {
  /** Creates the user with no rights, or sets the password of an existing user. */
  putUser(login: Login): Promise<void>;
  deleteUser(username: string): Promise<void>;
}
