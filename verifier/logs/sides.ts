export const ROLES = ["source", "target"] as const;
export type Role = (typeof ROLES)[number];
export type Both<T> = Record<Role, T>;

export function other(role: Role): Role {
  return role === "source" ? "target" : "source";
}

export function both<T>(make: (role: Role) => T): Both<T> {
  return { source: make("source"), target: make("target") };
}
