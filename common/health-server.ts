import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { Registry } from "prom-client";
import { messageOf } from "./text.ts";

export interface ListenAddress {
  host: string | undefined;
  port: number;
}

/** Serves /healthz, /readyz and /metrics. */
export async function serveHealth(address: ListenAddress, registry: Registry, isReady: () => boolean): Promise<Server> {
  const server = createServer(async (request, response) => {
    const path = request.url?.split("?")[0];
    if (path === "/metrics") {
      // The failure is answered with a 500, because an unhandled rejection would end the process.
      await registry.metrics().then(
        (body) => response.writeHead(200, { "content-type": registry.contentType }).end(body),
        (error: unknown) => response.writeHead(500).end(`${messageOf(error)}\n`),
      );
    } else if (path === "/healthz") response.end("ok\n");
    else if (path === "/readyz") response.writeHead(isReady() ? 200 : 503).end();
    else response.writeHead(404).end();
  });
  await once(server.listen(address), "listening");
  return server;
}
