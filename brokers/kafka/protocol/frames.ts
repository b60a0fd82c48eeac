// Kafka's framing: every request and reply is a 32-bit length, a header with a correlation id, and a body.
import { Reader } from "@platformatic/kafka";
import type { Api } from "./api.ts";

/** Room for the largest batch that is fetched, and a reply around it. */
const MAX_FRAME_BYTES = 144 * 1024 * 1024;
const LENGTH_BYTES = 4;
const REPLY_HEADER_END = LENGTH_BYTES + 4;
const CLIENT_ID = "understudy";

/** A frame claims to be larger than any reply may be. Usually the peer is not speaking Kafka's protocol at all. */
export class FrameTooLarge extends RangeError {
  /** The four bytes that were taken for the frame's length. */
  readonly header: Buffer;

  constructor(header: Buffer) {
    super("A frame is too large.");
    this.header = header;
  }

  /** Whether the bytes begin a TLS record, as when a TLS listener answers a plain request with an alert. */
  isTlsRecord(): boolean {
    const contentType = this.header.readUInt8(0);
    const tlsVersion = this.header.readUInt16BE(1);
    return contentType >= 0x14 && contentType <= 0x17 && tlsVersion >= 0x0300 && tlsVersion <= 0x0304;
  }
}

/** A whole request in a new buffer, which shares no memory with `args`. */
export function requestFrame<Args extends unknown[]>(
  api: Api<Args, unknown>,
  args: Args,
  correlationId: number,
): Buffer {
  const body = api.encode(...args);
  // The zero that follows the client id in a flexible header is an empty list of tagged fields.
  const header = Buffer.allocUnsafe(LENGTH_BYTES + 10 + CLIENT_ID.length + Number(api.flexible)).fill(0);
  const frameBytes = header.length + body.length;
  let at = header.writeInt32BE(frameBytes - LENGTH_BYTES);
  at = header.writeInt16BE(api.key, at);
  at = header.writeInt16BE(api.version, at);
  at = header.writeInt32BE(correlationId, at);
  at = header.writeInt16BE(CLIENT_ID.length, at);
  header.write(CLIENT_ID, at);
  return Buffer.concat([header, ...body.buffers], frameBytes);
}

export function correlationIdOf(replyFrame: Buffer): number {
  return replyFrame.readInt32BE(LENGTH_BYTES);
}

/** Throws if the frame is malformed. */
export function parseReply<Reply>(api: Pick<Api<[], Reply>, "flexible" | "parse">, replyFrame: Buffer): Reply {
  const rest = replyFrame.subarray(REPLY_HEADER_END);
  if (!api.flexible) return api.parse(rest);
  const header = Reader.from(rest);
  header.readTaggedFields();
  return api.parse(rest.subarray(header.position));
}

/**
 * Cuts a byte stream into frames. The returned function takes the stream's chunks in order and keeps none of them, so
 * the caller may reuse their memory. Each frame is delivered in a buffer of its own. The function throws
 * `FrameTooLarge` before allocating anything for a frame that claims too much.
 */
export function frameReader(deliver: (frame: Buffer) => void): (chunk: Buffer) => void {
  const header = Buffer.alloc(LENGTH_BYTES);
  let filling: Buffer = header;
  let filled = 0;
  return (chunk) => {
    for (let at = 0; at < chunk.length; ) {
      const copied = chunk.copy(filling, filled, at);
      at += copied;
      filled += copied;
      if (filling === header && filled === LENGTH_BYTES) filling = allocateFrame(header);
      if (filled < filling.length) continue;
      const frame = filling;
      [filling, filled] = [header, 0];
      deliver(frame);
    }
  };
}

function allocateFrame(header: Buffer): Buffer {
  const bodyBytes = header.readUInt32BE();
  if (bodyBytes > MAX_FRAME_BYTES) throw new FrameTooLarge(header);
  const frame = Buffer.allocUnsafe(LENGTH_BYTES + bodyBytes);
  header.copy(frame);
  return frame;
}
