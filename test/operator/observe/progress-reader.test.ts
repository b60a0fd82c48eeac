import { expect, test, vi } from "vitest";
import type { Broker } from "../../../brokers/api/broker.ts";
import {
  type Entries,
  type Entry,
  encodeEntry,
  entryWithin,
  type JournalName,
  type JournalScope,
} from "../../../brokers/api/journal.ts";
import { BrokerError } from "../../../brokers/api/model/errors.ts";
import { range } from "../../../common/collections.ts";
import { ProgressReader } from "../../../operator/observe/broker/progress/reader.ts";
import { KEPT_AFTER_DELETION_MS } from "../../../pod-contract/own-journal.ts";
import { beatOf, controlOf, journalOf, recordOf } from "../../support/recorded-links.ts";
import { after, pass, useFakeClock } from "../fake-clock.ts";

useFakeClock();

const [ONE, OTHER, SHARED] = ["dr/one", "dr/other", "understudy.progress"];
const BOTH = controlOf({ [ONE]: recordOf(ONE), [OTHER]: recordOf(OTHER) });

/** A reader of a broker whose topics are lists of records. `before` runs at the start of each read of a topic. */
function setUp(control: Entries, topics = [SHARED, journalOf(ONE), journalOf(OTHER)], isBucket = false) {
  const logs = new Map(topics.map((topic) => [topic, [] as Buffer[]]));
  const state = { control, before: async (_topic: string) => {}, refusal: undefined as Error | undefined, bytes: 0 };
  const journal = (name: JournalName, scope: JournalScope) => {
    if (name === "control") return { read: async () => state.control };
    const topic = scope.topic ?? SHARED;
    let [entries, next] = [new Map<string, Entry>(), 0];
    return {
      async read() {
        await state.before(topic);
        const log = logs.get(topic);
        if (!log) throw new BrokerError("topicMissing", "No such topic.");
        for (; next < log.length; next++) {
          const entry = await entryWithin(scope, log[next] as Buffer, name);
          if (entry) entries = new Map(entries).set(entry.key, entry);
          state.bytes += log[next]?.length ?? 0;
          await scope.pace?.(log[next]?.length ?? 0);
        }
        return entries;
      },
      create: async () => (state.refusal ? Promise.reject(state.refusal) : logs.set(topic, [])),
      ...(!isBucket && {
        maintain: async () => {},
        destroy: async () => logs.delete(topic),
        forget: async (keys: string[]) => {
          entries = new Map([...entries].filter(([key]) => !keys.includes(key)));
        },
      }),
    };
  };
  const warn = vi.fn();
  const reader = new ProgressReader({ journal } as unknown as Broker, warn);
  return {
    logs,
    state,
    warn,
    write: (topic: string, ...entries: Entry[]) => logs.get(topic)?.push(...entries.map((it) => encodeEntry(it))),
    /** Lets no time pass while it waits, so it hangs if the reader waits for anything slow. */
    read: async (afterMs = 1000, inCharge = false, deleted = [ONE, OTHER]) =>
      pass(afterMs).then(() => reader.read(state.control, inCharge, deleted)),
    readPatiently: async () => (await Promise.all([reader.read(state.control, false), pass(6000)]))[0],
  };
}

const versions = ({ progress }: { progress: Entries }) => [...progress.values()].map(({ version }) => version);

test("only a change seen happening is a heartbeat, and what has not changed stays the same object", async () => {
  const { write, read } = setUp(BOTH);
  const heardAfter = async (ms: number, version: number) => {
    write(journalOf(ONE), beatOf(ONE, version));
    return (await read(ms)).heardAtMs.get("progress/dr/one/0");
  };
  expect(await heardAfter(0, 1)).toBeUndefined();
  const heardAtMs = await heardAfter(1000, 2);
  expect(heardAtMs).toBe(performance.now());
  expect(await heardAfter(1000, 2)).toBe(heardAtMs);
  expect(await heardAfter(60_000, 3)).toBe(heardAtMs);
  const [first, second] = [await read(), await read()];
  for (const fact of ["progress", "heardAtMs", "ownJournals"] as const) expect(second[fact]).toBe(first[fact]);
});

test.each([journalOf(OTHER), SHARED])("a flood of %s is read slowly, and nobody waits for it", async (topic) => {
  const { logs, write, read, state } = setUp(BOTH);
  const junk = Buffer.alloc(500_000, "x");
  logs.set(topic, Array(200).fill(junk));
  for (const version of range(1, 4)) {
    write(journalOf(ONE), beatOf(ONE, version));
    const facts = await read();
    const behind = [facts.ownJournals?.get(ONE)?.behind, facts.ownJournals?.get(OTHER)?.behind, facts.isProgressBehind];
    expect([versions(facts), behind.map(Boolean)]).toEqual([[version], [false, topic !== SHARED, topic === SHARED]]);
  }
  expect(state.bytes).toBeLessThan(40_000_000);
  await read(20_000);
  const facts = await read();
  expect([facts.ownJournals?.get(OTHER)?.behind, facts.isProgressBehind]).toEqual([undefined, false]);
});

test("keeps nothing that is unsigned, too large, another link's, or under a key that no pod has", async () => {
  const { write, read } = setUp(BOTH);
  write(
    journalOf(ONE),
    beatOf(ONE, 1),
    { ...beatOf(ONE, 2), value: {} },
    beatOf(ONE, 3, { padding: "x".repeat(300_000) }),
    beatOf(OTHER, 4),
    beatOf(ONE, 5, {}, 32),
  );
  write(SHARED, beatOf(ONE, 6));
  expect(versions(await read())).toEqual([1]);
});

test("bounds what it keeps for pods that a link does not have, and for links that have no record", async () => {
  const { write, readPatiently } = setUp(BOTH);
  const large = { padding: "x".repeat(200_000) };
  write(
    journalOf(ONE),
    ...range(0, 32)
      .map((ordinal) => beatOf(ONE, 1, large, ordinal))
      .reverse(),
  );
  write(SHARED, ...range(0, 50).map((n) => beatOf(`dr/unknown-${n}`, 1, large)));
  await readPatiently();
  const keys = [...(await readPatiently()).progress.keys()];
  expect(keys.filter((key) => key.includes("/one/"))).toEqual([31, 30, 0].map((it) => `progress/dr/one/${it}`));
  expect(keys.filter((key) => key.includes("unknown"))).toHaveLength(10);
});

test("an entry counts whose signer was journalled after the operator last looked", async () => {
  const { write, read, state } = setUp(controlOf({ [ONE]: recordOf(ONE, ["b"], { signers: [] }) }));
  state.before = async () => void Object.assign(state, { control: BOTH });
  write(journalOf(ONE), beatOf(ONE, 1));
  await read();
  expect(versions(await read())).toEqual([1]);
});

test("while a link's pods move out of the shared journal, each key's latest entry counts", async () => {
  const { write, read } = setUp(controlOf({ [ONE]: recordOf(ONE, []) }));
  write(SHARED, beatOf(ONE, 1), beatOf(ONE, 7, {}, 1));
  write(journalOf(ONE), beatOf(ONE, 2));
  const facts = await read();
  expect([versions(facts), facts.ownJournals?.get(ONE)?.entries.size]).toEqual([[2, 7], 1]);
});

test("the install in charge creates a link's journal, and names a refusal only if the link has no other", async () => {
  const control = controlOf({ [ONE]: recordOf(ONE), [OTHER]: recordOf(OTHER, []) });
  const { logs, read, state } = setUp(control, [SHARED]);
  await read();
  state.refusal = new Error("No more topics.");
  await read(1000, true);
  const { ownJournals } = await read(1000, true);
  expect([ONE, OTHER].map((it) => ownJournals?.get(it)?.behind)).toEqual([{ refusal: "No more topics." }, undefined]);
  state.refusal = undefined;
  await read(10_000);
  expect(logs.size).toBe(1);
  await read(1000, true);
  expect([(await read()).ownJournals?.get(ONE)?.behind, logs.size]).toEqual([undefined, 3]);
});

test("a deleted link's journal and entries go after a week, unless a move has left it work", async () => {
  const deletedAtMs = Date.now();
  const sealed = recordOf(OTHER, ["b"], { deletedAtMs, phase: { name: "sealed", sealEpoch: 2 } });
  const { logs, write, read } = setUp(controlOf({ [ONE]: recordOf(ONE, [], { deletedAtMs }), [OTHER]: sealed }));
  write(SHARED, beatOf(ONE, 1, {}, 1));
  write(journalOf(ONE), beatOf(ONE, 2));
  await read(0, true);
  expect(versions(await read(KEPT_AFTER_DELETION_MS - 1000, true))).toEqual([1, 2]);
  for (const _ of range(0, 3)) await read(10_000, true);
  expect([versions(await read()), [...logs.keys()]]).toEqual([[], [SHARED, journalOf(OTHER)]]);
});

test("a journal stays, whatever its record says, unless the link's Remote has found the link deleted", async () => {
  const expired = { deletedAtMs: Date.now() - KEPT_AFTER_DELETION_MS };
  const { logs, read } = setUp(
    controlOf({ [ONE]: recordOf(ONE, ["b"], expired), [OTHER]: recordOf(OTHER, ["b"], expired) }),
  );
  for (const _ of range(0, 3)) await read(10_000, true, [OTHER]);
  expect([...logs.keys()]).toEqual([SHARED, journalOf(ONE)]);
});

test("a deleted restore's journal goes at once, and so do its entries from before links had journals", async () => {
  const deleted = { deletedAtMs: Date.now(), restore: { uid: "first" } };
  const control = controlOf({
    [ONE]: recordOf(ONE, ["b"], deleted),
    [OTHER]: recordOf(OTHER, [], { ...deleted, ownJournal: undefined }),
  });
  const { logs, write, read } = setUp(control, [SHARED, journalOf(ONE)]);
  write(SHARED, beatOf(OTHER, 1));
  write(journalOf(ONE), beatOf(ONE, 2));
  expect(versions(await read())).toEqual([1, 2]);
  await read(1000, true);
  expect([versions(await read()), [...logs.keys()]]).toEqual([[], [SHARED]]);
});

test("a bucket keeps a deleted link's last checkpoint, and is then left unread, as is a finished restore's journal", async () => {
  const control = controlOf({
    [ONE]: recordOf(ONE, ["b"], { deletedAtMs: Date.now() }),
    [OTHER]: recordOf(OTHER, ["b"], { restore: { uid: "first" }, phase: { name: "restored" } }),
  });
  const { write, read, state } = setUp(control, undefined, true);
  await read(0, true);
  write(journalOf(ONE), beatOf(ONE, 1));
  expect(versions(await read(10_000, true))).toEqual([1]);
  await read(KEPT_AFTER_DELETION_MS, true);
  state.before = vi.fn(async () => {});
  for (const _ of range(0, 10)) expect(versions(await read(60_000, true))).toEqual([1]);
  expect(state.before).not.toHaveBeenCalled();
});

test("a read that fails late fails no observation, and its cause is told once for each outage", async () => {
  const { state, warn, read, readPatiently } = setUp(controlOf({ [ONE]: recordOf(ONE, []) }));
  async function isBehind(isDown: boolean) {
    state.before = async (topic) => {
      if (isDown && topic === SHARED) await after(5000).then(() => Promise.reject(new Error("It timed out.")));
    };
    return (await readPatiently()).isProgressBehind;
  }
  expect([await isBehind(true), await isBehind(true), warn.mock.calls]).toEqual([true, true, [["It timed out."]]]);
  await isBehind(false);
  expect([(await read()).isProgressBehind, await isBehind(true), warn.mock.calls.length]).toEqual([false, true, 2]);
});

test("a journal that fails at once is behind, and a quota is named for as long as it is the cause", async () => {
  const { state, read } = setUp(controlOf({ [ONE]: recordOf(ONE, []) }));
  state.before = () => Promise.reject(new BrokerError("throttled", "Over quota."));
  const facts = await read();
  expect(facts).toMatchObject({ exists: true, isProgressBehind: true, progressThrottle: "Over quota." });
  expect(facts.ownJournals?.get(ONE)?.behind).toEqual({ throttle: "Over quota." });
  state.before = async () => {};
  await read();
  expect((await read()).progressThrottle).toBeUndefined();
});
