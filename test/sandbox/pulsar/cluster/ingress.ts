import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { freePort } from "../../process.ts";

interface Upstream {
  host: string;
  port: number;
}

/**
 * One HTTP port for a cluster. WebSockets go to each broker in turn, so that every broker's own check of permissions is
 * met, and all else goes to Pulsar's proxy.
 */
export async function startIngress(proxy: Upstream, brokers: Upstream[]): Promise<{ port: number; close(): void }> {
  const sockets = new Set<Socket>();
  let turn = 0;
  const server = createServer({ noDelay: true }, (client) => {
    sockets.add(client);
    client.on("close", () => sockets.delete(client)).on("error", () => client.destroy());
    client.once("data", (first: Buffer) => {
      const isWebSocket = first.toString("latin1").startsWith("GET /ws/");
      const upstream = connect({
        ...(isWebSocket ? (brokers[turn++ % brokers.length] ?? proxy) : proxy),
        noDelay: true,
      });
      upstream.write(first);
      pipeline(client, upstream, client, () => undefined);
    });
  });
  const port = await freePort();
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    port,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
