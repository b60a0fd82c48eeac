import http from "node:http";
import https from "node:https";
import { report } from "../trouble.mjs";

const TIMEOUT_MS = 2000;
const AVOID_MS = 2000;

/** Gives `call(method, action, body)` for one topic. It never rejects: status 0 means that no answer came. */
export function connect({ endpoints, topic, user, password, ca }) {
  const headers = { "content-type": "application/json", "x-narad-client": "shop" };
  const failedAt = new Map();
  let turn = 0;

  /** Leaves out a node that has just given no answer, as a load balancer would, unless all have. */
  function nextEndpoint() {
    const answering = endpoints.filter((url) => performance.now() - (failedAt.get(url) ?? -AVOID_MS) >= AVOID_MS);
    const choice = answering.length > 0 ? answering : endpoints;
    return choice[turn++ % choice.length];
  }

  function send(url, method, action, body) {
    const options = { method, headers, ca, auth: `${user}:${password}`, signal: AbortSignal.timeout(TIMEOUT_MS) };
    const transport = url.startsWith("https:") ? https : http;
    return new Promise((resolve, reject) => {
      transport
        .request(new URL(`/v1/topics/${topic}/${action}`, url), options, resolve)
        .on("error", reject)
        .end(body);
    });
  }

  return {
    async call(method, action, body) {
      const url = nextEndpoint();
      let answer;
      try {
        const response = await send(url, method, action, body);
        answer = { url, status: response.statusCode, text: Buffer.concat(await response.toArray()).toString() };
      } catch (error) {
        failedAt.set(url, performance.now());
        answer = { url, status: 0, text: error.message };
      }
      const { status, text } = answer;
      report(url, status >= 200 && status < 300 ? "" : `${status || "no answer"} ${text.trim()}`);
      // The ledger knows a broker by all of its nodes together.
      return { ...answer, url: endpoints.join() };
    },
  };
}
