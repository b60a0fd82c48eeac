import type { Topic } from "../../../../brokers/api/model/topics.ts";
import { isDefined, sum, unique } from "../../../../common/collections.ts";
import { memoizePair } from "../../../../common/memoize.ts";
import { isPattern } from "../../../../common/patterns.ts";
import { counted, listed } from "../../../../common/text.ts";
import {
  type Flow,
  type FlowTopic,
  type LinkRecord,
  partitionsOf,
  type UnlinkedTopic,
} from "../../../../pod-contract/link-record.ts";
import type { FlowProgress } from "../../../../pod-contract/progress.ts";
import type { Outcome } from "../../model/conditions.ts";
import { condition } from "../../model/conditions.ts";
import { namesSelected } from "../../model/observed-topics.ts";
import { reachesTopics } from "../../model/rights/application.ts";
import { managedGrantsNear, writes } from "../../model/rights/grants.ts";
import { type BrokerFacts, sideNamed } from "../../model/side.ts";
import type { Copier, Copying } from "../model/copier.ts";
import { conditionOf, withCondition } from "../model/copier.ts";
import { flowProgress, type PairedLink } from "../model/input.ts";
import { modeOf } from "../modes/modes.ts";
import { identityProblem } from "../topics/identity.ts";
import { standbyLocalTopics } from "../topics/unlinked.ts";

/** A topic that the link should be copying, and of which the copier measures nothing or only some partitions. */
interface Uncopied {
  name: string;
  /** Undefined if the topic cannot be read. */
  records: number | undefined;
}

/** By topic, how many of its first partitions the pods have taken up. Their last lag says nothing of the others. */
const takenUp = memoizePair(({ topics }: Flow, checkpoints: FlowProgress["partitions"]) => {
  const countOf = (topic: FlowTopic): number => {
    const firstLacking = partitionsOf(topic).findIndex((id) => !checkpoints[id]);
    return firstLacking < 0 ? topic.partitions : firstLacking;
  };
  return new Map(topics.map((topic) => [topic.name, countOf(topic)]));
});

function uncopiedTopics(input: PairedLink, record: LinkRecord, copier: Copier): Uncopied[] {
  const { pair, link } = input;
  const { flow, unlinkedTopics = [] } = record;
  const [source, target] = [sideNamed(pair, flow.from).facts, sideNamed(pair, flow.to).facts];
  if (!source) return [];
  const linked = new Map(flow.topics.map((topic) => [topic.name, topic]));
  const notTheLinks = new Set(
    unlinkedTopics.filter((it) => it.on === flow.from && !isApplicationsNow(source, it)).map(({ name }) => name),
  );
  const children = new Set(flow.topics.flatMap((topic) => topic.children ?? []).map(({ name }) => name));
  const measured = copier.keepsCheckpoints ? takenUp(flow, flowProgress(input, record).partitions) : undefined;
  const copiedPartitions = (topic: FlowTopic | undefined): number => {
    if (!topic || topic.awaitsRights || identityProblem(topic, "Source", flow.from, source)) return 0;
    return target && identityProblem(topic, "Target", flow.to, target)
      ? 0
      : (measured?.get(topic.name) ?? topic.partitions);
  };
  return namesSelected(source, link.spec)
    .filter((name) => !notTheLinks.has(name) && !children.has(name))
    .sort()
    .flatMap((name): Uncopied[] => {
      const copied = copiedPartitions(linked.get(name));
      const topic = source.topics.get(name)?.value;
      if (!topic) return copied > 0 ? [] : [{ name, records: undefined }];
      const records = recordsFrom(topic, copied);
      return records > 0 ? [{ name, records }] : [];
    });
}

/**
 * Whether a standby-local topic can be written only through a prefix grant that came with a move. Its records are then
 * the application's, and need protection.
 */
function isApplicationsNow(facts: BrokerFacts, topic: UnlinkedTopic): boolean {
  if (topic.kind !== "own") return false;
  const grants = managedGrantsNear(facts, [topic.name]).filter((it) => writes(it) && reachesTopics([topic.name], it));
  return grants.length > 0 && grants.every(({ user, resource }) => isPattern(resource) && !topic.users.includes(user));
}

function recordsFrom({ bounds }: Topic, firstPartition: number): number {
  return sum(bounds.slice(firstPartition).map(({ oldest, end }) => end - oldest));
}

/** The copier's report, with what the copier cannot know: the records of the topics that it is not copying. */
export function withUncopied(input: PairedLink, record: LinkRecord, problems: Outcome[], copier: Copier): Copying {
  const copying = copier.report(input, record, problems);
  const { figures } = copying;
  if (figures.lagRecords === undefined || !modeOf(input.link).copies || record.restore) return copying;
  const uncopied = uncopiedTopics(input, record, copier);
  if (uncopied.length === 0) return copying;

  const names = listed(unique(uncopied.map(({ name }) => name)));
  const counts = uncopied.map(({ records }) => records);
  const lagRecords = counts.every(isDefined) ? figures.lagRecords + sum(counts) : undefined;
  const cure = cureFor(record, uncopied, problems);
  // A topic that is only joining needs no person, and is measured within seconds.
  const isStuck = lagRecords === undefined || cure !== undefined;
  const atRisk = lagRecords === undefined ? "unknown" : counted(lagRecords, "record");
  const adjusted = {
    ...copying,
    figures: {
      ...figures,
      lagRecords,
      dataAtRisk: `${atRisk}, as ${names} is not being copied${isStuck ? "" : " yet"}`,
      ...(isStuck && { lagSeconds: undefined, catchUpMs: undefined, retentionHeadroomMs: undefined }),
      lastMeasured:
        figures.lastMeasured && lagRecords !== undefined ? { ...figures.lastMeasured, lagRecords } : undefined,
    },
  };
  const type = "RecoveryPointMet";
  if (conditionOf(copying, type)?.holds === false) return adjusted;
  if (isStuck) {
    const message = `${names} on ${record.flow.from} has records that are not being copied. ${cure ?? "It cannot be read."}`;
    return withCondition(adjusted, condition(type, false, "TopicNotCopied", message));
  }
  const message = `${names} is joining the link, and the age of its records is not known yet.`;
  return withCondition(adjusted, condition(type, undefined, "TopicJoining", message));
}

function cureFor(record: LinkRecord, uncopied: Uncopied[], problems: Outcome[]): string | undefined {
  const local = standbyLocalTopics(record, record.flow.from).find((it) =>
    uncopied.some(({ name }) => name === it.name),
  );
  if (!local) return problems.find(({ state }) => state === "stalled")?.message;
  return `${local.name} was made there while that was the standby. Name it in full in spec.topics, or put it in spec.exclude.`;
}
