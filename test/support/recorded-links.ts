import { z } from "zod";
import { type Entries, type Entry, linkJournalTopic } from "../../brokers/api/journal.ts";
import { type LinkRecord, linkRecordKey, linkRecordSchema } from "../../pod-contract/link-record.ts";
import { progressKey } from "../../pod-contract/progress.ts";
import { SigningKey } from "../../pod-contract/signing.ts";
import { firstLinkRecord } from "./link-record.ts";
import { signingKey } from "./signing.ts";

const key = new SigningKey(signingKey);

export const journalOf = (link: string) => linkJournalTopic(link.replace("/", "."));

/** The record of a link that copies to b. With no `onlyOn`, its pods may still be writing to the shared journal. */
export function recordOf(link: string, onlyOn = ["b"], change: Partial<LinkRecord> = {}): LinkRecord {
  return { ...firstLinkRecord(link, {}), ownJournal: { layout: 2, topic: journalOf(link), onlyOn }, ...change };
}

/** A control journal that has these links' records. */
export function controlOf(records: Record<string, LinkRecord>): Entries {
  const entries = Object.entries(records).map(([link, record]) => ({
    key: linkRecordKey(link),
    version: 1,
    value: z.encode(linkRecordSchema, record),
  }));
  return new Map(entries.map((entry) => [entry.key, entry]));
}

/** An entry that one of the link's own pods has signed. */
export function beatOf(link: string, version: number, value: object = {}, ordinal = 0): Entry {
  return key.sign({ key: progressKey(link, ordinal), version, value });
}
