import type { VerifiedTopic, VerifierOrders } from "../../pod-contract/verification.ts";
import type { PartitionLog } from "./partition-log.ts";
import type { Both, Role } from "./sides.ts";

/** The wall clock and the means to wait, which tests replace. */
export interface Time {
  nowMs(): number;
  sleep(ms: number): Promise<void>;
}

/** One partition that is being compared, with all that the comparison depends on. */
export interface Subject {
  orders: VerifierOrders;
  topic: VerifiedTopic;
  index: number;
  logs: Both<PartitionLog>;
  time: Time;
  /** Until when a record that is on its way is waited for. It is put off while such records keep arriving. */
  waitsUntilMs: number;
  /** The most unmatched records or keys to remember at a time. */
  room: number;
  /** Is told what part of the partition has been read, from 0 to 1. */
  onProgress(part: number): void;
}

export function flowStart({ topic, index }: Subject, role: Role): number {
  return topic[role].flowStarts[index] ?? 0;
}

/** The offset below which a side's records are from before the link. A move forgets it. */
export function linkStart(subject: Subject, role: Role): number {
  return subject.topic.hasMoved ? 0 : flowStart(subject, role);
}

/** Whether retention or a purge has removed records from a side since the link began. */
export function isTrimmed(subject: Subject, role: Role): boolean {
  return subject.logs[role].oldest > linkStart(subject, role);
}

/** A producer's clock, a broker's and this pod's may disagree by this much. */
const CLOCK_SLACK_MS = 300_000;

/** The timestamp below which the target may have expired a record. Infinite if it may remove one of any age. */
export function expiredBeforeMs({ topic, time }: Subject): number {
  const { keptMs } = topic;
  if (keptMs === undefined) return Number.POSITIVE_INFINITY;
  return time.nowMs() - keptMs + Math.min(CLOCK_SLACK_MS, keptMs / 10);
}
