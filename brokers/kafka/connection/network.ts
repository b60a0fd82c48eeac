import { authenticate } from "./sasl.ts";
import { Transport, type TransportOptions } from "./transport.ts";

/** What a `Session` needs of a `Transport`. Requests and replies cross it decoded. */
export type Wire = Pick<Transport, "isClosed" | "send" | "exclusively" | "within" | "close">;

/** How sessions reach brokers. Another network lets the whole driver run on a cluster that is kept in memory. */
export interface Network {
  dial(options: TransportOptions): Wire;
  /** A network has its own way to log in, because SCRAM spends milliseconds on another thread for each login. */
  authenticate: typeof authenticate;
}

export const SOCKETS: Network = { dial: (options) => new Transport(options), authenticate };
