import { hash } from "node:crypto";
import { crc32c } from "@node-rs/crc32";
import { latestKnown } from "./arrivals.ts";
import { encodeDocument, type Manifest, type Ref } from "./documents.ts";

/** So many references of one level become a page. Five levels hold ten years of 10-second segments. */
export const PAGE_REFS = 32;
const MAX_WRITERS = 32;

export const EMPTY_MANIFEST: Manifest = { revision: 0, oldest: 0, end: 0, swept: 0, writers: [], refs: [] };

type Mark = Manifest["writers"][number];
export type Writer = Omit<Mark, "next">;

export interface Page {
  ref: Ref;
  bytes: Buffer;
}

function isOf({ name, origin }: Writer, mark: Mark): boolean {
  return mark.name === name && mark.origin.id === origin.id;
}

/** The offset of the writer's origin below which it has stored everything. */
export function storedBelow({ writers }: Manifest, writer: Writer): number {
  return writers.find((mark) => isOf(writer, mark))?.next ?? 0;
}

/** The manifest with a segment at its end, and the new pages that must be stored before it is. */
export function appended(before: Manifest, segment: Ref, mark: Mark): { manifest: Manifest; pages: Page[] } {
  const refs = [...before.refs, segment];
  const pages: Page[] = [];
  // Levels never rise towards the end, so the two ends of the run tell.
  while (refs.length >= PAGE_REFS && refs.at(-PAGE_REFS)?.level === refs.at(-1)?.level) {
    const page = pageOf(refs.splice(-PAGE_REFS));
    pages.push(page);
    refs.push(page.ref);
  }
  const writers = [...before.writers.filter((it) => !isOf(mark, it)), mark].slice(-MAX_WRITERS);
  const manifest = { ...before, revision: before.revision + 1, origin: mark.origin, end: segment.next, writers, refs };
  return { manifest, pages };
}

/** Pages never change, so one that reaches past `oldest` stays, and readers pass over its start. */
export function tidied(before: Manifest, oldest: number, swept: number): Manifest {
  return {
    ...before,
    revision: before.revision + 1,
    oldest: Math.max(before.oldest, oldest),
    swept: Math.max(before.swept, swept),
    refs: before.refs.filter(({ next }) => next > oldest),
  };
}

function pageOf(refs: Ref[]): Page {
  const [first, last] = [refs[0], refs.at(-1)] as [Ref, Ref];
  const bytes = encodeDocument({ refs });
  const ref = {
    level: first.level + 1,
    id: hash("sha256", bytes).slice(0, 16),
    from: first.from,
    next: last.next,
    bytes: bytes.length,
    crc: crc32c(bytes),
    headBytes: bytes.length,
    firstTimestampMs: first.firstTimestampMs,
    maxTimestampMs: Math.max(...refs.map((it) => it.maxTimestampMs)),
    storedAtMs: Math.max(...refs.map((it) => it.storedAtMs)),
    arrivedAfterMs: latestKnown(refs.map((it) => it.arrivedAfterMs)),
  };
  return { ref, bytes };
}
