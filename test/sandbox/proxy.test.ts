import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, Socket } from "node:net";
import { buffer, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { connect as connectTls } from "node:tls";
import { expect, onTestFinished, test, vi } from "vitest";
import { createAuthority, type KeyPair } from "./pki.ts";
import { waitFor } from "./process.ts";
import { startProxy } from "./proxy.ts";

async function proxiedEcho(tls?: KeyPair) {
  const heard: string[] = [];
  const accepted: Socket[] = [];
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    accepted.push(socket);
    socket.on("error", () => {});
    socket.on("data", (chunk) => heard.push(chunk.toString()));
    socket.pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const proxy = await startProxy({ upstreamPort: (server.address() as AddressInfo).port, tls });
  onTestFinished(async () => {
    await proxy.close();
    server.close();
  });
  return { proxy, heard, accepted, dial: () => connect(proxy.port, "127.0.0.1").on("error", () => {}) };
}

test("terminates TLS with a certificate from the authority", async () => {
  const authority = await createAuthority();
  const { proxy } = await proxiedEcho(await authority.issue(["localhost", "127.0.0.1"]));
  const client = connectTls({ host: "127.0.0.1", port: proxy.port, ca: authority.caPem });
  expect(await text(client.end("hello"))).toBe("hello");
});

test("a cut lets nothing through, not even a close, and healing resets what lived through it", async () => {
  const { proxy, heard, accepted, dial } = await proxiedEcho();
  const older = dial();
  older.write("before");
  await once(older, "data");

  proxy.cut();
  const newer = dial().resume();
  await once(newer, "connect");
  older.write("lost");
  newer.write("lost");
  await sleep(50);
  accepted[0]?.destroy();
  await sleep(50);
  expect(heard).toEqual(["before"]);
  expect([older.readyState, newer.readyState]).toEqual(["open", "open"]);

  proxy.heal();
  await Promise.all([older, newer].map((socket) => new Promise((resolve) => socket.on("close", resolve))));
  expect(await text(dial().end("after"))).toBe("after");
  expect(heard).toEqual(["before", "after"]);
});

test.for(["plain", "TLS"])("refusing resets a %s connection and lets no new one open, until healed", async (kind) => {
  const authority = await createAuthority();
  const { proxy, dial } = await proxiedEcho(kind === "TLS" ? await authority.issue(["127.0.0.1"]) : undefined);
  const open = () =>
    kind === "TLS" ? connectTls({ host: "127.0.0.1", port: proxy.port, ca: authority.caPem }) : dial();
  const older = open();
  older.write("before");
  await once(older, "data");

  proxy.refuse();
  expect(await once(older, "error")).toMatchObject([{ code: "ECONNRESET" }]);
  expect(await once(open(), "error")).toMatchObject([{ code: "ECONNREFUSED" }]);

  proxy.heal();
  expect(await text(open().end("after"))).toBe("after");
});

test("refusing also closes a connection that the proxy has just begun to end", async () => {
  const { proxy, accepted } = await proxiedEcho();
  const client = connect({ port: proxy.port, host: "127.0.0.1", allowHalfOpen: true }).on("error", () => {});
  client.write("before");
  await once(client, "data");
  const { end } = Socket.prototype;
  const spy = vi.spyOn(Socket.prototype, "end").mockImplementation(function (this: Socket) {
    // The shutdown begins in the next tick, and ends only in the event loop's next turn.
    if (this.localPort === proxy.port) queueMicrotask(proxy.refuse);
    return end.call(this, "");
  });
  onTestFinished(() => spy.mockRestore());

  accepted[0]?.destroy();
  await waitFor("the client to find the connection gone", () => !client.write("after") && client.destroyed, 10_000);
  expect(client.errored).toMatchObject({ code: expect.stringMatching(/EPIPE|ECONNRESET/) });
});

test("bytes keep their order while the delay changes", async () => {
  const { proxy, dial } = await proxiedEcho();
  const client = dial();
  const echoed = buffer(client);
  const sent: Buffer[] = [];
  for (const roundTripMs of [80, 0, 30, 0]) {
    proxy.delay(roundTripMs);
    const chunk = randomBytes(200_000);
    sent.push(chunk);
    client.write(chunk);
    await sleep(5);
  }
  client.end();
  expect((await echoed).equals(Buffer.concat(sent))).toBe(true);
});
