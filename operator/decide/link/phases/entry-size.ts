import { z } from "zod";
import { fitsIn } from "../../../../brokers/api/packing.ts";
import { sameJson } from "../../../../common/json.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { linkRecordSchema } from "../../../../pod-contract/link-record.ts";
import { stalled } from "../../model/conditions.ts";
import { entryBytesFor } from "../topic-sync/limits.ts";
import type { Advance } from "./work.ts";

/** The share of a journal entry that a record may grow to. The rest is kept for changes to its orders. */
const MAX_SHARE = 0.9;

const TOO_LARGE = stalled(
  "EntryTooLarge",
  "The link's record would outgrow a journal entry. Make spec.topics match fewer topics, on either side.",
);

/**
 * If the next record is too large to journal, falls back on `ordered`, which is the `journalled` record with only its
 * orders changed. So nothing that grows with the link's topics can delay a seal.
 */
export function withinEntry(
  advance: Advance,
  journalled: LinkRecord | undefined,
  ordered: LinkRecord | undefined,
): Advance {
  const { next } = advance;
  // Measuring a large record is slow, and would be done in a move's pause only to fall back on the same record.
  if (!next || sameJson(next, journalled) || sameJson(next, ordered)) return advance;
  if (fitsIn(MAX_SHARE, z.encode(linkRecordSchema, next), entryBytesFor(next.flow.topics))) return advance;
  return { ...advance, next: ordered, tooLarge: next, problems: [TOO_LARGE, ...advance.problems] };
}
