import { journalTopic } from "../../../../brokers/api/journal.ts";
import { keyOf } from "../../../../kube/paths.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { usesSharedJournal } from "../../../../pod-contract/own-journal.ts";
import { type Behind, type Side, sideNamed } from "../../model/side.ts";
import type { PairedLink } from "./input.ts";

/** A progress journal that has not been read to its end, so that what is known of it may be old. */
export interface UnreadJournal extends Behind {
  topic: string;
  on: string;
}

export function unreadShared({ name, facts }: Side): UnreadJournal | undefined {
  if (!facts?.isProgressBehind) return undefined;
  return { topic: journalTopic("progress"), on: name, throttle: facts.progressThrottle };
}

/** Only the journals in which this flow's pods may have written count, so no other link's flood does. */
export function unreadProgress({ link, pair }: PairedLink, record: LinkRecord): UnreadJournal | undefined {
  const target = sideNamed(pair, record.flow.to);
  const behind = target.facts?.ownJournals?.get(keyOf(link))?.behind;
  if (behind && record.ownJournal) return { ...behind, topic: record.ownJournal.topic, on: target.name };
  return usesSharedJournal(record, target.name) ? unreadShared(target) : undefined;
}
