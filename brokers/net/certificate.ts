import { once } from "node:events";
import { connect, createSecureContext } from "node:tls";
import { memoize } from "../../common/memoize.ts";
import type { Address, Connection } from "../api/model/connection.ts";
import { isTlsFailure } from "../api/model/errors.ts";
import { withoutBrackets } from "./allowlist.ts";
import { checkDestination, guardedLookup } from "./dial-guard.ts";

const TIMEOUT_MS = 5000;

type Dialling = Pick<Connection, "tls" | "login" | "allowlist">;

/** A fleet has thousands of names to try, and parsing the certificates costs about as much as a handshake. */
const contextOf = memoize(({ tls, login }: Dialling) =>
  createSecureContext({ ca: tls.ca, ...(login.certificate && { cert: login.certificate, key: login.password }) }),
);

/**
 * Whether a client that reached `address` under the host name `name` would accept the certificate. Undefined if the
 * address does not answer. Each name needs its own handshake, because a listener may choose its certificate by name.
 */
export async function answersAs(
  connection: Dialling,
  { host, port }: Address,
  name: string,
): Promise<boolean | undefined> {
  checkDestination(connection.allowlist, { host, port });
  const socket = connect({
    host: withoutBrackets(host),
    port,
    servername: name,
    secureContext: contextOf(connection),
    lookup: guardedLookup(),
  });
  try {
    await once(socket.unref(), "secureConnect", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return true;
  } catch (error) {
    return isTlsFailure(error) ? false : undefined;
  } finally {
    socket.on("error", () => undefined).destroy();
  }
}
