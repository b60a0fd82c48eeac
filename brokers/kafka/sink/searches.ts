import { z } from "zod";
import { unlessEmpty } from "../../../common/collections.ts";
import { offsetSchema, type Span, spanSchema } from "../../api/model/offsets.ts";

/**
 * A writer that a move has stopped may have stored more than it journalled. A search says where its successor is to
 * look for those copies, so as not to store them again.
 */
export interface Search {
  producerId: bigint;
  /** The source records below this offset are known to have been dealt with. */
  sourceNext: number;
  /** How far the target has been searched. */
  targetNext: number;
  /** The source offsets that the writer was to recover. Absent for a flow's writer, which copies all that follows. */
  range?: Span | undefined;
}

/** Searches as they are journalled, with the producer id in decimal. */
export const searchesSchema = z.array(
  z.object({
    producerId: z.string().regex(/^\d+$/),
    sourceNext: offsetSchema,
    targetNext: offsetSchema,
    range: spanSchema.optional(),
  }),
);
type StoredSearches = z.infer<typeof searchesSchema>;

export function parseSearches(stored: StoredSearches = []): Search[] {
  return stored.map((it) => ({ ...it, producerId: BigInt(it.producerId) }));
}

export function storedSearches(searches: Search[]): StoredSearches | undefined {
  return unlessEmpty(searches.map((it) => ({ ...it, producerId: String(it.producerId) })));
}

/** Whether the record at this source offset was the writer's to copy. */
export function covers({ range }: Search, offset: number): boolean {
  return !range || (offset >= range.from && offset < range.to);
}

/** Whether the writer's own journalled state says that it has dealt with the record at this source offset. */
export function hasPassed(search: Search, offset: number): boolean {
  return covers(search, offset) && offset < search.sourceNext;
}
