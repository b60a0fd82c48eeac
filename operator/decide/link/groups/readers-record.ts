import { z } from "zod";
import { entryValue } from "../../../../brokers/api/journal.ts";
import { fitsIn } from "../../../../brokers/api/packing.ts";
import { sameJson } from "../../../../common/json.ts";
import type { Link } from "../../../../crds/schema/link.ts";
import { keyOf } from "../../../../kube/paths.ts";
import type { Action } from "../../model/decision.ts";
import { overwrite } from "../../model/journals.ts";
import type { Side } from "../../model/side.ts";

/** The part of a journal entry's size limit that the list may fill. A longer list is not journalled. */
const SHARE_OF_ENTRY = 0.9;

/**
 * Which groups read a link's topics, kept in the standby's control journal so that a forced move needs nothing from the
 * lost side. Each side has its own entry, separate from the link record because groups come and go often.
 */
export const readersRecordSchema = z.object({
  /**
   * The side that served when the groups were listed. If that is the side that has this entry, the last move has no
   * positions left to set.
   */
  source: z.string(),
  readers: z.array(z.object({ group: z.string(), topics: z.array(z.string()) })),
  /** Set after a move, once each of the groups has been seen with its positions on the new serving side. */
  confirmed: z.literal(true).optional(),
});
export type ReadersRecord = z.infer<typeof readersRecordSchema>;

function keyFor(link: Link): string {
  return `readers/${keyOf(link)}`;
}

export function readersRecordOn({ facts }: Side, link: Link): ReadersRecord | undefined {
  return entryValue(facts?.control.get(keyFor(link)), readersRecordSchema);
}

export function journalReaders(side: Side, link: Link, record: ReadersRecord): Action[] {
  const before = readersRecordOn(side, link);
  if (before ? sameJson(record, before) : record.readers.length === 0 && record.source === side.name) return [];
  const key = keyFor(link);
  return fitsIn(SHARE_OF_ENTRY, record) ? [overwrite(side.name, key, side.facts?.control.get(key), record)] : [];
}
