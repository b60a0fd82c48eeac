// Frees large buffers at once. Records pass through at hundreds of megabytes a second. Left to the garbage collector,
// their dead buffers would outweigh the live ones, and set off a full collection several times a second.

/** Smaller buffers are cheap to collect. Node's shared pool, which must never be freed, is also below this size. */
const LEAST_BYTES = Math.max(16 * 1024, 2 * Buffer.poolSize);

const { port1: nowhere } = new MessageChannel();
nowhere.close();

/**
 * Frees a large buffer that is the whole of its memory, and ignores any other. Every view of the buffer becomes
 * empty, so none can show bytes that were written there later.
 */
export function free(bytes: Buffer): void {
  const { buffer, length } = bytes;
  // Node 20 has no ArrayBuffer.transfer. Sending it to a closed port does the same.
  if (length >= LEAST_BYTES && length === buffer.byteLength) nowhere.postMessage(undefined, [buffer as ArrayBuffer]);
}
