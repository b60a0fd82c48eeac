import { type Entries, type Entry, entryValue, openEntry } from "../../../../brokers/api/journal.ts";
import { MAX_VALUE_BYTES } from "../../../../brokers/api/packing.ts";
import { getOrCreate, sum } from "../../../../common/collections.ts";
import { memoize } from "../../../../common/memoize.ts";
import { type LinkRecord, linkRecordKey, linkRecordSchema } from "../../../../pod-contract/link-record.ts";
import { ordinalOfKey } from "../../../../pod-contract/own-journal.ts";
import { linkOfProgressKey } from "../../../../pod-contract/progress.ts";
import { isSignedBy } from "../../../../pod-contract/signing.ts";

const KIB = 1024;
/** What the entries of all links that have no record may take together. They serve only to number a first flow. */
const UNRECORDED_BYTES = 2048 * KIB;
/** Keeping an entry costs about this much beyond its value. */
const ENTRY_BYTES = KIB;

/** The most JSON that one of a link's entries may hold, which is several times what its pods can need. */
export const allowanceOf = memoize(({ flow, stranded }: LinkRecord): number => {
  const cursors = sum(flow.topics.map(({ partitions, children = [] }) => partitions * (1 + children.length)));
  return Math.min(MAX_VALUE_BYTES, 256 * KIB + 8 * KIB * (cursors + stranded.length));
});

export function recordIn(control: Entries, link: string): LinkRecord | undefined {
  return entryValue(control.get(linkRecordKey(link)), linkRecordSchema);
}

/**
 * Decides which entries of one progress journal the operator keeps: those that the link's own pods signed, within the
 * link's allowance. So the memory that a journal can take follows from the control journal, which no pod can write.
 */
export class ProgressScreen {
  /** The sizes of the entries that no present pod answers for, by key, for each link and for links without a record. */
  readonly #leftovers = new Map<LinkRecord["writerSeed"] | undefined, Map<string, number>>();

  /** The entry if it is to be kept, and how many bytes were unpacked to find out. */
  open(key: string, stored: Buffer, control: Entries): { entry: Entry | undefined; bytes: number } {
    const record = recordIn(control, linkOfProgressKey(key));
    const allowance = record ? allowanceOf(record) : UNRECORDED_BYTES;
    const { entry, bytes } = openEntry(stored, "progress", allowance);
    if (entry?.key !== key || (record && !isSignedBy(record.signers, entry))) return { entry: undefined, bytes };
    if (record && (ordinalOfKey(key) ?? 0) < record.settings.replicas) return { entry, bytes };

    const sizes = getOrCreate(this.#leftovers, record?.writerSeed, () => new Map());
    const taken = sum(sizes.values()) - (sizes.get(key) ?? 0);
    if (taken + bytes + ENTRY_BYTES > (record ? 2 * allowance : allowance)) return { entry: undefined, bytes };
    sizes.set(key, bytes + ENTRY_BYTES);
    return { entry, bytes };
  }
}
