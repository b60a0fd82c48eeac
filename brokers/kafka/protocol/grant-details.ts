// A grant's `detail` spells out its ACL as `PERMISSION OPERATION HOST`, as in `DENY WRITE 10.0.0.1`. `LITERAL` follows
// if the resource's name really ends in a star. Grants are journalled, so this form must not change.
import type { Grant } from "../../api/access.ts";

/** The detail of a grant that has none: allowed, from any host, to do `right`. */
export function plainDetail(right: Grant["right"]): string {
  return `ALLOW ${right.toUpperCase()} *`;
}

/** For a grant of the operation ALL, the part of it that is about reading. Undefined for any other grant. */
export function readingIn({ detail, ...grant }: Grant): Grant | undefined {
  const [permission, operation, ...rest] = detail?.split(" ") ?? [];
  if (operation !== "ALL") return undefined;
  const right = permission === "DENY" ? "deny" : "read";
  const readDetail = [permission, "READ", ...rest].join(" ");
  return readDetail === plainDetail(right) ? { ...grant, right } : { ...grant, right, detail: readDetail };
}
