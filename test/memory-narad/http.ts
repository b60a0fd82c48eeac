import type { Agent, Dispatcher } from "undici";
import type { Clock } from "../../common/clock.ts";
import { type Path, Stream } from "../memory-kafka/network/path.ts";
import { type Mishap, RETRANSMIT_MS } from "../memory-kafka/network/wire.ts";
import { answer } from "../sandbox/narad/stand-in/answer.ts";
import type { Reply } from "../sandbox/narad/stand-in/http.ts";
import type { MemoryNarad } from "./cluster.ts";

/** What the driver hands to a dispatcher. */
export interface Dispatched {
  method: string;
  path: string;
  headers: Record<string, string | undefined>;
  body?: Buffer | string;
}

export type Handler = Required<
  Pick<
    Dispatcher.DispatchHandler,
    "onRequestStart" | "onResponseStart" | "onResponseData" | "onResponseEnd" | "onResponseError"
  >
>;

export interface Route {
  narad: MemoryNarad;
  path: Path;
  /** The client's. */
  clock: Clock;
  agent: Pick<Agent, "destroyed">;
  mishap?: Mishap | undefined;
  /** Is called as the node takes the request up. */
  onArrival(): void;
  /** `status` is absent if the client gets no reply. */
  onEnd(status?: number): void;
}

/** The driver never waits for a record, so no handler need hear that its client has gone. */
const { signal: STAYS } = new AbortController();

/**
 * Does the work of an undici dispatcher for one request. A request that its client has given up still arrives, as it can
 * after a socket is closed.
 */
export function dispatch(route: Route, { method, path: url, headers, body }: Dispatched, handler: Handler): void {
  const { narad, path, clock, agent, mishap = {} } = route;
  let isOver = false;
  const fail = (error: Error): void => {
    if (isOver) return;
    isOver = true;
    route.onEnd();
    handler.onResponseError(controller, error);
  };
  const controller = { abort: fail } as Dispatcher.DispatchController;
  const destroyed = (): void => fail(new Error("The client is destroyed"));
  const hangUp = (why: string): void => new Stream(path, clock).send(() => fail(new Error(why)));
  const deliver = ({ status, headers: given, body: text = "" }: Reply, date: string): void => {
    if (agent.destroyed) destroyed();
    if (isOver) return;
    isOver = true;
    route.onEnd(status);
    handler.onResponseStart(controller, status, { ...given, date });
    handler.onResponseData(controller, Buffer.from(text));
    handler.onResponseEnd(controller, {});
  };
  if (agent.destroyed) {
    destroyed();
    return;
  }

  const [sentAtMs, bytes] = [clock.monotonicMs(), Buffer.from(body ?? "")];
  const serve = async (): Promise<void> => {
    route.onArrival();
    const reply = await answer(narad.state, { method, url, headers, readBody: async () => bytes, gone: STAYS });
    const date = new Date(narad.clock.wallMs()).toUTCString();
    if (mishap.loses) hangUp("other side closed");
    else new Stream(path, clock).send(() => deliver(reply, date));
  };
  const { state } = narad;
  handler.onRequestStart(controller, null);
  new Stream(path, narad.clock).send(() => {
    const isLost = mishap.loses === "request" || clock.monotonicMs() - sentAtMs > RETRANSMIT_MS;
    if (!narad.isUp) hangUp("connect ECONNREFUSED");
    else if (isLost || state !== narad.state) hangUp("other side closed");
    else void serve();
  }, mishap.delayMs);
}
