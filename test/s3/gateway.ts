import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, request, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";

export interface Seen {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  status?: number;
  replyBytes?: number;
}

/** What becomes of a request. Undefined passes it on. */
export type Verdict =
  | { status: number; code?: string; body?: string; headers?: Record<string, string> }
  | "dropRequest"
  | "dropReply"
  | undefined;

export type Gateway = Awaited<ReturnType<typeof startGateway>>;

/** An HTTP proxy on loopback that records requests and can answer, hold or lose them. Without a port, a plain mock. */
export async function startGateway(upstreamPort?: number) {
  const gateway = {
    url: "",
    seen: [] as Seen[],
    rule: (_: Seen, _body: Buffer): Verdict | Promise<Verdict> => undefined,
    async close(): Promise<void> {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };

  async function serve(seen: Seen, body: Buffer, response: ServerResponse): Promise<unknown> {
    gateway.seen.push(seen);
    const verdict = await gateway.rule(seen, body);
    if (verdict === "dropRequest") return response.destroy();
    if (typeof verdict === "object") {
      const text = verdict.body ?? `<Error><Code>${verdict.code}</Code><Message>No.</Message></Error>`;
      return response.writeHead(verdict.status, verdict.headers).end(text);
    }
    const { method, url: path, headers } = seen;
    // No pool: MinIO hangs up unannounced after a 412, which would look like a fault that no rule asked for.
    const sent = request({ host: "127.0.0.1", port: upstreamPort, method, path, headers, agent: false }).end(body);
    const [reply] = await once(sent, "response");
    const bytes = await buffer(reply);
    Object.assign(seen, { status: reply.statusCode, replyBytes: bytes.length });
    return verdict === "dropReply"
      ? response.destroy()
      : response.writeHead(reply.statusCode, reply.headers).end(bytes);
  }

  const server = createServer((incoming, response) => {
    const { method = "", url = "", headers } = incoming;
    buffer(incoming)
      .then((body) => serve({ method, url, headers }, body, response))
      .catch(() => response.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  gateway.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return gateway;
}

export const isManifestWrite = ({ method, url }: Seen): boolean => method === "PUT" && url.includes("/manifest.json");
export const isSegment = ({ url }: Seen): boolean => url.includes(".seg");
