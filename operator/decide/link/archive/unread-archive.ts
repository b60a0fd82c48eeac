import { journalTopic } from "../../../../brokers/api/journal.ts";
import { namesSelected } from "../../model/observed-topics.ts";
import { isRestorable, sideNamed } from "../../model/side.ts";
import type { PairedLink } from "../model/input.ts";
import type { UnreadJournal } from "../model/unread-progress.ts";
import { incarnationsOf } from "./from-archive.ts";
import { uploadersIn } from "./heartbeat.ts";

/** A link that copies from a bucket also relies on the progress of the links that archived its topics. */
export function unreadArchive({ link, pair }: PairedLink, source: string): UnreadJournal | undefined {
  const side = sideNamed(pair, source);
  const { facts } = side;
  if (!isRestorable(side) || !facts) return undefined;
  const behind = namesSelected(facts, link.spec)
    .flatMap((name) => facts.topics.get(name)?.value ?? [])
    .flatMap(incarnationsOf)
    .flatMap(({ id }) => uploadersIn(facts.control).get(id) ?? [])
    .map((uploader) => facts.ownJournals?.get(uploader.link)?.behind)
    .find(Boolean);
  return behind && { ...behind, topic: journalTopic("progress"), on: source };
}
