/** Room for the largest batch that is fetched, and a reply around it. */
const MAX_FRAME_BYTES = 144 * 1024 * 1024;
const HEADER_BYTES = 4;

/**
 * Is given a stream's chunks in order, keeps none of them, and delivers each frame in a buffer of its own. It throws
 * at a frame that claims too much, which the library would buffer whole.
 */
export function frameReader(deliver: (frame: Buffer) => void): (chunk: Buffer) => void {
  const header = Buffer.alloc(HEADER_BYTES);
  let filling: Buffer = header;
  let filled = 0;
  return (chunk) => {
    for (let at = 0; at < chunk.length; ) {
      const copied = chunk.copy(filling, filled, at);
      at += copied;
      filled += copied;
      if (filling === header && filled === HEADER_BYTES) filling = frameFor(header, deliver);
      if (filled < filling.length) continue;
      const frame = filling;
      [filling, filled] = [header, 0];
      deliver(frame);
    }
  };
}

function frameFor(header: Buffer, deliver: (frame: Buffer) => void): Buffer {
  const bodyBytes = header.readUInt32BE();
  if (bodyBytes > MAX_FRAME_BYTES) {
    // So that the library can tell a TLS alert for what it is.
    deliver(header);
    throw new RangeError("A frame is too large.");
  }
  const frame = Buffer.allocUnsafe(HEADER_BYTES + bodyBytes);
  header.copy(frame);
  return frame;
}
