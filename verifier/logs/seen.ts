import { hash } from "node:crypto";
import type { LogRecord } from "../../brokers/api/log-reader.ts";
import type { Role } from "./sides.ts";

/** What is remembered of a record. It holds on to none of the record's bytes. */
export interface Seen extends Pick<LogRecord, "offset" | "timestampMs" | "isRestamped" | "writer"> {
  role: Role;
  /** Of the key, the value and the headers. */
  hash: string;
}

export function hashOf(bytes: Buffer): string {
  return hash("sha256", bytes, "hex");
}

export function see(role: Role, { offset, timestampMs, isRestamped, writer, content }: LogRecord): Seen {
  return { role, offset, timestampMs, isRestamped, writer, hash: hashOf(content) };
}

/** Whether the link wrote the record as the counterpart of one on the other side. */
export function isCopy({ writer }: Seen): boolean {
  return writer === "copy" || writer === "repair";
}

/** The same for a record and its copy. */
export function identityOf({ hash, timestampMs }: Seen): string {
  return `${hash}@${timestampMs}`;
}
