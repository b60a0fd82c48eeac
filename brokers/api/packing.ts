import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";

/** Under the default limit on a record of Narad, Kafka and Event Hubs. */
export const MAX_STORED_BYTES = 960_000;
export const MAX_VALUE_BYTES = 16 * 1024 * 1024;
/** A smaller value stays readable in the topic. */
export const PACK_FROM_BYTES = 16 * 1024;

/** Brotli, because a large entry repeats its names further apart than gzip looks back. */
export function pack(json: string): string {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 5, [constants.BROTLI_PARAM_LGWIN]: 23 };
  return brotliCompressSync(json, { params }).toString("base64");
}

/** Undefined if it is damaged or too large. */
export function unpack(packed: string): string | undefined {
  try {
    return brotliDecompressSync(Buffer.from(packed, "base64"), { maxOutputLength: MAX_VALUE_BYTES }).toString();
  } catch {
    return undefined;
  }
}

/** Whether a value takes at most `share` of the room in a journal entry. */
export function fitsIn(share: number, value: unknown): boolean {
  const json = JSON.stringify(value);
  const bytes = Buffer.byteLength(json);
  // Packing makes nothing half as large again, so a small value need not be packed to tell.
  if (1.5 * bytes <= share * MAX_STORED_BYTES) return true;
  return bytes <= share * MAX_VALUE_BYTES && pack(json).length <= share * MAX_STORED_BYTES;
}
