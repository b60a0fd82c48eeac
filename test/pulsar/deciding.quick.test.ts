import { expect, test } from "vitest";
import type { EntryId, GroupCursor, LogPosition } from "../../brokers/api/model/native-log.ts";
import { deadLetterTopics } from "../../brokers/pulsar/admin/dead-letters.ts";
import { pulsarDescription } from "../../brokers/pulsar/description.ts";
import { splitBatch } from "../../brokers/pulsar/log/batch.ts";
import { standbyRetentionMs, standbySettings, withCopiedPolicies } from "../../brokers/pulsar/standby-settings.ts";
import { DAY_MS } from "../../common/duration.ts";
import { alignOrders, isUnsafe } from "../../operator/decide/link/copiers/native/alignment.ts";
import { deletionOrders } from "../../operator/decide/link/copiers/native/deletions.ts";
import { noteRecovery } from "../../operator/decide/link/copiers/native/recovery.ts";
import type { NativeTopic } from "../../operator/decide/link/copiers/native/topic.ts";
import { LinkLimits } from "../../operator/decide/link/topic-sync/limits.ts";
import { WEEK } from "./chores.ts";

const at = (entry: number, more: Partial<LogPosition> = {}): LogPosition => ({ consumed: [1, entry], ...more });
const copyOf = (origin: EntryId) => ({ lastCopy: { id: origin, origin, publishedMs: 0 } });
const cursor = (position: LogPosition, more: Partial<GroupCursor>): GroupCursor => ({
  position,
  sinceMs: 0,
  untilMs: 100,
  isCurrent: true,
  ...more,
});
const alignment = (position: LogPosition) => ({ position, atMs: 0, isCurrent: false, nextRecord: "present" }) as const;

test.each<[string, LogPosition, Partial<GroupCursor>, boolean]>([
  ["is behind the source", at(0, copyOf([1, 9])), {}, false],
  ["has passed what the source has not", at(0, copyOf([1, 11])), {}, true],
  ["got there only after the source was read", at(0, copyOf([1, 11])), { sinceMs: 101 }, false],
  ["was set to a position that the source has gone back from", at(0), { alignment: alignment(at(11)) }, true],
  ["has never been checked", at(0), { alignment: undefined }, true],
])("whether a move could skip when the standby's group %s", (_, position, more, expected) => {
  const target = cursor(position, { alignment: alignment(at(5)), ...more });
  expect(isUnsafe({ group: "g", index: 0, source: cursor(at(10), {}), target })).toBe(expected);
});

test.each([
  [true, "copied"],
  [false, "uncopied"],
])("only a current reading of a group vouches for the stranded records (current: %s)", (isCurrent, ownRecords) => {
  const logsOf = (it: GroupCursor) => ({ logs: [{ cursors: new Map([["g", it]]) }] });
  const topic = {
    linked: { name: "t" },
    groups: [{ name: "g", partitions: [0] }],
    groupsInUse: [],
    hadRecords: true,
    source: logsOf(cursor(at(10, { next: "none" }), { isCurrent })),
    target: logsOf(cursor(at(3), {})),
  } as unknown as NativeTopic;
  expect(alignOrders(topic, "b", false)).toMatchObject([{ ownRecords }]);
});

test("a group that was deleted on the source is rewound on the standby, and deleted there after a day", () => {
  const topic = {
    linked: { name: "t", native: { deletedGroups: [{ name: "g", sinceMs: 0 }] } },
    onlyOnTarget: ["g"],
    target: {
      groups: new Map([["g", { partitions: new Map([[0, { replicated: true }]]) }]]),
      logs: [{ cursors: new Map([["g", cursor(at(3), {})]]) }],
    },
  } as NativeTopic;
  expect(deletionOrders(topic, "a", false, DAY_MS - 1)).toMatchObject([{ partitions: [{ position: "start" }] }]);
  expect(deletionOrders(topic, "a", false, DAY_MS)).toEqual([{ kind: "deleteGroup", topic: "t", group: "g" }]);
  expect(deletionOrders({ ...topic, isRecovering: true }, "a", false, DAY_MS)).toEqual([]);
});

test.each([
  ["its move is still open", true, true, false],
  ["its replicator is still shut out", false, false, false],
  ["it turned under an earlier release", false, true, true],
])("whether a turned link counts as recovered at once when %s", (_, isMoveOpen, connected, isRecovered) => {
  const topic = { linked: {}, isComparable: true, isRecovering: true, back: { connected } } as NativeTopic;
  expect(noteRecovery(topic, isMoveOpen).isRecovered).toBe(isRecovered);
});

test("a namespace follows in what a link gave it, and keeps what a person set", () => {
  const source = { policies: { retention: WEEK, messageTTL: 60 } };
  const target = { policies: { messageTTL: 5, compactionThreshold: 9 }, copied: { compactionThreshold: 9 } };
  expect(withCopiedPolicies(source, target)).toEqual({
    policies: { retention: WEEK, messageTTL: 5 },
    copied: { retention: WEEK },
  });
  expect(withCopiedPolicies(source, { policies: {} })).toEqual({ policies: {} });
});

test("a broker's default leaves the longer retention of the standby's namespace, and replaces its TTL", () => {
  const defaults = { retention: { retentionTimeInMinutes: 0, retentionSizeInMB: 0 }, messageTTL: 0 };
  const source = { retentionMs: 0, settings: { messageTTL: 0, origins: { defaults, namespace: { policies: {} } } } };
  const namespace = { policies: { retention: WEEK, messageTTL: 60 } };
  const target = { retentionMs: 0, settings: { messageTTL: 60, origins: { defaults: {}, namespace } } };
  expect(standbyRetentionMs(source, target)).toBe(7 * DAY_MS);
  expect(standbySettings(source.settings, target.settings).messageTTL).toBe(0);
});

test("a shorter retention of the standby's namespace does not outrank the source's default", () => {
  const origins = { defaults: { retention: WEEK }, namespace: { policies: {} } };
  const namespace = { policies: { retention: { retentionTimeInMinutes: 60, retentionSizeInMB: -1 } } };
  const target = { retentionMs: 3_600_000, settings: { origins: { defaults: {}, namespace } } };
  expect(standbyRetentionMs({ retentionMs: 7 * DAY_MS, settings: { origins } }, target)).toBe(7 * DAY_MS);
});

test("a dead-letter topic is known by its default name, also one made for a partition", () => {
  const names = ["t/n/a-g-DLQ", "t/n/a-partition-2-g-RETRY", "t/n/a-other-DLQ", "t/n/ab-g-DLQ"];
  expect(deadLetterTopics("t/n/a", ["g"], names)?.map(({ name }) => name)).toEqual(names.slice(0, 2));
});

test("a batch that is cut short is an error, and no shorter batch", () => {
  const record = Buffer.from([0, 0, 0, 5, 0x12, 1, 0x6b, 0x18, 1, 0x76]);
  expect(splitBatch(record, 1)).toEqual([{ key: "k", value: Buffer.from("v") }]);
  expect(() => splitBatch(record, 2)).toThrow(RangeError);
});

test("a link takes 100 topics and refuses the next, but keeps any that it has", () => {
  const topics = Array.from({ length: 102 }, (_, index) => ({ name: `shop/eu/${index}`, partitions: 1 }));
  const { mostTopics } = pulsarDescription.traits;
  const fresh = new LinkLimits([], mostTopics);
  const reasons = topics.map((it) => fresh.take(it, undefined)?.reason);
  expect(reasons).toEqual([...Array(100).fill(undefined), "TooManyTopics", "TooManyTopics"]);
  const large = new LinkLimits(topics, mostTopics);
  expect(topics.flatMap((it) => large.take(it, it) ?? [])).toEqual([]);
});
