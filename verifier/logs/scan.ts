import type { LogRecord } from "../../brokers/api/log-reader.ts";
import { type Both, both, other, ROLES, type Role } from "./sides.ts";
import type { Subject } from "./subject.ts";

const POLL_MS = 250;

/** Remembers the records or keys of both sides that have found no match yet. */
export interface Table {
  readonly size: number;
  unmatchedOn(role: Role): number;
  add(role: Role, record: LogRecord): void;
  /** Matches a record that arrived after the comparison began, or forgets it. Returns whether it had a match. */
  offer(role: Role, record: LogRecord): boolean;
  /** Whether this side has an unmatched record that the link may not have got to yet. */
  awaitsCopyFrom(role: Role): boolean;
}

/**
 * Reads both sides up to the ends that they had when the comparison began, and then waits for the copies that were
 * still on their way. The side with fewer unmatched records is read next, which keeps the two in step.
 * Returns false if the table ran out of room.
 */
export async function scan(subject: Subject, from: Both<number>, table: Table): Promise<boolean> {
  const { logs, room, onProgress } = subject;
  const cursors = both((role) => logs[role].cursor(from[role], logs[role].stable));
  const isRead = (role: Role): boolean => cursors[role].next >= logs[role].stable;
  while (!ROLES.every(isRead)) {
    const behind = table.unmatchedOn("source") <= table.unmatchedOn("target") ? "source" : "target";
    const role = isRead(behind) ? other(behind) : behind;
    for (const record of (await cursors[role].read()) ?? []) table.add(role, record);
    if (table.size > room) return false;
    onProgress((cursors.source.next - from.source) / Math.max(1, logs.source.stable - from.source));
  }
  for (const role of ROLES) await awaitCopies(subject, role, table);
  return true;
}

async function awaitCopies(subject: Subject, from: Role, table: Table): Promise<void> {
  const { logs, time, orders } = subject;
  const role = other(from);
  const cursor = logs[role].cursor(logs[role].stable);
  while (table.awaitsCopyFrom(from)) {
    const records = await cursor.read();
    const matched = records?.filter((record) => table.offer(role, record)) ?? [];
    if (matched.length > 0) subject.waitsUntilMs = time.nowMs() + orders.waitMs;
    else if (time.nowMs() >= subject.waitsUntilMs) return;
    if (!records) await time.sleep(POLL_MS);
  }
}
