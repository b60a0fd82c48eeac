import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { Login } from "../client.ts";
import type { RunningNarad } from "../running.ts";
import { basicLogin } from "./accounts.ts";
import { answer } from "./answer.ts";
import { Broker } from "./broker.ts";
import { StandIn } from "./faults.ts";
import { GAUGE_REFRESH_MS, refreshGauges } from "./metrics.ts";
import { RELEASES, type Release } from "./release.ts";

/** One in-memory node that speaks a release's HTTP API, inside this process. */
export async function startStandIn(release: Release, name: string, admin: Login): Promise<RunningNarad> {
  const broker = new Broker(RELEASES[release], `${name}-0`, admin);
  const standIn = new StandIn(broker);
  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    serve(broker, standIn, request, response).catch((error) => {
      if (request.complete) console.error("The Narad stand-in failed:", error);
      response.destroy();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  broker.address = `127.0.0.1:${port}`;
  refreshGauges(broker);
  const refresher = setInterval(refreshGauges, GAUGE_REFRESH_MS, broker).unref();
  return {
    port,
    admin,
    standIn,
    description: `an in-memory stand-in for Narad ${release}, not the real broker`,
    async stop() {
      clearInterval(refresher);
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

async function serve(broker: Broker, standIn: StandIn, request: IncomingMessage, response: ServerResponse) {
  const { method = "GET", url: path = "/", headers } = request;
  const gone = new AbortController();
  response.once("close", () => response.writableEnded || gone.abort());
  let reading: Promise<Buffer> | undefined;
  const readBody = () => {
    reading ??= buffer(request);
    return reading;
  };

  // Only an interceptor needs the body early. Otherwise it stays unread until the caller is authorised.
  const bytes = standIn.interceptor ? (await readBody()).length : 0;
  const fault = standIn.interceptor?.({
    method,
    path,
    headers,
    bytes,
    user: basicLogin(headers.authorization)?.username,
  });
  if (fault === "hang") return;
  if (fault === "hangUp") return void response.destroy();

  const reply = fault ?? (await answer(broker, { method, url: path, headers, readBody, gone: gone.signal }));
  const { body } = reply;
  response.statusCode = reply.status;
  for (const [name, value] of Object.entries(reply.headers ?? {})) response.setHeader(name, value);
  response.end(typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body));
}
