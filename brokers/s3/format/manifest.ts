import { hash } from "node:crypto";
import { crc32c } from "@node-rs/crc32";
import { latestKnown } from "./arrivals.ts";
import { encodeDocument, type Manifest, type Ref } from "./documents.ts";

/** This many references of one level become a page. Five levels are enough for ten years of 10-second segments. */
export const PAGE_REFS = 32;
const MAX_WRITERS = 32;

export const EMPTY_MANIFEST: Manifest = { revision: 0, oldest: 0, end: 0, swept: 0, writers: [], refs: [] };

type WriterEntry = Manifest["writers"][number];
export type Writer = Omit<WriterEntry, "next">;

export interface Page {
  ref: Ref;
  bytes: Buffer;
}

function isOf({ name, origin }: Writer, entry: WriterEntry): boolean {
  return entry.name === name && entry.origin.id === origin.id;
}

/** The source offset below which this writer has stored every record. */
export function storedBelow({ writers }: Manifest, writer: Writer): number {
  return writers.find((entry) => isOf(writer, entry))?.next ?? 0;
}

/** The manifest with `segment` appended, and the new pages, which must be stored before the manifest is. */
export function appended(before: Manifest, segment: Ref, entry: WriterEntry): { manifest: Manifest; pages: Page[] } {
  const refs = [...before.refs, segment];
  const pages: Page[] = [];
  // Levels never rise towards the end, so if the first and last of the run have one level, all of the run has.
  while (refs.length >= PAGE_REFS && refs.at(-PAGE_REFS)?.level === refs.at(-1)?.level) {
    const page = pageOf(refs.splice(-PAGE_REFS));
    pages.push(page);
    refs.push(page.ref);
  }
  const writers = [...before.writers.filter((it) => !isOf(entry, it)), entry].slice(-MAX_WRITERS);
  const manifest = { ...before, revision: before.revision + 1, origin: entry.origin, end: segment.next, writers, refs };
  return { manifest, pages };
}

/**
 * The manifest after retention. Pages never change, so a page that straddles `oldest` stays, and readers skip its
 * start.
 */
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
    originNext: latestKnown(refs.map((it) => it.originNext)),
  };
  return { ref, bytes };
}
