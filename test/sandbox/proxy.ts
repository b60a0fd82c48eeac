import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { createSecureContext, TLSSocket } from "node:tls";
import type { KeyPair } from "./pki.ts";
import { freePort } from "./process.ts";

export interface TcpProxy {
  port: number;
  /** A black hole: old and new connections hang, and not even a close gets through. */
  cut(): void;
  /** Resets every connection, and refuses new ones. */
  refuse(): void;
  /** Destroys the connections that lived through a cut, and serves again. */
  heal(): void;
  /** Holds bytes for half of this in each direction. */
  delay(roundTripMs: number): void;
  /** Lets each connection carry about this much in a round trip, as a TCP window does. */
  limitWindow(bytes: number): void;
  close(): Promise<void>;
}

interface Wire {
  isCut: boolean;
  oneWayMs: number;
  /** For each direction of each connection. */
  mostBytesInTransit: number;
}

// Bounds memory for each direction of a connection, far above any bandwidth-delay product met here.
const MAX_BYTES_IN_TRANSIT = 64 * 1024 * 1024;

/** A loopback TCP proxy that stands for the network between regions. With `tls`, it terminates TLS. */
export async function startProxy({ upstreamPort, tls }: { upstreamPort: number; tls?: KeyPair }): Promise<TcpProxy> {
  const wire: Wire = { isCut: false, oneWayMs: 0, mostBytesInTransit: MAX_BYTES_IN_TRANSIT };
  const secureContext = tls && createSecureContext(tls);
  const sockets = new Set<Socket>();
  /** By accepted connection, the socket through which the proxy writes to it. */
  const writers = new WeakMap<Socket, Socket>();
  let isRefusing = false;

  function track(socket: Socket): Socket {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket));
    socket.on("error", () => socket.destroy());
    socket.on("end", () => wire.isCut && socket.destroy()); // The peer gave up waiting.
    return socket;
  }

  function destroyConnections(): void {
    for (const socket of sockets) socket.destroy();
  }

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (accepted) => {
    writers.set(track(accepted), accepted);
    if (wire.isCut) {
      accepted.resume();
      return;
    }
    const client = secureContext ? track(new TLSSocket(accepted, { isServer: true, secureContext })) : accepted;
    writers.set(accepted, client);
    const upstream = track(connect({ host: "127.0.0.1", port: upstreamPort, noDelay: true, allowHalfOpen: true }));
    forward(client, upstream, wire);
    forward(upstream, client, wire);
  });
  // Not an ephemeral port, which another socket could take while this one refuses.
  const port = await freePort();
  await once(server.listen(port, "127.0.0.1"), "listening");

  return {
    port,
    cut() {
      wire.isCut = true;
    },
    refuse() {
      if (isRefusing) return;
      isRefusing = true;
      server.close();
      // libuv refuses to reset a socket that is shutting down. Node then never closes it, and spins when it exits.
      for (const socket of sockets) if (writers.get(socket)?.writableEnded === false) socket.resetAndDestroy();
      destroyConnections();
    },
    heal() {
      if (isRefusing) server.listen(port, "127.0.0.1");
      isRefusing = false;
      if (wire.isCut) destroyConnections();
      wire.isCut = false;
    },
    delay(roundTripMs) {
      if (!Number.isFinite(roundTripMs) || roundTripMs < 0) {
        throw new Error(`A delay is zero or more milliseconds, not ${roundTripMs}.`);
      }
      wire.oneWayMs = roundTripMs / 2;
    },
    limitWindow(bytes) {
      // Bytes are in transit for half of a round trip.
      wire.mostBytesInTransit = Math.min(MAX_BYTES_IN_TRANSIT, bytes / 2);
    },
    async close() {
      destroyConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

/** Carries one direction. Data, end and close share a queue, so they keep their order when the delay changes. */
function forward(from: Socket, to: Socket, wire: Wire): void {
  const inTransit: { dueAt: number; bytes: number; deliver(): void }[] = [];
  let bytesInTransit = 0;
  let timer: NodeJS.Timeout | undefined;

  function send(bytes: number, deliver: () => void): void {
    if (wire.isCut) return;
    inTransit.push({ dueAt: performance.now() + wire.oneWayMs, bytes, deliver });
    bytesInTransit += bytes;
    deliverDue();
  }

  function deliverDue(): void {
    clearTimeout(timer);
    while (inTransit[0] && inTransit[0].dueAt <= performance.now()) {
      if (!wire.isCut && !to.destroyed) inTransit[0].deliver();
      bytesInTransit -= inTransit[0].bytes;
      inTransit.shift();
    }
    if (inTransit[0]) timer = setTimeout(deliverDue, Math.max(1, inTransit[0].dueAt - performance.now())).unref();
    if (bytesInTransit + to.writableLength > wire.mostBytesInTransit) from.pause();
    else from.resume();
  }

  from.on("data", (chunk: Buffer) => send(chunk.length, () => to.write(chunk)));
  from.on("end", () => send(0, () => to.end()));
  from.on("close", () => send(0, () => to.destroySoon()));
  to.on("drain", deliverDue);
}
