import { createHmac, randomBytes, randomUUID } from "node:crypto";
import type { Login } from "../../../brokers/api/model/connection.ts";
import { memoize } from "../../../common/memoize.ts";
import type { Authority } from "../pki.ts";

/** A JWT for the role. No two are the same. */
export function issueToken(key: Buffer, role: string, lifetimeSeconds?: number): Login {
  const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const exp = lifetimeSeconds && Math.ceil(Date.now() / 1000) + lifetimeSeconds;
  const body = `${encode({ alg: "HS256" })}.${encode({ sub: role, jti: randomUUID(), exp })}`;
  return { username: role, password: `${body}.${createHmac("sha256", key).update(body).digest("base64url")}` };
}

/** The clusters of one authority take the same tokens, as an application that moves between them needs. */
export const signingKey = memoize((_: Authority) => randomBytes(32));
