import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import { createServer as createTlsServer, type TLSSocket } from "node:tls";
import { Writer } from "@platformatic/kafka";
import { expect, onTestFinished, test } from "vitest";
import { Transport, type TransportOptions } from "../../brokers/kafka/connection/transport.ts";
import type { Api } from "../../brokers/kafka/protocol/api.ts";
import { frameReader } from "../../brokers/kafka/protocol/frames.ts";
import { createAuthority } from "../sandbox/pki.ts";

/** The length, key, version, correlation id and client id. */
const HEADER_BYTES = 14 + "understudy".length;

/** A call whose request and reply are plain bytes. */
const BYTES: Api<[Buffer], Buffer> = {
  key: 0,
  version: 0,
  flexible: false,
  encode: (bytes) => Writer.create().append(bytes),
  parse: (body) => body,
};

/** A reply with the request's own correlation id and body. */
function replyTo(request: Buffer): Buffer {
  return Writer.create().append(request.subarray(8, 12)).append(request.subarray(HEADER_BYTES)).prependLength().buffer;
}

function serving(onRequest: (request: Buffer, socket: Socket) => void) {
  return (socket: Socket) => {
    const read = frameReader((request) => onRequest(request, socket));
    socket.setNoDelay(true).on("data", read);
    socket.on("error", () => undefined);
  };
}

/** Every host name resolves to the loopback address. */
async function dial(server: Server, options: Partial<TransportOptions> = {}): Promise<Transport> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  const transport = new Transport({
    host: "127.0.0.1",
    port: (server.address() as AddressInfo).port,
    tls: undefined,
    lookup: (_host, _options, done) => setImmediate(done, null, [{ address: "127.0.0.1", family: 4 }]),
    timeoutMs: 60_000,
    onDial: () => undefined,
    ...options,
  });
  onTestFinished(() => {
    transport.close();
    server.close();
  });
  return transport;
}

const sendAll = (transport: Transport, bodies: Buffer[]) => bodies.map((body) => transport.send(BYTES, body));
const numbers = (count: number) => Array.from({ length: count }, (_, index) => Buffer.from(String(index)));

test.for([1, 7, 1000])("replies that arrive in pieces of %i bytes reach their own requests", async (size) => {
  const bodies = numbers(12);
  const replies: Buffer[] = [];
  const server = createServer(
    serving(async (request, socket) => {
      if (replies.push(replyTo(request)) < bodies.length) return;
      const stream = Buffer.concat(replies);
      for (let at = 0; at < stream.length; at += size) {
        socket.write(stream.subarray(at, at + size));
        await nextTurn();
      }
    }),
  );
  expect(await Promise.all(sendAll(await dial(server), bodies))).toEqual(bodies);
});

test("large replies on several sockets stay whole, although the sockets share a read buffer", async () => {
  const intact = await Promise.all(
    [1, 2, 3].map(async (fill) => {
      const transport = await dial(createServer(serving((request, socket) => socket.write(replyTo(request)))));
      const body = Buffer.alloc(2 * 1024 * 1024, fill);
      return (await transport.send(BYTES, body)).equals(body);
    }),
  );
  expect(intact).toEqual([true, true, true]);
});

test("requests are written in order, and no more than 256 are unanswered", async () => {
  const bodies = numbers(600);
  const received: Buffer[] = [];
  const unanswered: Buffer[] = [];
  let most = 0;
  const server = createServer(
    serving((request, socket) => {
      received.push(request.subarray(HEADER_BYTES));
      most = Math.max(most, unanswered.push(replyTo(request)));
      if (unanswered.length === 256 || received.length === bodies.length)
        setImmediate(() => socket.write(Buffer.concat(unanswered.splice(0))));
    }),
  );
  await Promise.all(sendAll(await dial(server), bodies));
  expect([received, most]).toEqual([bodies, 256]);
});

test.for([
  ["says nothing", "timedOut", () => undefined],
  ["hangs up within a reply", "closedByBroker", (socket: Socket) => socket.end(Buffer.from("0000001000", "hex"))],
  ["announces a reply of 1 GiB", "notKafka", (socket: Socket) => socket.write(Buffer.from("40000000", "hex"))],
  ["sends an empty frame", "notKafka", (socket: Socket) => socket.write(Buffer.alloc(4))],
  ["answers no request", "notKafka", (socket: Socket) => socket.write(Buffer.from("000000047fffffff", "hex"))],
] as const)(
  "a broker that %s fails the requests in flight, those that wait and later ones",
  async ([, reason, act]) => {
    let requests = 0;
    const server = createServer(serving((_, socket) => ++requests === 256 && act(socket)));
    const transport = await dial(server, reason === "timedOut" ? { timeoutMs: 100 } : {});
    const reasons = await Promise.all(sendAll(transport, numbers(300)).map((it) => it.catch((error) => error.reason)));
    expect(new Set(reasons)).toEqual(new Set([reason]));
    await expect(transport.send(BYTES, Buffer.alloc(0))).rejects.toMatchObject({ reason });
  },
);

async function tlsBroker(host: string) {
  const authority = await createAuthority();
  const serverNames: unknown[] = [];
  const server = createTlsServer(
    await authority.issue(["kafka.test", "127.0.0.1"]),
    serving((request, socket) => {
      serverNames.push((socket as TLSSocket).servername);
      socket.write(replyTo(request));
    }),
  );
  return { serverNames, transport: await dial(server, { host, tls: { ca: authority.caPem } }) };
}

test.for([
  ["kafka.test", "kafka.test"],
  ["kafka.test.", "kafka.test"],
  ["127.0.0.1", false],
] as const)("the TLS server name for the host %s is %s", async ([host, serverName]) => {
  const { transport, serverNames } = await tlsBroker(host);
  await transport.send(BYTES, Buffer.from("a"));
  expect(serverNames).toEqual([serverName]);
});

test("a broker whose certificate has another name is sent nothing", async () => {
  const { transport, serverNames } = await tlsBroker("other.test");
  await expect(transport.send(BYTES, Buffer.from("a"))).rejects.toMatchObject({ code: "ERR_TLS_CERT_ALTNAME_INVALID" });
  expect(serverNames).toEqual([]);
});
