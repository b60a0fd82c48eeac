import { isDivertedTopic, keptDivertedTopics } from "../../../../brokers/api/model/diverted-topics.ts";
import { splitPartitionId } from "../../../../brokers/api/model/offsets.ts";
import { unique } from "../../../../common/collections.ts";
import { coveredBy, isPattern, MIRRORMAKER_SYNTAX } from "../../../../common/patterns.ts";
import { listed } from "../../../../common/text.ts";
import { isPlatformTopic, selects } from "../../../../common/topic-selection.ts";
import { type LinkRecord, linkedTopicNames } from "../../../../pod-contract/link-record.ts";
import { hasLookedFor, namesMatching } from "../../model/observed-topics.ts";
import type { Side } from "../../model/side.ts";
import { sideNamed } from "../../model/side.ts";
import { upgradeOf } from "../lifecycle/upgrade.ts";
import type { PairedLink } from "../model/input.ts";
import type { Risk } from "../model/risk.ts";
import { archivedName } from "../modes/restores.ts";
import { childrenOfLink } from "./children.ts";
import type { TopicsInput } from "./input.ts";

/**
 * The input, with a spec that selects the topics which the link must take now. Those can be more than the written spec
 * selects: after an upgrade, during a move, and where they have children, which a plan must fence and open with them.
 */
export function withSelection(asWritten: PairedLink, record: LinkRecord | undefined): PairedLink {
  const input = withKeptTopics(asWritten, record);
  const { link } = input;
  const children = childrenOfLink(input, record).filter((name) => !selects(link.spec, name));
  if (children.length === 0) return input;
  return { ...input, link: { ...link, spec: { ...link.spec, topics: unique([...link.spec.topics, ...children]) } } };
}

function withKeptTopics(input: PairedLink, record: LinkRecord | undefined): PairedLink {
  const { link } = input;
  const { spec } = link;
  const upgraded = record && (record.upgraded ?? upgradeOf(input, record));
  const spared = [...(upgraded?.topics ?? []), ...platformNamesakes(input, record)].filter(
    (name) => coveredBy(spec.topics, name) && !coveredBy(spec.exclude ?? [], name),
  );
  const linked = new Set(record && linkedTopicNames(record));
  const diversions = (upgraded?.diversions ?? []).filter((name) => !linked.has(name));
  const leaving = movingTopics(input, record).filter((name) => !selects(spec, name) && !spared.includes(name));
  if (spared.length + diversions.length + leaving.length === 0) return input;
  const kept = unique([...(spec.kept ?? []), ...spared, ...leaving]);
  const selecting = { ...spec, topics: unique([...spec.topics, ...leaving]), kept, diversions };
  return { ...input, link: { ...link, spec: selecting } };
}

/** A topic that leaves the spec during a move stays until the move is over, or it would move undrained or unfenced. */
function movingTopics({ goal }: PairedLink, record: LinkRecord | undefined): string[] {
  return record && goal?.isMoveOpen ? record.flow.topics.map(({ name }) => name) : [];
}

/**
 * The topics that a bare `*` takes although they are named like Schema Registry's or Kafka Connect's. Those keep their
 * state in a log, so on a queue a topic of such a name is an application's.
 */
function platformNamesakes({ link, pair }: PairedLink, record: LinkRecord | undefined): string[] {
  if (!link.spec.topics.includes("*") || pair.some(mayHavePlatformTopics)) return [];
  const present = pair.flatMap(({ facts }) => [...(facts?.topics.keys() ?? [])]);
  return [...present, ...(record ? linkedTopicNames(record) : [])].filter(isPlatformTopic).sort();
}

function mayHavePlatformTopics({ broker }: Side): boolean {
  return !broker || (broker.traits.servesApplications && broker.traits.keepsConsumedRecords);
}

/**
 * Caveats for what the spec leaves out silently: the topics that a bare `*` skips, and what `orders.*` may have meant.
 */
export function leftOutCaveats({ link: { spec }, pair }: PairedLink, { serving }: LinkRecord): string[] {
  const { facts } = sideNamed(pair, serving);
  if (!facts || !hasLookedFor(facts, spec.topics)) return [];
  const passedOver = (spec.topics.includes("*") ? namesMatching(facts, ["*"]) : [])
    .filter((name) => isPlatformTopic(name) && !selects(spec, name) && !coveredBy(spec.exclude ?? [], name))
    .sort();
  const idle = spec.topics.filter((entry) => entry.includes(".*") && namesMatching(facts, [entry]).length === 0);
  const caveats: string[] = [];
  if (passedOver.length > 0)
    caveats.push(`A bare * leaves out ${listed(passedOver)}. To copy one, name it in spec.topics.`);
  if (idle.length > 0)
    caveats.push(`No topic on ${serving} matches ${listed(idle)}, in which a dot stands for itself.`);
  return caveats;
}

/**
 * Risks for entries that are written as MirrorMaker's regular expressions or lists. The API server refuses new ones,
 * but may have stored some under an earlier release.
 */
export function regularExpressions({ link: { spec }, pair }: PairedLink): Risk[] {
  const cure =
    'Write each name as an entry of its own, with * for any text: "*" for ".*", and "orders-*" for "orders-.*".';
  const risk = (field: string, entry: string): Risk => ({
    reason: "NotAPattern",
    subject: entry,
    message: `"${entry}" in spec.${field} reads like a regular expression or a list, and is matched as neither, so what it was meant for is left out. ${cure}`,
  });
  // A broker without consumer groups ignores `spec.groups`.
  const hasGroups = pair.some(({ broker }) => broker?.traits.hasConsumerGroups);
  return [
    ...spec.topics.filter((it) => MIRRORMAKER_SYNTAX.test(it)).map((it) => risk("topics", it)),
    ...(hasGroups ? spec.groups : []).filter((it) => MIRRORMAKER_SYNTAX.test(it)).map((it) => risk("groups", it)),
  ];
}

/** Whether a topic belongs in the flow. One that has left the spec stays until its stranded records are recovered. */
export function isWanted(
  { spec, stranded, diverted }: Pick<TopicsInput, "spec" | "stranded" | "diverted">,
  name: string,
): boolean {
  if (isDivertedTopic(name) && keptDivertedTopics(diverted).includes(name)) return true;
  return selects(spec, name) || stranded.some(({ partition }) => splitPartitionId(partition).topic === name);
}

/** The topics that must be observed for this link. They are named too, as a listing omits what its user may not see. */
export function watchedTopics(input: PairedLink, record: LinkRecord | undefined): string[] {
  return [...input.link.spec.topics, ...childrenOfLink(input, record), ...(record ? linkedTopicNames(record) : [])];
}

const MAX_UNMATCHED = 20;

/** The patterns in `spec.topics` that match no topic on the serving side. Undefined if none, or if that side is unread. */
export function unmatchedPatterns({ link: { spec }, pair }: PairedLink, { serving }: LinkRecord): string[] | undefined {
  const { facts } = sideNamed(pair, serving);
  if (!facts || !hasLookedFor(facts, spec.topics)) return undefined;
  const unmatched = spec.topics.filter((entry) => isPattern(entry) && namesMatching(facts, [entry]).length === 0);
  return unmatched.length > 0 ? unmatched.slice(0, MAX_UNMATCHED).map((it) => archivedName(spec, it)) : undefined;
}
