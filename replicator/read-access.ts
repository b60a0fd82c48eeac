import { readFile } from "node:fs/promises";
import { tryParseJson } from "../common/json.ts";
import { type AccessFile, accessFileSchema } from "../pod-contract/access-file.ts";

export async function readAccessFile(path: string): Promise<AccessFile> {
  const parsed = accessFileSchema.safeParse(tryParseJson(await readFile(path, "utf8")));
  if (parsed.success) return parsed.data;
  throw new Error(`${path} is not an access file of format 1. Run the replicator image that matches the operator.`);
}
