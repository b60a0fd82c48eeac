import { expect, test } from "vitest";
import { type BookieLayout, judgeZones } from "../../brokers/pulsar/admin/zone-rules.ts";

const racks = (...names: (string | undefined)[]) => ({
  racks: new Map(names.map((rack, id) => [`bookie-${id}`, rack])),
});
const quorums = (write: number, ack: number, ensemble = 2) => ({
  quorums: new Map([["t/n/orders", { ensemble, write, ack }]]),
});
const journal = (writes: boolean, syncs: boolean) => ({ journals: new Map([["http://bookie-0", { writes, syncs }]]) });

const SOUND: BookieLayout = {
  ...racks("x", "y", "z"),
  ...quorums(2, 2),
  ...journal(true, true),
  isRackAware: true,
  enforcedRacks: 2,
};

test("finds nothing wrong with three racks, a majority of acks and a synced journal", () => {
  expect(judgeZones(SOUND)).toEqual({ zones: ["x", "y", "z"], faults: [], unknown: [] });
});

test.each<[Partial<BookieLayout>, string]>([
  [racks("x", "x"), "SingleZone"],
  [racks(undefined), "SingleZone"],
  [quorums(1, 1), "SingleReplica"],
  [quorums(2, 1), "AckQuorumTooLow"],
  [{ ...racks("x", "x", "y", "y", "z", "z"), ...quorums(4, 2, 4) }, "AckQuorumTooLow"],
  [{ ...racks("x", "y"), enforcedRacks: 1 }, "TooFewBookies"],
  [quorums(3, 2, 3), "TooFewBookies"],
  [racks("x", "x", "y", "y"), "TooFewRacks"],
  [{ isRackAware: false }, "PlacementIgnoresRacks"],
  [journal(false, true), "JournalOff"],
  [journal(true, false), "JournalOff"],
])("fault %#: names the one rule that is broken", (change, reason) => {
  expect(judgeZones({ ...SOUND, ...change }).faults.map((it) => it.reason)).toEqual([reason]);
});

test.each<[string, Partial<BookieLayout>]>([
  ["Bookies have no rack: bookie-1", racks("x", undefined, "z")],
  ["the quorums of t/n/orders", { quorums: new Map([["t/n/orders", undefined]]) }],
  ["spec.pulsar.bookieEndpoints", { journals: new Map() }],
  ["cannot be read from http://bookie-0", { journals: new Map([["http://bookie-0", undefined]]) }],
])("blames nothing for what it cannot see: %s", (text, change) => {
  expect(judgeZones({ ...SOUND, ...change })).toMatchObject({ faults: [], unknown: [expect.stringContaining(text)] });
});

test("two racks are enough if each holds an ensemble, and a write quorum may stay in one", () => {
  expect(judgeZones({ ...SOUND, ...racks("x", "x", "y", "y"), enforcedRacks: 1 }).faults).toEqual([]);
});
