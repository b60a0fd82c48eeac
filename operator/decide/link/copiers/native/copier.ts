import type { PeerProgress } from "../../../../../brokers/api/model/replication.ts";
import type { ReplicationOrder } from "../../../../../brokers/api/native.ts";
import { isDefined, sum } from "../../../../../common/collections.ts";
import { sameJson } from "../../../../../common/json.ts";
import { counted, listed } from "../../../../../common/text.ts";
import { timeOf } from "../../../../../common/time.ts";
import { drainEpochOf, isSealed } from "../../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../../pod-contract/link-record.ts";
import { condition, type Outcome, stalled } from "../../../model/conditions.ts";
import type { Action } from "../../../model/decision.ts";
import { type Side, sideNamed } from "../../../model/side.ts";
import type { Copier, LinkFigures, State } from "../../model/copier.ts";
import { copyingState } from "../../model/copier.ts";
import type { PairedLink } from "../../model/input.ts";
import { isWaived } from "../../model/risk.ts";
import { modeOf } from "../../modes/modes.ts";
import { recoveryPointCondition } from "../../status/conditions.ts";
import { remembered, unknownLag } from "../../status/lag.ts";
import { alignOrders, cursorPairs, isFinal, isInexact, isUnsafe } from "./alignment.ts";
import { deletedGroups, deletionOrders, noteDeletions } from "./deletions.ts";
import { noteGaps } from "./history.ts";
import { caveatsOf, describeGroupsInUse, havePositions, positionsCondition } from "./positions.ts";
import { compareOrders, isCaughtUp, noteRecovery, strandedGroupOrders } from "./recovery.ts";
import { backlogsNotCopied, KEYS_DISAGREE, noticesOf, risksOf } from "./risks.ts";
import { isPartial, keepsGroups, type NativeTopic, nativeTopics, ownName, topicNames } from "./topic.ts";

/**
 * How long a move waits for final positions. A position may never be final, if its consumers cannot be fenced or only
 * the brokers' snapshots can carry it.
 */
const POSITIONS_PATIENCE_MS = 3000;

function isEmptied(progress: PeerProgress | undefined): boolean {
  return progress?.connected === true && progress.backlog === 0;
}

function isPositioned({ goal }: PairedLink, { flow }: LinkRecord, topic: NativeTopic, waitedMs: number): boolean {
  const { source, target, groups } = topic;
  const pairs = cursorPairs(topic);
  const wouldSkip = pairs.some(isUnsafe) || backlogsNotCopied(flow, topic).some((risk) => !isWaived(goal, risk));
  if (!keepsGroups(target, groups) || wouldSkip || deletedGroups(topic).length > 0) return false;
  const hasWaited = waitedMs >= POSITIONS_PATIENCE_MS;
  if (isInexact(topic)) return hasWaited || havePositions(topic);
  return pairs.every((pair) => isFinal(pair) || (hasWaited && source?.groups.get(pair.group)?.hasConsumers));
}

/** Why copying must not be switched on for this topic, or cannot be relied on. */
function obstacleTo({ flow }: LinkRecord, topic: NativeTopic): Outcome | undefined {
  const { linked, forth, back, groupsInUse, sourceOnlyPeers } = topic;
  if (sourceOnlyPeers.length > 0) {
    const others = listed(sourceOnlyPeers);
    const message = `${flow.from} also replicates ${linked.name} with ${others}. Brokers pass on no copies, so ${flow.to} would lack what is written there, and positions can stop moving. Replicate it between ${flow.to} and ${others} too, or end that replication.`;
    return stalled("ReplicatedElsewhere", message);
  }
  return groupsInUse.length > 0 && !(forth && back)
    ? stalled("TargetHasConsumers", describeGroupsInUse(flow, topic))
    : undefined;
}

/**
 * Switches on the brokers' replication. The target's comes first, because a group would skip any copy that arrived
 * before the group existed there.
 */
function switchCopyingOn(input: PairedLink, record: LinkRecord, topics: NativeTopic[]): Action[] {
  const { link, pair } = input;
  const { syncsPositions } = modeOf(link);
  const [from, to] = [sideNamed(pair, record.flow.from), sideNamed(pair, record.flow.to)];
  return topics.flatMap((topic): Action[] => {
    const { linked, source, target, forth, back, groupsInUse } = topic;
    const groups = topic.groups.filter((group) => !groupsInUse.includes(group));
    const order = (on: Side, peer: Side, begin: ReplicationOrder["from"]): Action[] => [
      {
        do: "replicate",
        on: on.name,
        order: { topic: linked.name, peer: ownName(peer), from: begin, groups, makesGroups: on === to },
      },
    ];
    // Once copying is on, a new group must be made on the target whatever else is wrong.
    if (!source || !target || (!(forth && back) && obstacleTo(record, topic))) return [];
    // Syncing positions needs replication both ways. Adopted records are old copies and are not sent back. Any other
    // records on the target are stranded, and are.
    if (syncsPositions && !(back && keepsGroups(target, groups)))
      return order(to, from, link.spec.adopt ? "attach" : "earliest");
    if (forth && keepsGroups(source, groups)) return [];
    // The link attached to replication that was under way. If someone has since ended that replication, starting again
    // from the end would leave a gap.
    const wasUnderWay = linked.startPolicy === "attach" && link.spec.from !== "attach";
    return order(from, to, wasUnderWay ? "earliest" : linked.startPolicy);
  });
}

/** Corrects what the brokers do not carry by themselves: stranded groups, positions, and deletions of groups. */
function upkeep({ pair, goal, now }: PairedLink, record: LinkRecord, topic: NativeTopic): Action[] {
  const { flow } = record;
  const [from, to] = [ownName(sideNamed(pair, flow.from)), ownName(sideNamed(pair, flow.to))];
  const isDraining = drainEpochOf(record) !== undefined;
  const isAccepted = isWaived(goal, { reason: KEYS_DISAGREE, subject: topic.linked.name });
  const comparisons = isAccepted || isDraining ? [] : compareOrders(topic, to, now.monotonicMs);
  const onSource = [...strandedGroupOrders(topic, to), ...comparisons];
  // Until the source has the stranded records, its positions say nothing about those records.
  const onTarget = topic.isRecovering
    ? []
    : [...alignOrders(topic, from, isDraining), ...deletionOrders(topic, from, isDraining, now.ms)];
  return [
    ...onSource.map((order): Action => ({ do: "upkeep", on: flow.from, order })),
    ...onTarget.map((order): Action => ({ do: "upkeep", on: flow.to, order })),
  ];
}

/** Only a connection shows that a replicator would work, so one that the brokers have rested is made to connect. */
function wake({ flow }: LinkRecord, { linked, forth, back }: NativeTopic): Action[] {
  const order = (on: string, partitions: number[] | undefined): Action[] =>
    partitions ? [{ do: "upkeep", on, order: { kind: "wake", topic: linked.name, partitions } }] : [];
  return [...order(flow.from, forth?.resting), ...order(flow.to, back?.resting)];
}

function start(input: PairedLink, record: LinkRecord): Action[] {
  const topics = nativeTopics(input, record);
  const kept = modeOf(input.link).syncsPositions ? topics.filter(({ isComparable }) => isComparable) : [];
  return [
    ...switchCopyingOn(input, record, topics),
    ...topics.flatMap((topic) => wake(record, topic)),
    ...kept.flatMap((topic) => upkeep(input, record, topic)),
  ];
}

function note(input: PairedLink, record: LinkRecord): LinkRecord {
  const isMoveOpen = input.goal?.isMoveOpen === true;
  const topics = nativeTopics(input, record).map((topic) => {
    const { linked, forth } = topic;
    const attachedMs = linked.attachedMs ?? (isPartial(linked) && forth?.connected ? input.now.ms : undefined);
    const noted = modeOf(input.link).syncsPositions
      ? {
          ...noteRecovery(topic, isMoveOpen),
          lacksBefore: noteGaps(topic),
          deletedGroups: noteDeletions(topic, input.now.ms),
        }
      : {};
    return { ...linked, attachedMs, native: sameJson(noted, {}) ? undefined : noted };
  });
  return sameJson(topics, record.flow.topics) ? record : { ...record, flow: { ...record.flow, topics } };
}

function leaves(record: LinkRecord | undefined): string {
  return !isSealed(record)
    ? "Any copying that the brokers have begun goes on, with the rights that it needs."
    : "The brokers are still set to copy, but a move has taken their rights, so their backlog will grow. Give the Remote's users those rights again, or end the replication by hand.";
}

function stateOf(record: LinkRecord, topics: NativeTopic[], problems: Outcome[]): State {
  const obstacle = firstObstacle(record, topics);
  if (obstacle) {
    const problem = problems.find(({ reason }) => reason === obstacle.reason);
    return { state: "refused", cause: obstacle.message, problem };
  }
  const { from, to } = record.flow;
  const names = (isSo: (topic: NativeTopic) => boolean): string => listed(topicNames(topics.filter(isSo)));
  const [unset, disconnected] = [names(({ forth }) => !forth), names(({ forth }) => !forth?.connected)];
  if (unset) return { state: "starting", cause: `Having ${from} copy ${unset} to ${to}.` };
  if (!disconnected) return copyingState(record);
  const cure = `If this lasts, check that the brokers of ${from} can reach ${to} and trust its certificate. They may keep an earlier address or token until they restart.`;
  return { state: "disconnected", cause: `${from} is not connected to ${to} for ${disconnected}. ${cure}` };
}

function lagOf(input: PairedLink, record: LinkRecord, topics: NativeTopic[]): LinkFigures {
  const backlogs = topics.map(({ forth, sourceOnlyPeers }) =>
    forth?.connected && sourceOnlyPeers.length === 0 ? forth.backlog : undefined,
  );
  const delays = topics.map(({ forth }) => forth?.delaySeconds);
  if (isSealed(record) || !backlogs.every(isDefined) || !delays.every(isDefined)) return unknownLag(input, record);
  const lag = { lagRecords: sum(backlogs), lagSeconds: Math.ceil(Math.max(0, ...delays)) };
  return {
    ...lag,
    dataAtRisk: `${counted(lag.lagRecords, "record")} (${lag.lagSeconds}s), a producer's batch counting as one`,
    lastMeasured: remembered(input, { ...lag, time: timeOf(input.now.ms) }),
  };
}

function firstObstacle(record: LinkRecord, topics: NativeTopic[]): Outcome | undefined {
  return topics.map((topic) => obstacleTo(record, topic)).find(isDefined);
}

function unsupportedSpec({ link: { spec }, goal }: PairedLink): Outcome | undefined {
  const why = "These brokers copy by themselves";
  const field = (["paused", "maxBytesPerSecond", "skip", "pod"] as const).find((it) => spec[it] !== undefined);
  if (field || spec.replicas > 1)
    return stalled("InvalidSpec", `${why}, with no pods. Remove spec.${field ?? "replicas"}.`);
  if (!goal || (goal.strandedRecords ?? "deliver") === "deliver") return undefined;
  const cure = `Remove strandedRecords from FailoverPlan ${goal.plan.name}.`;
  return stalled("InvalidSpec", `${why}, and deliver every stranded record. ${cure}`);
}

/**
 * The copier for brokers that copy to each other by themselves, as Pulsar's do. No pod runs. The operator switches the
 * brokers' replication on, corrects the positions that the brokers do not carry, and reports the brokers' own figures.
 */
export const native: Copier = {
  keepsCheckpoints: false,
  leaves,
  note,
  start,

  objection(input, record) {
    const invalid = unsupportedSpec(input);
    return invalid || !record ? invalid : firstObstacle(record, nativeTopics(input, record));
  },

  report(input, record, problems) {
    const topics = nativeTopics(input, record);
    const figures = lagOf(input, record, topics);
    const namesUnless = (isDone: (topic: NativeTopic) => boolean): string[] =>
      topicNames(topics.filter((it) => !isDone(it)));
    const lateTopics = {
      drain: namesUnless(({ source, forth }) => source?.producers === 0 && isEmptied(forth)),
      positions: namesUnless((topic) => isPositioned(input, record, topic, POSITIONS_PATIENCE_MS)),
      recovery: namesUnless(({ back, isRecovering }) => isCaughtUp(back) && !isRecovering),
      protection: namesUnless(({ forth }) => forth?.connected === true),
    };
    return {
      state: stateOf(record, topics, problems),
      isHeard: false,
      figures: { ...figures, groups: new Set(topics.flatMap(({ groups }) => groups.map(({ name }) => name))).size },
      conditions: [
        recoveryPointCondition(input, figures.lagSeconds),
        ...(modeOf(input.link).syncsPositions ? [positionsCondition(input, record, topics)] : []),
        condition("NothingLost", undefined, "NotCounted", "The brokers do not count what expires before it is copied."),
      ],
      caveats: [...caveatsOf(record, topics), ...noticesOf(input, record, topics)],
      risks: risksOf(input, record, topics),
      lateTopics,
      isDrained: (epoch) => drainEpochOf(record) === epoch && lateTopics.drain.length === 0,
      isPositioned: (_, waitedMs) => topics.every((topic) => isPositioned(input, record, topic, waitedMs)),
      hasRecovered: lateTopics.recovery.length === 0,
      protects: figures.lagRecords !== undefined,
    };
  },
};
