import type { buildConnector } from "undici";

/**
 * A connector whose dials end when `closing` aborts. Each has a signal of its own, because Node leaves a socket's
 * listener on its signal for good, so a shared signal would keep every socket that was ever opened.
 */
export function dialsUntil(
  closing: AbortSignal,
  connectorFor: (signal: AbortSignal) => buildConnector.connector,
): buildConnector.connector {
  return (target, done) => {
    const dial = new AbortController();
    const abort = (): void => dial.abort();
    closing.addEventListener("abort", abort);
    connectorFor(dial.signal)(target, (...outcome) => {
      closing.removeEventListener("abort", abort);
      done(...outcome);
    });
  };
}
