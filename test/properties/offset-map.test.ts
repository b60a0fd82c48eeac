import fc from "fast-check";
import { expect, test } from "vitest";
import { inverted, OffsetMap, parseSegments, segmentsSchema } from "../../brokers/kafka/positions/offset-map.ts";
import { check } from "./check.ts";

const gap = fc.constantFrom(0, 0, 1, 7);
const run = fc.record({ sourceGap: gap, targetGap: gap, count: fc.integer({ min: 1, max: 5 }), late: fc.nat(3) });
const runs = fc.array(run, { minLength: 1, maxLength: 60, size: "max" });
const most = fc.constantFrom(4, 8, 16, 64);

/** In the order of storing. Stranded runs reach the target after newer ones. */
function laidOut(runs, stranded) {
  let [source, target] = [0, 0];
  const onSource = runs.map((it) => {
    source += it.sourceGap + it.count;
    return { ...it, source: source - it.count };
  });
  return onSource
    .toSorted((left, right) => (stranded ? left.late - right.late : 0))
    .map((it) => {
      target += it.targetGap + it.count;
      return { ...it, target: target - it.count };
    });
}

/** The reference: one pair for each record. */
const pairsOf = (placed) =>
  placed.flatMap(({ source, target, count }) => Array.from({ length: count }, (_, n) => [source + n, target + n]));
const firstUnread = (pairs, offset) => Math.min(...pairs.filter(([it]) => it >= offset).map(([, target]) => target));
const offsetsOf = (pairs) => Array.from({ length: Math.max(0, ...pairs.map(([it]) => it)) + 3 }, (_, n) => n);
const journalled = (map, most) => parseSegments(segmentsSchema.parse(JSON.parse(JSON.stringify(map.stored(most)))));

function mapOf(placed, most, groupOffsets = []) {
  const map = new OffsetMap([], most);
  map.groupOffsets = groupOffsets;
  for (const { source, target, count } of placed) map.noteCopied(source, target, count);
  return map;
}

/** As the follower does, with the reference standing in for the brokers. */
function translate(map, pairs, offset) {
  const { target, unsure } = map.lookUp(offset);
  const found = unsure.map((segment) => {
    const inside = pairs.filter(
      ([from, to]) => from < segment.sourceEnd && to >= segment.target && to < segment.targetEnd,
    );
    return firstUnread(inside, offset);
  });
  return Math.min(target, ...found);
}

const skipping = (map, pairs) => offsetsOf(pairs).filter((it) => translate(map, pairs, it) > firstUnread(pairs, it));
const inexact = (map, pairs) => offsetsOf(pairs).filter((it) => translate(map, pairs, it) !== firstUnread(pairs, it));

test("with room for everything, it is exact in both directions without asking a broker", () =>
  check(50, fc.tuple(runs, fc.boolean()), ([runs, stranded]) => {
    const placed = laidOut(runs, stranded);
    const [map, pairs] = [mapOf(placed, 1000), pairsOf(placed)];
    const turned = new OffsetMap(inverted(journalled(map, 1000)), 1000);
    for (const [it, all] of [
      [map, pairs],
      [turned, pairs.map((pair) => pair.toReversed())],
    ])
      expect(offsetsOf(all).map((offset) => it.lookUp(offset).target)).toEqual(
        offsetsOf(all).map((offset) => firstUnread(all, offset)),
      );
  }));

test("a journalled map of records in order is small, and exact with the brokers' help", () =>
  check(50, fc.tuple(runs, most, fc.array(fc.nat(300))), ([runs, most, groupOffsets]) => {
    const placed = laidOut(runs, false);
    const segments = journalled(mapOf(placed, 1000, groupOffsets), most);
    expect(segments.length).toBeLessThanOrEqual(3 * most);
    expect(inexact(new OffsetMap(segments, 1000), pairsOf(placed))).toEqual([]);
  }));

test("however it is thinned, journalled, reversed and learnt, no record is skipped", () =>
  check(
    75,
    fc.tuple(runs, fc.boolean(), most, most, fc.array(fc.nat(300))),
    ([runs, stranded, most, kept, groupOffsets]) => {
      const placed = laidOut(runs, stranded);
      const [map, pairs] = [mapOf(placed, most, groupOffsets), pairsOf(placed)];
      expect(skipping(map, pairs)).toEqual([]);
      expect(skipping(new OffsetMap(journalled(map, kept), most), pairs)).toEqual([]);
      const turned = new OffsetMap([], most);
      for (const size of [kept, most]) turned.learn(inverted(journalled(map, size)));
      expect(
        skipping(
          turned,
          pairs.map((pair) => pair.toReversed()),
        ),
      ).toEqual([]);
    },
  ));

test("splitting at what the brokers told, and forgetting what has expired, skip nothing", () =>
  check(50, fc.tuple(runs, most, fc.array(fc.nat(300)), fc.nat(100)), ([runs, most, asked, oldest]) => {
    const placed = laidOut(runs, false);
    const [map, pairs] = [mapOf(placed, most), pairsOf(placed)];
    for (const offset of asked)
      for (const segment of map.lookUp(offset).unsure) map.split(segment, offset, firstUnread(pairs, offset));
    map.forgetBelow(oldest);
    expect(
      skipping(
        map,
        pairs.filter(([, target]) => target >= oldest),
      ),
    ).toEqual([]);
  }));
