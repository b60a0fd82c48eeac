import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";

/** Below the default limit on a record's size in Narad, Kafka and Event Hubs. */
export const MAX_STORED_BYTES = 960_000;
/** For a broker whose journals can be set to take larger records. */
export const LARGE_STORED_BYTES = 5 * MAX_STORED_BYTES;
export const MAX_VALUE_BYTES = 16 * 1024 * 1024;
/** A smaller value is not compressed, so that a person can read it in the topic. */
export const PACK_FROM_BYTES = 16 * 1024;

/** Compresses with Brotli, because a large entry repeats its names further apart than gzip looks back. */
export function pack(json: string): string {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 5, [constants.BROTLI_PARAM_LGWIN]: 23 };
  return brotliCompressSync(json, { params }).toString("base64");
}

/** Undefined if the text is damaged, or unpacks to too large a value. */
export function unpack(packed: string, mostBytes = MAX_VALUE_BYTES): string | undefined {
  try {
    return brotliDecompressSync(Buffer.from(packed, "base64"), { maxOutputLength: mostBytes }).toString();
  } catch {
    return undefined;
  }
}

/** Whether a value takes at most the fraction `share` of a journal entry's size limit. */
export function fitsIn(share: number, value: unknown, storedBytes = MAX_STORED_BYTES): boolean {
  const json = JSON.stringify(value);
  const bytes = Buffer.byteLength(json);
  // Packing never grows a value by half, so a small value fits without being packed to check.
  if (1.5 * bytes <= share * storedBytes) return true;
  return bytes <= share * MAX_VALUE_BYTES && pack(json).length <= share * storedBytes;
}
