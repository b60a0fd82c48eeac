import { gunzipSync } from "node:zlib";
import { TooLarge } from "./output.ts";

export function ungzip(input: Buffer, most: number): Buffer {
  try {
    return gunzipSync(input, { maxOutputLength: most });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE" ? new TooLarge() : error;
  }
}
