import type { IncomingHttpHeaders } from "node:http";
import { basicLogin } from "./accounts.ts";
import type { Broker } from "./broker.ts";
import { type Call, json, Refusal, type Reply } from "./http.ts";
import { metricsPage } from "./metrics.ts";
import { MAX_BODY_BYTES } from "./release.ts";
import { route } from "./routes.ts";

export interface Request {
  method: string;
  /** With its query string. */
  url: string;
  headers: IncomingHttpHeaders;
  readBody(): Promise<Buffer>;
  /** Aborted when the client goes away. */
  gone: AbortSignal;
}

/** Narad's reply to one request, however that has arrived. */
export function answer(broker: Broker, request: Request): Promise<Reply> {
  return handle(broker, request).catch(toErrorReply);
}

async function handle(broker: Broker, { method, url, headers, readBody, gone }: Request): Promise<Reply> {
  const [, path = "/", search = ""] = /^([^?]*)\??(.*)$/.exec(url) ?? [];
  if (path === "/healthz") return json(200, { status: "ok" });
  if (path === "/readyz") return json(200, { status: "ready" });
  if (path === "/metrics" && !broker.features.v3) return metricsPage(broker);

  const caller = broker.authenticate(basicLogin(headers.authorization));
  const declared =
    headers["x-narad-client"] || /^application\/(json|octet-stream)\b/i.test(headers["content-type"] ?? "");
  if (broker.features.v3 && ["POST", "PUT", "PATCH"].includes(method) && !declared) {
    throw new Refusal(415, "a JSON or octet-stream Content-Type, or X-Narad-Client, is required");
  }
  const body = async (limit = MAX_BODY_BYTES) => {
    const bytes = await readBody();
    if (bytes.length > limit) throw new Refusal(413, "request body too large");
    return bytes;
  };
  const { handler, name } = route(broker.features, method, path);
  return handler({ broker, caller, name, query: parseQuery(search), headers, gone, body });
}

/** URLSearchParams would replace the bytes of a key that is not UTF-8. */
function parseQuery(search: string): Call["query"] {
  const toBytes = (text: string) =>
    text.replaceAll("+", " ").replace(/%([0-9a-f]{2})/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));
  return Object.fromEntries(search.split("&").map((pair) => pair.split(/=(.*)/s, 2).map(toBytes)));
}

function toErrorReply(error: unknown): Reply {
  if (!(error instanceof Refusal)) throw error;
  const reply = json(error.status, { error: error.message });
  if (error.status !== 401) return reply;
  return { ...reply, headers: { ...reply.headers, "www-authenticate": 'Basic realm="narad"' } };
}
