import { once } from "node:events";
import { createServer as httpServer } from "node:http";
import { createServer as httpsServer } from "node:https";
import { type AddressInfo, connect, type Server, type Socket, createServer as tcpServer } from "node:net";
import type { Duplex } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { createAuthority } from "../sandbox/pki.ts";
import { inRepository } from "../sandbox/repository.ts";
import { run } from "../sandbox/run.ts";
import { tempFile } from "./harness.ts";

async function listen(server: Server): Promise<number> {
  const sockets: Socket[] = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => undefined)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

/** Proxies that pass every tunnel to `port` on loopback, and call `opened` for each. */
const PROXIES = {
  http: (port: number, opened: () => void) =>
    httpServer().on("connect", (_request, client) => {
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      tunnel(client, port, opened);
    }),
  socks5: (port: number, opened: () => void) =>
    tcpServer((client) =>
      client.once("data", () => {
        client.write(Buffer.from([5, 0]));
        client.once("data", () => {
          client.write(Buffer.from([5, 0, 0, 1, 127, 0, 0, 1, 0, 0]));
          tunnel(client, port, opened);
        });
      }),
    ),
};

function tunnel(client: Duplex, port: number, opened: () => void): void {
  opened();
  client.pipe(connect(port, "127.0.0.1").on("error", () => client.destroy())).pipe(client);
}

function plugin(cluster: object, user: object, ...args: string[]): Promise<string> {
  const file = tempFile({ clusters: [{ name: "c", cluster }], users: [{ name: "u", user }] });
  const program = [process.execPath, "--import=tsx", inRepository("cmd/kubectl-understudy.ts")];
  return run([...program, `--kubeconfig=${file}`, "--cluster=c", "--user=u", "stranded", ...args], {
    timeoutMs: 90_000,
  });
}

test.for(["http", "socks5"] as const)(
  "a proxy-url of scheme %s carries TLS with a client certificate",
  async (scheme) => {
    const authority = await createAuthority();
    const [own, client] = [await authority.issue(["127.0.0.1"]), await authority.issueClient("jo")];
    const tls = { cert: own.cert, key: own.key, ca: authority.caPem, requestCert: true };
    const port = await listen(httpsServer(tls, (_request, response) => response.end('{"items": []}')));
    let tunnels = 0;
    const proxyPort = await listen(PROXIES[scheme](port, () => tunnels++));
    const cluster = {
      server: `https://127.0.0.1:${port}`,
      "certificate-authority-data": btoa(authority.caPem),
      "proxy-url": `${scheme}://127.0.0.1:${proxyPort}`,
    };
    const user = { "client-certificate-data": btoa(client.cert), "client-key-data": btoa(client.key) };
    expect([await plugin(cluster, user), tunnels]).toEqual(["No diverted records are waiting.\n", 1]);
    await expect(plugin({ ...cluster, "certificate-authority-data": undefined }, user)).rejects.toThrow(
      /failed: error: The API server at .* cannot be reached: .*certificate/,
    );
  },
);

test("the program ends after a TLS handshake that hangs", async () => {
  const server = `https://127.0.0.1:${await listen(tcpServer())}`;
  await expect(plugin({ server }, {}, "--request-timeout=1s")).rejects.toThrow("no answer within 1s");
});
