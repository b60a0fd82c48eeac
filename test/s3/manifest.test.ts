import { expect, test } from "vitest";
import { encodeDocument, type Manifest, manifestSchema, type Ref } from "../../brokers/s3/format/documents.ts";
import { appended, EMPTY_MANIFEST, PAGE_REFS, storedBelow, tidied } from "../../brokers/s3/format/manifest.ts";

const writer = { name: "link/1", origin: { topic: "orders", id: "first" } };
const NOW_MS = 1_800_000_000_000;

function refAt(from: number, level = 0): Ref {
  const times = { firstTimestampMs: NOW_MS, maxTimestampMs: NOW_MS, storedAtMs: NOW_MS };
  const next = from + 10_000 * PAGE_REFS ** level;
  return { level, id: "0123456789abcdef", from, next, bytes: 4_000_000, crc: 4_000_000_000, headBytes: 1300, ...times };
}

/** As it is when every level is one reference short of a page. */
function fullest(levels: number): Manifest {
  const refs: Ref[] = [];
  for (let level = levels - 1; level >= 0; level--)
    for (let n = 1; n < PAGE_REFS; n++) refs.push(refAt(refs.at(-1)?.next ?? 0, level));
  return { ...EMPTY_MANIFEST, refs, end: refs.at(-1)?.next ?? 0 };
}

test("ten years of 10-second segments leave a manifest under 36 KiB, and the next segment folds every level", () => {
  const before = fullest(5);
  expect(before.end / 10_000).toBeGreaterThan((10 * 365 * 86_400) / 10);
  expect(encodeDocument(before).length).toBeLessThan(36 * 1024);
  const { manifest, pages } = appended(before, refAt(before.end), { ...writer, next: 1 });
  expect(pages.map(({ ref }) => ref.level)).toEqual([1, 2, 3, 4, 5]);
  expect(manifestSchema.parse(manifest).refs).toMatchObject([{ level: 5, from: 0, next: manifest.end }]);
});

test("trimming keeps a page that reaches past the oldest offset", () => {
  const before = fullest(2);
  const oldest = refAt(0, 1).next + 10_000;
  expect(manifestSchema.parse(tidied(before, oldest, 0))).toMatchObject({ oldest, refs: before.refs.slice(1) });
});

test("a writer's place does not carry over to another incarnation of its origin", () => {
  const { manifest } = appended(EMPTY_MANIFEST, refAt(0), { ...writer, next: 70 });
  const reborn = { ...writer, origin: { topic: "orders", id: "second" } };
  expect([storedBelow(manifest, writer), storedBelow(manifest, reborn)]).toEqual([70, 0]);
});
