import { expect, test } from "vitest";
import { encodeEntry, type Journal, type JournalScope } from "../../../brokers/api/journal.ts";
import type { Clock } from "../../../common/clock.ts";
import { VerifierReports } from "../../../operator/observe/broker/verifier-reports.ts";

const KEY = "verification/dr/orders";
const MIB = 1024 * 1024;

/** The scope with which a report's journal is read, on a clock that moves only while the reader waits. */
function reading() {
  let nowMs = 0;
  const clock: Clock = {
    monotonicMs: () => nowMs,
    wallMs: () => nowMs,
    after(ms, run) {
      nowMs += ms;
      queueMicrotask(run);
      return () => {};
    },
  };
  const scopes: (JournalScope | undefined)[] = [];
  const journal = (_: string, scope?: JournalScope): Journal => {
    scopes.push(scope);
    return { create: async () => {}, put: async () => {}, read: async () => new Map() };
  };
  const reports = new VerifierReports("b", { journal }, clock);
  reports.poll([{ clusters: ["b"], verifierReport: { on: "b", topic: "understudy.progress.dr.orders", key: KEY } }]);
  return { reports, clock, scope: scopes[0] };
}

test("a flooded journal is read at a bounded rate, and no further once the verification has ended", async () => {
  const { reports, clock, scope } = reading();
  for (let piece = 0; piece < 80; piece++) await scope?.pace?.(MIB);
  expect(clock.monotonicMs()).toBe(10_240);
  reports.poll([]);
  await expect(scope?.pace?.(1)).rejects.toThrow("no longer wanted");
});

test("an entry that is far larger than a report is not unpacked", async () => {
  const { scope } = reading();
  const opened = (bytes: number) => scope?.open?.(KEY, encodeEntry({ key: KEY, version: 1, value: "x".repeat(bytes) }));
  expect([(await opened(MIB))?.key, await opened(3 * MIB)]).toEqual([KEY, undefined]);
});
