import { lookup } from "node:dns";
import type { LookupFunction } from "node:net";
import type { buildConnector } from "undici";
import type { Address, Allowlist } from "../api/model/connection.ts";
import { BrokerError } from "../api/model/errors.ts";
import { ANYWHERE, addressOfUrl, refusalOf, resolvedRefusalOf } from "./allowlist.ts";
import { undici } from "./undici.ts";

function refused(why: string | undefined): BrokerError | undefined {
  return why === undefined ? undefined : new BrokerError("destinationRefused", why);
}

/**
 * Throws if the address may not be dialled. Call before every dial, because Node does no lookup for a literal address.
 */
export function checkDestination(allowlist: Allowlist | undefined, address: Address): void {
  const error = refused(refusalOf(allowlist ?? ANYWHERE, address));
  if (error) throw error;
}

/**
 * A socket's `lookup` option that refuses link-local addresses. The check is part of the socket's own lookup, so that
 * DNS cannot give one address to the check and another to the dial.
 */
export function guardedLookup(resolve: LookupFunction = lookup): LookupFunction {
  return (host, options, done) =>
    resolve(host, options, (error, found, family) => {
      if (error) return done(error, found, family);
      const addresses = typeof found === "string" ? [found] : found.map(({ address }) => address);
      const refusal = refused(resolvedRefusalOf(host, addresses));
      return refusal ? done(refusal, []) : done(null, found, family);
    });
}

/** The `connect` option of an undici Agent, which applies both the allowlist and `guardedLookup`. */
export function guardedConnector(
  allowlist: Allowlist | undefined,
  options: buildConnector.BuildOptions,
  resolve?: LookupFunction,
): buildConnector.connector {
  const connect = undici().buildConnector({ ...options, lookup: guardedLookup(resolve) });
  return (target, done) => {
    const error = refused(refusalOf(allowlist ?? ANYWHERE, addressOfUrl(target)));
    if (error) queueMicrotask(() => done(error, null));
    else connect(target, done);
  };
}
