import type { Clock } from "../../common/clock.ts";
import { type Path, Stream } from "../memory-kafka/network/path.ts";
import type { Mishap } from "../memory-kafka/network/wire.ts";
import type { ApiServer } from "./api-server.ts";

/** What undici's `request` hands to a dispatcher. */
export interface Dispatched {
  origin: string | URL;
  method: string;
  path: string;
  headers: Record<string, string | undefined>;
  body?: string;
}

export interface Handler {
  onConnect(abort: (reason?: Error) => void): void;
  onHeaders(status: number, headers: Buffer[], resume: () => void, statusText: string): unknown;
  onData(chunk: Buffer): unknown;
  onComplete(trailers: Buffer[]): void;
  onError(error: Error): void;
}

export interface Route {
  server: ApiServer;
  path: Path;
  /** The client's clock. */
  clock: Clock;
  mishap?: Mishap | undefined;
}

/** Does the work of an undici dispatcher for one request. The server drops a request that its client has given up. */
export function dispatch({ server, path, clock, mishap = {} }: Route, sent: Dispatched, handler: Handler): void {
  const toClient = new Stream(path, clock);
  let isOver = false;
  const fail = (error = new Error("other side closed")): void => {
    if (isOver) return;
    isOver = true;
    handler.onError(error);
  };
  const send = (deliver: () => unknown): void => {
    if (!isOver) toClient.send(() => isOver || (mishap.loses ? fail() : deliver()));
  };
  const response = {
    begin: (status: number) => send(() => handler.onHeaders(status, [], () => undefined, "")),
    write: (text: string) => send(() => handler.onData(Buffer.from(text))),
    end: () =>
      send(() => {
        isOver = true;
        handler.onComplete([]);
      }),
  };
  const request = { method: sent.method, path: sent.path, contentType: sent.headers["content-type"], body: sent.body };
  handler.onConnect(fail);
  new Stream(path, server.clock).send(() => {
    if (mishap.loses === "request") response.end();
    else if (!isOver) server.serve(request, response);
  }, mishap.delayMs);
}
