import { existsSync, readFileSync } from "node:fs";

/** How many partitions the producers use, and which further groups run. arrivals.ts rewrites the file mid-run. */
export function readLayout(file) {
  return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : { groups: [] };
}
