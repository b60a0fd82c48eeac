import type { Reader } from "../../../brokers/api/groups.ts";
import { type Entries, entryValue } from "../../../brokers/api/journal.ts";
import { splitPartitionId } from "../../../brokers/api/model/offsets.ts";
import { unique } from "../../../common/collections.ts";
import type { Enforced } from "../../../crds/schema/enforced.ts";
import type { Link } from "../../../crds/schema/link.ts";
import type { LinkStatus } from "../../../crds/schema/link-status.ts";
import { keyOf } from "../../../kube/paths.ts";
import { isReversalPending, isSealed } from "../../../pod-contract/link-phase.ts";
import {
  type LinkRecord,
  linkedTopicNames,
  linkRecordKey,
  linkRecordSchema,
} from "../../../pod-contract/link-record.ts";
import { directionWorks } from "../credentials/readiness.ts";
import type { DecidedCondition, Outcome } from "../model/conditions.ts";
import { namesSelected } from "../model/observed-topics.ts";
import { type Side, sideNamed } from "../model/side.ts";
import { type Assessment, assessLink } from "./assess.ts";
import { copierOf } from "./copiers/choose.ts";
import { consumedTopics, readersOn } from "./groups/link-readers.ts";
import { isCopiedToEnds } from "./lifecycle/flow.ts";
import type { Copying } from "./model/copier.ts";
import { flowProgress, type PairedLink } from "./model/input.ts";
import type { Risk } from "./model/risk.ts";
import { modeOf } from "./modes/modes.ts";
import { isSealedOn } from "./rights/replicator.ts";
import { isRebuilt, rebuiltWhileServing } from "./topics/rebuilt.ts";
import { type StandbyLocalTopic, standbyLocalTopics } from "./topics/unlinked.ts";

/**
 * All that a link tells the plan that governs it, in answer to a `LinkGoal`. The report is made from the same
 * assessment as the link's own decision, so the two cannot disagree, and the plan never reads a link record or a copier.
 */
export interface LinkReport {
  name: string;
  /** The resource, with its topics named as its drivers name them. */
  link: Link;
  /** False for a metadata-only link. */
  copiesRecords: boolean;
  /** Whether `status.records` counts what is stranded and recovered. Brokers that copy by themselves count nothing. */
  countsRecords: boolean;
  outcome: Outcome;
  conditions: DecidedCondition[];
  status: LinkStatus;
  /** How long until the oldest uncopied record ages out of the source. Undefined if that is unknown, or never. */
  retentionHeadroomMs: number | undefined;
  risks: Risk[];
  caveats: string[];
  /** What the link and its Remote last reported of their own changes to the brokers. */
  enforced: Enforced[];
  /** Whether the link's Remote has a working user to copy from this side. */
  canCopyFrom(side: string): boolean;
  /** Undefined until the link has started, which is when it first writes its link record. */
  flow: FlowReport | undefined;
}

export type StartedLink = LinkReport & { flow: FlowReport };

/** Whether a link has done its part in a step of a move and, if it has not, the topics that are known to be late. */
export interface StepProgress {
  isDone: boolean;
  lateTopics: string[];
}

/** What a link that has started reports of its present flow. The costly answers are methods, worked out when asked. */
export interface FlowReport {
  /** The side that the link takes to be serving, and the last epoch that it has heard of. */
  serving: string;
  epoch: number;
  /** The side that the flow copies from. From Promote until the reversal, this is not the serving side. */
  source: string;
  isSealed: boolean;
  isReversalPending: boolean;
  linkedTopics(): string[];
  /** The linked topics that applications read, which leaves out the topics of diverted records. */
  consumedTopics(): string[];
  /** The linked topics and the standby-local topics, as the link is about to journal them. */
  nextLinkedTopics(): string[];
  nextLocalTopics(side: string): StandbyLocalTopic[];
  /** The groups on a side whose positions the link syncs. */
  readersOn(side: Side): Reader[];
  /** Whether the link was copying from `source` according to an earlier read of a control journal. */
  wasCopyingFrom(source: string, control: Entries): boolean;
  /** Whether a side has lost its data since the link last used it. */
  isRebuilt(side: string): boolean;
  /** The problem to show if the serving side has lost its data. */
  servingSideLoss(): Outcome | undefined;

  /** What a planned move that has been in Check for this long should still wait for, although the plan is ready. */
  blocksCheck(waitedMs: number): string | undefined;
  /** Whether every topic and partition that the link selects on the source is part of the flow. */
  linking(): StepProgress;
  /** Whether the last records of the fenced source have arrived, for the move of this epoch. */
  drain(epoch: number): StepProgress;
  /** Whether the groups' positions are as final as they will get, this long after the drain. */
  positions(epoch: number, waitedMs: number): StepProgress;
  /** Whether the link has stopped for the move of this epoch, and its replicators have lost their grants on `side`. */
  seal(epoch: number, side: string): StepProgress;
  /** After a move: whether the link has reversed, and all that was stranded has been recovered. */
  recovery(): StepProgress;
  /** After a move: whether the link has reversed, and copies from the side that now serves. */
  protection(): StepProgress;
}

export function reportLink(asWritten: PairedLink): LinkReport {
  const assessment = assessLink(asWritten);
  const { input, journal, copying, outcome, conditions, status, risks } = assessment;
  const { link, pair, credentials } = input;
  return {
    name: link.metadata.name,
    link,
    copiesRecords: modeOf(link).copies,
    countsRecords: copierOf(input).keepsCheckpoints,
    outcome,
    conditions,
    status,
    retentionHeadroomMs: copying?.figures.retentionHeadroomMs,
    risks,
    caveats: copying?.caveats ?? [],
    enforced: [link, input.remote].flatMap((resource) => resource?.status?.enforced ?? []),
    canCopyFrom: (side) => directionWorks(pair, credentials, side),
    flow: journal.record && copying && reportFlow(assessment, journal.record, copying),
  };
}

function reportFlow({ input, journal, advance }: Assessment, record: LinkRecord, copying: Copying): FlowReport {
  const { link, pair } = input;
  const next = advance.tooLarge ?? advance.next;
  const sealed = isSealed(record);
  return {
    serving: record.serving,
    epoch: record.epoch,
    source: record.flow.from,
    isSealed: sealed,
    isReversalPending: isReversalPending(record),
    linkedTopics: () => linkedTopicNames(record),
    consumedTopics: () => consumedTopics(record),
    nextLinkedTopics: () => (next ? linkedTopicNames(next) : []),
    nextLocalTopics: (side) => standbyLocalTopics(next, side),
    readersOn: (side) => readersOn(side, link, record),
    wasCopyingFrom: (source, control) => {
      const earlier = entryValue(control.get(linkRecordKey(keyOf(link))), linkRecordSchema);
      return earlier?.flow.from === source && !isSealed(earlier);
    },
    isRebuilt: (side) => isRebuilt(record, sideNamed(pair, side)),
    servingSideLoss: () => rebuiltWhileServing(record, pair),

    blocksCheck: (waitedMs) => copying.blocksCheck?.(waitedMs),
    linking: () => {
      const lateTopics = topicsStillToLink(input, record);
      return { isDone: lateTopics.length === 0, lateTopics };
    },
    drain: (epoch) => ({ isDone: copying.isDrained(epoch), lateTopics: undrainedTopics(input, record, copying) }),
    positions: (epoch, waitedMs) => ({
      isDone: copying.isPositioned(epoch, waitedMs),
      lateTopics: copying.lateTopics?.positions ?? [],
    }),
    seal: (epoch, side) => {
      const isJournalled = sealed && record.epoch >= epoch && journal.current.has(side);
      return { isDone: isJournalled && isSealedOn(input, record, sideNamed(pair, side)), lateTopics: [] };
    },
    recovery: () => ({
      isDone: !sealed && copying.hasRecovered && !record.blockedTopics?.length,
      lateTopics: unrecoveredTopics(record, copying),
    }),
    protection: () => ({ isDone: !sealed && copying.protects, lateTopics: copying.lateTopics?.protection ?? [] }),
  };
}

/**
 * The source's topics that the link selects and does not copy in full yet, such as one that was made, or given more
 * partitions, just before the fence. A move would leave their records behind.
 */
function topicsStillToLink({ pair, link }: PairedLink, { flow, unlinkedTopics = [] }: LinkRecord): string[] {
  const { facts } = sideNamed(pair, flow.from);
  if (!facts) return [];
  const linkedPartitions = new Map(flow.topics.map(({ name, partitions }) => [name, partitions]));
  const unlinked = new Set(unlinkedTopics.filter(({ on }) => on === flow.from).map(({ name }) => name));
  const children = new Set(flow.topics.flatMap((topic) => topic.children ?? []).map(({ name }) => name));
  const lacksPartitions = (name: string): boolean => {
    const linked = linkedPartitions.get(name);
    const topic = facts.topics.get(name)?.value;
    return linked === undefined || (topic !== undefined && linked < topic.partitions);
  };
  return namesSelected(facts, link.spec)
    .filter((name) => !unlinked.has(name) && !children.has(name) && lacksPartitions(name))
    .sort();
}

/** The topics whose last records a drain is waiting for. */
function undrainedTopics(input: PairedLink, record: LinkRecord, copying: Copying): string[] {
  if (!copierOf(input).keepsCheckpoints) return copying.lateTopics?.drain ?? [];
  const { facts } = sideNamed(input.pair, record.flow.from);
  const progress = flowProgress(input, record);
  return record.flow.topics
    .map(({ name }) => name)
    .filter((name) => {
      const topic = facts?.topics.get(name)?.value;
      return !topic || !isCopiedToEnds(progress, topic);
    });
}

/** After a move, the topics in which the old side has records that are still to be recovered. */
function unrecoveredTopics({ stranded, blockedTopics = [] }: LinkRecord, copying: Copying): string[] {
  return unique([
    ...stranded.map(({ partition }) => splitPartitionId(partition).topic),
    ...blockedTopics.map(({ topic }) => topic.name),
    ...(copying.lateTopics?.recovery ?? []),
  ]);
}
