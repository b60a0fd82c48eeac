import type { OnReadOpts, Socket } from "node:net";
import { free } from "../../records/memory.ts";
import { frameReader } from "../protocol/frames.ts";

/** Every TLS socket reads into this, and each read is copied out before the next. */
const READ_BUFFER = Buffer.allocUnsafeSlow(64 * 1024);

/** Spares a new buffer for each TLS record. */
export function readingInPlace(socket: () => Socket): OnReadOpts {
  return {
    buffer: READ_BUFFER,
    callback(bytes) {
      socket().emit("data", READ_BUFFER.subarray(0, bytes));
      return true;
    },
  };
}

/** Hands the library whole frames. It throws at some malformed ones, which would end the process. */
export function deliverFrames(socket: Socket): void {
  const emit = socket.emit.bind(socket);
  const read = frameReader((frame) => emit("data", frame));
  socket.emit = (event: string, ...args: unknown[]): boolean => {
    if (event !== "data") return emit(event, ...args);
    try {
      if (!socket.destroyed) read(args[0] as Buffer);
    } catch {
      socket.destroy(new Error("its reply is not in Kafka's protocol"));
    }
    return true;
  };
}

/** The library copies each request into a new buffer, and holds that until the reply without reading it again. */
export function freeOnceSent(socket: Socket): void {
  const write = socket.write.bind(socket);
  socket.write = (request: Buffer): boolean => write(request, (error) => error ?? free(request));
}
