import { unlessEmpty } from "../../../../common/collections.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { TopicPurges } from "../../../../pod-contract/purges.ts";
import { sideNamed } from "../../model/side.ts";
import type { PairedLink } from "../model/input.ts";
import { nextDeletions } from "./deletions.ts";
import { keepsLonger } from "./expiry.ts";
import { dueRetentionMs, nextShortening } from "./shortening.ts";
import { timingOf } from "./timing.ts";
import { followsAtOnce, journalledPurges, type PurgeTopic, purgeTopics } from "./topics.ts";

function nextPurges(input: PairedLink, record: LinkRecord, topic: PurgeTopic): TopicPurges | undefined {
  if (followsAtOnce(topic)) return undefined;
  const { facts, broker } = sideNamed(input.pair, record.flow.to);
  const followsSettings = facts?.info.cannotManage?.settings === undefined;
  const followsRetention = followsSettings && input.link.spec.targetRetention === undefined;
  const keepsHistory = !followsRetention && keepsLonger(topic);
  const timing = timingOf(input, record, topic);
  const { deletions = [], spared } = keepsHistory ? {} : nextDeletions(topic, timing, followsRetention);
  const shortening = followsSettings
    ? nextShortening(topic, timing, dueRetentionMs(input, record, topic), broker?.traits)
    : undefined;
  if (deletions.length === 0 && !spared && !shortening) return undefined;
  return { topic: topic.linked.name, generation: topic.linked.generation, deletions, spared, shortening };
}

/** The link record with the purges that are pending now. The purges of a topic that cannot be read stay as they are. */
export function withPurges(input: PairedLink, record: LinkRecord): LinkRecord {
  const readable = new Map(purgeTopics(input, record).map((topic) => [topic.linked.name, topic]));
  const purges = record.flow.topics.flatMap((linked) => {
    const topic = readable.get(linked.name);
    return (topic ? nextPurges(input, record, topic) : journalledPurges(record, linked)) ?? [];
  });
  return { ...record, purges: unlessEmpty(purges) };
}
