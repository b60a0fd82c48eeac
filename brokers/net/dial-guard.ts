import { lookup } from "node:dns";
import type { LookupFunction, Socket } from "node:net";
import type { buildConnector } from "undici";
import { BrokerError } from "../api/errors.ts";
import type { Address, Allowlist } from "../api/model/connection.ts";
import { ANYWHERE, addressOfUrl, refusalOf, resolvedRefusalOf } from "./allowlist.ts";
import { undici } from "./undici.ts";

function refused(why: string | undefined): BrokerError | undefined {
  return why === undefined ? undefined : new BrokerError("destinationRefused", why);
}

/** Comes before every dial, because Node calls no lookup hook for a literal address. */
export function checkDestination(allowlist: Allowlist | undefined, address: Address): void {
  const error = refused(refusalOf(allowlist ?? ANYWHERE, address));
  if (error) throw error;
}

/** A socket's own lookup, so that DNS cannot answer the check with one address and the dial with another. */
export function guardedLookup(resolve: LookupFunction = lookup): LookupFunction {
  return (host, options, done) =>
    resolve(host, options, (error, found, family) => {
      if (error) return done(error, found, family);
      const addresses = typeof found === "string" ? [found] : found.map(({ address }) => address);
      const refusal = refused(resolvedRefusalOf(host, addresses));
      return refusal ? done(refusal, []) : done(null, found, family);
    });
}

/** For a library that takes no hook. Node announces each address first, and dials none once the socket is destroyed. */
export function guardLookups(socket: Socket): void {
  socket.on("lookup", (error: Error | null, address: string, _family: unknown, host: string) => {
    const refusal = error ? undefined : refused(resolvedRefusalOf(host, [address]));
    if (refusal) socket.destroy(refusal);
  });
}

/** The `connect` of an undici Agent. */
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
