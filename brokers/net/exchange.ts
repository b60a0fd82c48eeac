import type { Dispatcher } from "undici";

export interface Answer {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  body: Buffer;
}

/**
 * Sends one request and buffers the whole answer. This uses undici's dispatch interface, because Narad needs a request
 * for every record, and undici's streams and abort signals would then cost more than the request.
 */
export function exchange(agent: Dispatcher, request: Dispatcher.DispatchOptions, timeoutMs: number): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const parts: Buffer[] = [];
    let status = 0;
    let headers: Answer["headers"] = {};
    let started: Dispatcher.DispatchController | undefined;
    let overdue: Error | undefined;
    const timer = setTimeout(() => {
      overdue = new Error(`no answer within ${timeoutMs / 1000}s`);
      reject(overdue);
      started?.abort(overdue);
    }, timeoutMs);
    agent.dispatch(request, {
      onRequestStart(controller) {
        started = controller;
        // The caller has given up and may have sent later records since, so this request must not be sent.
        if (overdue) controller.abort(overdue);
      },
      onResponseStart(_, statusCode, received) {
        status = statusCode;
        headers = received;
      },
      onResponseData(_, part) {
        parts.push(part);
      },
      onResponseEnd() {
        clearTimeout(timer);
        resolve({ status, headers, body: Buffer.concat(parts) });
      },
      onResponseError(_, error) {
        clearTimeout(timer);
        reject(error);
      },
    });
  });
}
