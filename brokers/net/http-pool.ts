import { createSecureContext } from "node:tls";
import type { Agent } from "undici";
import { getOrCreate } from "../../common/collections.ts";
import type { Connection } from "../api/model/connection.ts";
import { AddressRotation } from "./address-rotation.ts";
import { guardedConnector } from "./dial-guard.ts";
import { undici } from "./undici.ts";

const CONNECT_TIMEOUT_MS = 5000;
/** The wait before a name's next address is tried. Node's 250 ms is less than a round trip between some regions. */
const ADDRESS_TIMEOUT_MS = 1000;
const MAX_REPLY_BYTES = 64 * 1024 * 1024;

/** A driver's connections to an HTTP API, for `exchange`. Every dial is guarded, and a name's addresses are rotated. */
export class HttpPool {
  readonly agent: Agent;
  readonly #rotations = new Map<string, AddressRotation>();

  constructor(
    { allowlist, tls }: Pick<Connection, "allowlist" | "tls">,
    options: Pick<Agent.Options, "keepAliveTimeout" | "maxResponseSize"> = {},
  ) {
    const dial = {
      secureContext: createSecureContext({ ca: tls.ca }),
      timeout: CONNECT_TIMEOUT_MS,
      autoSelectFamilyAttemptTimeout: ADDRESS_TIMEOUT_MS,
    };
    this.agent = new (undici().Agent)({
      connect: guardedConnector(allowlist, dial, (host, how, done) => this.rotationOf(host).lookup(host, how, done)),
      maxResponseSize: MAX_REPLY_BYTES,
      // Every call has a deadline of its own.
      headersTimeout: 0,
      bodyTimeout: 0,
      ...options,
    });
  }

  rotationOf(hostname: string): AddressRotation {
    return getOrCreate(this.#rotations, hostname, () => new AddressRotation());
  }
}
