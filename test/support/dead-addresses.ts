import dns from "node:dns";
import { once } from "node:events";
import { syncBuiltinESMExports } from "node:module";
import { connect, createServer, type Socket } from "node:net";
import { type TestContext, vi } from "vitest";

type Context = Pick<TestContext, "onTestFinished" | "skip">;

export const MANY = "zones.localhost";

/** Has `MANY` resolve to these loopback addresses, in this order, until the test ends. */
export function resolveManyTo({ onTestFinished }: Context, addresses: string[]): void {
  const real = dns.lookup;
  const fake = (host: string, options: dns.LookupAllOptions, done: (error: null, all: dns.LookupAddress[]) => void) =>
    host === MANY
      ? setImmediate(
          done,
          null,
          addresses.map((address) => ({ address, family: 4 })),
        )
      : real(host, options, done as never);
  const spy = vi.spyOn(dns, "lookup").mockImplementation(fake as never);
  syncBuiltinESMExports();
  onTestFinished(() => {
    spy.mockRestore();
    syncBuiltinESMExports();
  });
}

/** Passes connections on to `upstreamPort` or, without one, accepts them and says nothing. */
export async function listenAt(context: Context, host: string, port: number, upstreamPort?: number) {
  const sockets: Socket[] = [];
  const seen = { dials: 0 };
  const server = createServer((client) => {
    seen.dials++;
    const upstream = upstreamPort === undefined ? undefined : connect(upstreamPort, "127.0.0.1");
    for (const socket of upstream ? [client, upstream] : [client])
      sockets.push(socket.on("error", () => socket.destroy()));
    if (upstream) client.pipe(upstream).pipe(client);
  });
  await once(server.listen(port, host), "listening").catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EADDRNOTAVAIL") throw error;
    context.skip(`This machine's loopback has no ${host}.`);
  });
  context.onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return seen;
}
