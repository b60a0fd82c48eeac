import { z } from "zod";
import { tryParseJson } from "./json.ts";

const claimsSchema = z.object({ sub: z.string() });

/** The subject that a token claims, unverified. Undefined if the token is no JWT, or has no subject. */
export function jwtSubject(token: string): string | undefined {
  const claims = tryParseJson(Buffer.from(token.split(".")[1] ?? "", "base64url").toString());
  return claimsSchema.safeParse(claims).data?.sub;
}
