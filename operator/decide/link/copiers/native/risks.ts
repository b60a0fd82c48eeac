import { sum } from "../../../../../common/collections.ts";
import { coveredBy } from "../../../../../common/patterns.ts";
import { counted, listed } from "../../../../../common/text.ts";
import { timeOf } from "../../../../../common/time.ts";
import { isSealed } from "../../../../../pod-contract/link-phase.ts";
import type { Flow, LinkRecord } from "../../../../../pod-contract/link-record.ts";
import { sideNamed } from "../../../model/side.ts";
import type { PairedLink } from "../../model/input.ts";
import type { Risk } from "../../model/risk.ts";
import { modeOf } from "../../modes/modes.ts";
import { groupsLackingRecords, repeatsOf } from "./alignment.ts";
import { DELETE_AFTER_MS } from "./deletions.ts";
import { noteGaps } from "./history.ts";
import { comparisonsOf, isUnderWay } from "./recovery.ts";
import { type NativeTopic, ownName } from "./topic.ts";

export const KEYS_DISAGREE = "KeysDisagree";

export function groupsLeftOut({ link }: PairedLink, { to }: Flow, { linked, source }: NativeTopic): Risk[] {
  return [...(source?.groups.keys() ?? [])]
    .filter((group) => !coveredBy(link.spec.groups, group))
    .map((group) => ({
      reason: "GroupLeftOut",
      subject: group,
      message: `${group} reads ${linked.name} and would have no position on ${to}. Add it to spec.groups of ReplicationLink ${link.metadata.name}, or delete it if nothing uses it.`,
    }));
}

export function backlogsNotCopied({ from, to }: Flow, topic: NativeTopic): Risk[] {
  return groupsLackingRecords(topic).map((group) => ({
    reason: "BacklogNotCopied",
    subject: group,
    message: `${to} lacks records of ${topic.linked.name} that ${group} has yet to consume, and a move would skip them. Let it consume them on ${from}.`,
  }));
}

function deadLettersLeftOut({ link, pair }: PairedLink, flow: Flow, { linked, source }: NativeTopic): Risk[] {
  const [from, to] = [sideNamed(pair, flow.from), sideNamed(pair, flow.to)];
  // Another link may be copying the dead-letter topic.
  const isCopied = (name: string): boolean =>
    flow.topics.some((it) => it.name === name) ||
    from.facts?.topics.get(name)?.value?.replication?.peers.has(ownName(to)) === true;
  return (source?.deadLetterTopics ?? [])
    .filter(({ name }) => !isCopied(name))
    .map(({ name, group }) => ({
      reason: "DeadLetterTopicLeftOut",
      subject: name,
      message: `${group} sends records of ${linked.name} that it cannot process to ${name}, which would not move to ${flow.to}. Add it to spec.topics of ReplicationLink ${link.metadata.name}.`,
    }));
}

/**
 * Whoever sets `spec.from` has chosen to leave consumed records behind. A compacted topic's records are its state, so
 * they always count.
 */
function hasChosenGap({ link }: PairedLink, { linked }: NativeTopic): boolean {
  return !linked.compacted && (link.spec.from === "attach" || link.spec.from === "unconsumed");
}

function describeGap({ from, to }: Flow, { linked }: NativeTopic): string {
  return `A reader of ${linked.name} gets older records on ${from} than ${to} has.`;
}

function historyNotCopied(input: PairedLink, flow: Flow, topic: NativeTopic): Risk[] {
  if (!noteGaps(topic) || hasChosenGap(input, topic)) return [];
  const cure = topic.linked.compacted
    ? `The brokers cannot copy them now. Write every key again on ${flow.from}, then compact the topic there.`
    : "The brokers cannot copy them now. Wait until they are past the topic's retention.";
  return [{ reason: "HistoryNotCopied", subject: topic.linked.name, message: `${describeGap(flow, topic)} ${cure}` }];
}

function keysDisagree({ from, to }: Flow, topic: NativeTopic): Risk[] {
  const { name, partitions } = topic.linked;
  const comparisons = comparisonsOf(topic);
  const risk = (message: string): Risk[] => [{ reason: KEYS_DISAGREE, subject: name, message }];
  if (comparisons.some(({ keys }) => keys?.state === "unknown"))
    return risk(
      `Records stranded on ${to} may have overwritten newer values of ${name} on ${from}, and can no longer be compared with them. Write again on ${from} each key that was written during the outage.`,
    );
  if (comparisons.some(isUnderWay))
    return risk(
      `The records of ${name} that were stranded on ${to} are being compared with newer ones. Wait for that.`,
    );
  const overwritten = sum(comparisons.map(({ keys }) => keys?.overwritten ?? 0));
  if (overwritten === 0) return [];
  const examples = comparisons.flatMap(({ index, keys }) =>
    (keys?.examples ?? []).map((id) => `${id.join(":")}${partitions > 1 ? ` of partition ${index}` : ""}`),
  );
  return risk(
    `Records stranded on ${to} overwrote newer values of ${counted(overwritten, "key")} in ${name} on ${from}, so the two sides disagree. Write those keys again on ${from}. The newer values are in entries such as ${listed(examples, 3)} there.`,
  );
}

export function risksOf(input: PairedLink, record: LinkRecord, topics: NativeTopic[]): Risk[] {
  const { flow } = record;
  // A sealed flow's source may be the side that the application has left, so it says nothing of the next move.
  if (!modeOf(input.link).syncsPositions || isSealed(record)) return [];
  return topics.flatMap((topic) => [
    ...groupsLeftOut(input, flow, topic),
    ...backlogsNotCopied(flow, topic),
    ...deadLettersLeftOut(input, flow, topic),
    ...historyNotCopied(input, flow, topic),
    ...keysDisagree(flow, topic),
  ]);
}

/** The caveats of a move that concern single topics and groups. */
export function noticesOf(input: PairedLink, { flow }: LinkRecord, topics: NativeTopic[]): string[] {
  return topics.flatMap((topic) => {
    const { name, native } = topic.linked;
    const repeats = [...repeatsOf(topic)].map(
      ([group, count]) =>
        `${group} would get ${counted(count, "acknowledged record")} of ${name} again, because an earlier one is delayed or not acknowledged.`,
    );
    const deletions = (native?.deletedGroups ?? []).map(
      ({ name: group, sinceMs }) =>
        `${group} was deleted from ${name} on ${flow.from}. It will be deleted on ${flow.to} by a planned move, or at ${timeOf(sinceMs + DELETE_AFTER_MS)}.`,
    );
    const gap = native?.lacksBefore && hasChosenGap(input, topic) ? [describeGap(flow, topic)] : [];
    return [...repeats, ...deletions, ...gap];
  });
}
