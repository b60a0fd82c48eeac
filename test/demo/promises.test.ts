import { expect, test } from "vitest";
import {
  abortedOrders,
  keysThatDiffer,
  lostUpdates,
  missingOrders,
  ordersOnOneSide,
  skippedOrders,
} from "./promises.ts";

const orders = (...ids) => ids.map((id) => ({ value: JSON.stringify({ id }) }));
const entries = (...ids) => ids.map((id) => ({ id, time: 0, broker: "a" }));
const holding = (some) => ({ serving: [], standby: [], diverted: [], ...some });
const record = (key, value) => ({ key, value });
const update = (value, sentAt, answeredAt) => ({ key: "k", value, sentAt, answeredAt });
const naming = (text) => [expect.stringContaining(text)];

test("an order that is only on the standby, or only diverted, is missing", () => {
  const holdings = holding({ serving: orders("kept"), standby: orders("left"), diverted: orders("left") });
  expect(missingOrders(entries("kept", "left"), holdings)).toEqual(naming("1, such as left"));
  expect(missingOrders(entries("kept"), holdings)).toEqual([]);
});

test("a group has skipped what it was due, the serving side has, and it did not read", () => {
  const group = { name: "g", due: entries("read", "passed", "missing"), read: entries("read") };
  const holdings = holding({ serving: orders("earlier", "read", "passed") });
  expect(skippedOrders(group, holdings)).toEqual(naming("1, such as passed"));
});

test("an aborted order counts whether a group read it or a reader finds it", () => {
  expect(abortedOrders(entries("aborted-1"), holding({ standby: orders("aborted-2") }))).toEqual(naming(": 2,"));
  expect(abortedOrders(entries("committed-1"), holding({ serving: orders("committed-1") }))).toEqual([]);
});

test("the sides may differ in order, repeats and diversions, and in nothing else", () => {
  const agreeing = { serving: orders("1", "2", "2", "old"), standby: orders("2", "1", "3"), diverted: orders("3") };
  expect(ordersOnOneSide(agreeing, new Set(["old"]))).toEqual([]);
  expect(ordersOnOneSide(agreeing, new Set())).toEqual(naming("only the serving side has: 1, such as old"));
  expect(ordersOnOneSide({ ...agreeing, diverted: [] }, new Set(["old"]))).toEqual(naming("only the standby"));
});

test("a compacted topic is compared by each key's latest value", () => {
  const serving = [record("same", "2"), record("deleted", null)];
  expect(keysThatDiffer(holding({ serving, standby: [record("same", "1"), record("same", "2")] }))).toEqual([]);
  const standby = [record("same", "2"), record("deleted", "1"), record("extra", "1")];
  expect(keysThatDiffer(holding({ serving, standby }))).toEqual(naming("2, such as deleted (1, not null), extra"));
});

test("a key's last acknowledged update must hold or be diverted", () => {
  const updates = [update("old", 1, 2), update(null, 3, 4)];
  const serving = [record("k", "old")];
  expect(lostUpdates(updates, holding({ serving }))).toEqual(naming("k (old, not null)"));
  expect(lostUpdates(updates, holding({ serving, diverted: [record("k", null)] }))).toEqual([]);
  expect(lostUpdates(updates, holding({}))).toEqual([]);
});

test("an update that overlapped the last one, or was never answered, may be the one that holds", () => {
  const holdings = holding({ serving: [record("k", "rival")] });
  expect(lostUpdates([update("rival", 1, 4), update("last", 3, 5)], holdings)).toEqual([]);
  expect(lostUpdates([update("rival", 1), update("last", 3, 5)], holdings)).toEqual([]);
});
