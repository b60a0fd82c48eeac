import { expect, test } from "vitest";
import { decodeEntry, type Entry, encodeEntry } from "../../brokers/api/journal.ts";
import { range } from "../../common/collections.ts";
import { type PartitionProgress, progressBaseKey, type Snapshot, snapshotsOf } from "../../pod-contract/progress.ts";
import { ProgressEntries } from "../../replicator/progress-entries.ts";

const LINK = "dr/all";
const BASE = progressBaseKey(LINK, 0);
const at = (next: number): PartitionProgress => {
  return {
    next,
    copied: next,
    dropped: 0,
    skipped: 0,
    topicIds: "a>b#1",
    standby: { checked: next, unreplicated: [], expired: 0 },
  };
};
const partitions = Object.fromEntries(range(0, 300).map((index) => [`t/${index}`, at(1)]));
const measures = { lagRecords: 0, lagSeconds: 0 };
const first: Snapshot = { flow: 1, ordinal: 0, user: "u", partitions, recoveries: {}, measures, driverState: "groups" };
const moved = (next: number): Snapshot => ({ ...first, partitions: { ...partitions, "t/7": at(next) } });

function pod() {
  const [writer, journal] = [new ProgressEntries(), new Map<string, Entry>()];
  let version = 0;
  /** Journals the snapshot, and gives the number of partitions in each entry that it took. */
  function report(snapshot: Snapshot): number[] {
    return writer.of(LINK, snapshot, version, journal.get(BASE)?.version).map((entry) => {
      version = entry.version;
      journal.set(entry.key, decodeEntry(encodeEntry(entry)) as Entry);
      return Object.keys((entry.value as Snapshot).partitions).length;
    });
  }
  return { journal, report, read: () => snapshotsOf(journal, LINK) };
}

test("a large pod's heartbeat has only what changed, and is read back whole", () => {
  const { report, read } = pod();
  expect([report(first), report(first), report(moved(2))]).toEqual([[300, 0], [0], [1]]);
  expect(read()).toEqual([moved(2)]);
});

test("a partition that has left is not brought back by the base", () => {
  const { report, read } = pod();
  const { "t/0": _, ...rest } = partitions;
  report(first);
  expect(report({ ...first, partitions: rest })).toEqual([299, 0]);
  expect(read()).toEqual([{ ...first, partitions: rest }]);
});

test("a heartbeat whose base is lost claims nothing, and the pod writes the base again", () => {
  const { journal, report, read } = pod();
  report(first);
  const older = journal.get(BASE) as Entry;
  journal.delete(BASE);
  report({ ...moved(5), drained: 2 });
  journal.set(BASE, older);
  expect(read()).toEqual([{ ...first, measures: undefined }]);
  expect(report(moved(6))).toEqual([300, 0]);
  expect(read()).toEqual([moved(6)]);
});

test("a base that was written just before a crash outranks the heartbeat before it", () => {
  const { journal, report, read } = pod();
  report(first);
  const before = new Map(journal);
  journal.delete(BASE);
  report(moved(5));
  for (const [key, entry] of before) if (key !== BASE) journal.set(key, entry);
  expect(read()).toEqual([moved(5)]);
});
