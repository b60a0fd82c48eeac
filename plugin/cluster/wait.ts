import { formatDuration } from "../../common/duration.ts";
import { messageOf, printable } from "../../common/text.ts";
import { KubeError } from "../../kube/errors.ts";
import { Failure } from "../cli/exit.ts";
import { sleep } from "../cli/host.ts";
import { paint } from "../cli/terminal.ts";
import { livenessOf } from "../model/liveness.ts";
import type { Kinds, UnderstudyKind } from "./api.ts";
import { findLeases } from "./observe.ts";
import type { Session } from "./session.ts";

const POLLS_BETWEEN_LEASES = 20;

export interface WaitLimit {
  timeoutMs: number;
  /** Shown after a timeout or an interruption: what the operator goes on doing, and what the user can do next. */
  otherwise: string;
}

/**
 * Polls until `look` returns a value. An API server may come and go in a disaster, so a network error, a 429 or a 5xx is
 * only a warning. A Failure or any other refusal by the server ends the wait.
 */
export async function poll<T>(session: Session, limit: WaitLimit, look: () => Promise<T | undefined>): Promise<T> {
  const { timeoutMs, otherwise } = limit;
  const deadlineMs = performance.now() + timeoutMs;
  const warn = (text: string): void => session.terminal.warn(`${paint("warn", "warning:")} ${printable(text)}`);
  const warnOfError = onChange(warn);
  let stopped = false;
  for (let polls = 1; !session.stop.aborted; polls++) {
    try {
      const result = await look();
      if (result !== undefined) return result;
      warnOfError(undefined);
    } catch (error) {
      if (error instanceof Failure) throw error;
      if (error instanceof KubeError && error.status < 429) throw new Error(`${error.message}. ${otherwise}`);
      if (!session.stop.aborted) warnOfError(`${messageOf(error)} Still trying.`);
    }
    if (performance.now() >= deadlineMs)
      throw new Failure("timedOut", `Not finished after ${formatDuration(timeoutMs)}. ${otherwise}`);
    if (polls % POLLS_BETWEEN_LEASES === 0) {
      const { state, message } = livenessOf(await findLeases(session), [], session.api.nowMs());
      if (state === "stopped" && !stopped) warn(`${message} Nothing happens until it is back.`);
      stopped = state === "stopped";
    }
    await sleep(session, session.pollMs);
  }
  throw new Failure("interrupted", `Interrupted. ${otherwise}`);
}

/** Polls one resource until `isDone`, which may throw a Failure to give up. */
export function until<K extends UnderstudyKind>(
  session: Session,
  kind: K,
  { metadata }: Kinds[K],
  limit: WaitLimit,
  isDone: (now: Kinds[K]) => boolean,
): Promise<Kinds[K]> {
  return poll(session, limit, async () => {
    const now = await session.api.get(kind, metadata);
    if (now?.metadata.uid !== metadata.uid) throw new Failure("error", `${kind} ${metadata.name} has been deleted.`);
    return isDone(now) ? now : undefined;
  });
}

/** Wraps `tell` so that a line which each poll repeats is printed once. */
export function onChange(tell: (text: string) => void): (text: string | undefined) => void {
  let last: string | undefined;
  return (text) => {
    if (text && text !== last) tell(text);
    last = text;
  };
}
