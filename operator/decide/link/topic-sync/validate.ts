import { isDivertedTopic } from "../../../../brokers/api/model/diverted-topics.ts";
import type { Topic } from "../../../../brokers/api/model/topics.ts";
import { FOREVER_MS, formatDuration } from "../../../../common/duration.ts";
import { listed } from "../../../../common/text.ts";
import type { FlowTopic, UnlinkedTopic } from "../../../../pod-contract/link-record.ts";
import { type Outcome, stalled } from "../../model/conditions.ts";
import { traitsOf } from "../lifecycle/flow.ts";
import { cannotMarkOrigin, ONE_TOPIC_PER_ORIGIN } from "../modes/modes.ts";
import { howToHandOver } from "../topics/children.ts";
import { hasRecords } from "../topics/identity.ts";
import type { TopicsInput } from "../topics/input.ts";
import { fillsArchive } from "../topics/input.ts";
import { losesRecords } from "../topics/retention.ts";

/** What a topic is to the link at present. */
export interface Membership {
  linked: FlowTopic | undefined;
  /** Also true for a linked topic that is to be copied afresh. */
  joining: boolean;
  unlinked: UnlinkedTopic | undefined;
}

/** Why a topic may not be in the flow. `altersTarget` says that keeping the target in step would change its settings. */
export function topicProblem(
  input: TopicsInput,
  source: Topic,
  target: Topic | undefined,
  { linked, joining, unlinked }: Membership,
  altersTarget: boolean,
): Outcome | undefined {
  const targetHasRecords = target !== undefined && hasRecords(target);
  const problems = [
    joining && divertedProblem(input, source),
    joining && retentionProblem(input, source),
    joining && formatProblem(input, source, target),
    target && partitionsProblem(input, source, target, linked !== undefined),
    twoWayProblem(input, source),
    joining && altersTarget && targetHasRecords && settingsProblem(input, target),
    !linked && targetHasRecords && !input.spec.adopt && notEmptyProblem(input, source, unlinked),
  ];
  return problems.find(Boolean) || undefined;
}

/** The replicators divert records to a topic as soon as it is in the flow. */
function divertedProblem({ flow }: TopicsInput, source: Topic): Outcome | undefined {
  if (!isDivertedTopic(source.name) || !losesRecords(source)) return undefined;
  const message = `${source.name} on ${flow.from} would lose the records that are to be diverted to it, so they stay on ${flow.to}. Have it keep records for ever, with no compaction and no cap on its size.`;
  return stalled("RetentionTooShort", message);
}

function retentionProblem(
  { flow, traits }: TopicsInput,
  { name, retentionMs = FOREVER_MS }: Topic,
): Outcome | undefined {
  if (retentionMs >= traits.minimumRetentionMs) return undefined;
  const [kept, least] = [retentionMs, traits.minimumRetentionMs].map((ms) => formatDuration(ms));
  const message = `${name} on ${flow.from} keeps records for ${kept}, and is the only buffer while the link is down. Raise its retention to at least ${least}.`;
  return stalled("RetentionTooShort", message);
}

function formatProblem({ flow, formats }: TopicsInput, source: Topic, target: Topic | undefined): Outcome | undefined {
  const [given, taken] = [source.format ?? formats?.source, target?.format ?? formats?.target];
  if (!given || !taken || given === taken) return undefined;
  const message = `${source.name} on ${flow.from} has ${given}, and on ${flow.to} it takes ${taken}. A topic in a bucket serves one kind of broker only.`;
  return stalled("FormatsDiffer", message);
}

/**
 * The two sides must have as many partitions, because a producer picks a key's partition by their number. Partitions
 * can be added but never removed.
 */
function partitionsProblem(input: TopicsInput, source: Topic, target: Topic, linked: boolean): Outcome | undefined {
  const { flow, twoWay } = input;
  // No producer writes to an archive.
  if (target.partitions === source.partitions || fillsArchive(input)) return undefined;
  const cause = `${source.name} has ${target.partitions} partitions on ${flow.to} and ${source.partitions} on ${flow.from}, so a key would go to another partition on each.`;
  if (twoWay) {
    // Both sides are sources. Once a topic is linked, either may grow it and the other follows.
    const isLinked = linked || twoWay.opposite?.topics.some(({ name }) => name === source.name);
    return isLinked ? undefined : stalled("PartitionsDiffer", `${cause} Make the two alike first.`);
  }
  if (target.partitions < source.partitions) return undefined;
  const afresh = linked ? "delete it there and accept that in spec.acceptReplaced" : "delete it there";
  const cure = `To keep ${source.partitions}, save what only ${flow.to} has of it and ${afresh}. To have ${target.partitions}, add partitions on ${flow.from}, which moves keys.`;
  return stalled("PartitionsDiffer", `${cause} ${cure}`);
}

/**
 * In an active-active link each source is a target too, and Understudy does not change the settings of a topic that is
 * in use. So a source that would spoil copies is refused.
 */
function twoWayProblem({ flow, traits, twoWay }: TopicsInput, source: Topic): Outcome | undefined {
  if (!twoWay) return undefined;
  const where = `${source.name} on ${flow.from}`;
  if (twoWay.needsIds && !source.id) return cannotMarkOrigin(`${where} has no id to mark its records with`);
  if (source.compacted) {
    const message = `${where} is compacted, so each side would keep another value of a key that both write. ${ONE_TOPIC_PER_ORIGIN}`;
    return stalled("WouldDiverge", message);
  }
  const needed = traits.standbySettings(source.settings, undefined);
  const changes = Object.keys(traitsOf(source, traits).deferredSettings ?? {}).map(
    (name) => `${name} to ${needed[name]}`,
  );
  return changes.length > 0
    ? stalled(
        "WouldAlterCopies",
        `${where} would alter or refuse the other side's records. Set its ${listed(changes)}.`,
      )
    : undefined;
}

/** An active-active target is in use, and a shorter retention would delete records that its own applications wrote. */
function settingsProblem({ flow, twoWay }: TopicsInput, { name }: Topic): Outcome | undefined {
  const message = `${name} has records on ${flow.to}, and would be given the other settings or retention that it has on ${flow.from}. Make the two alike first.`;
  return twoWay && stalled("SettingsDiffer", message);
}

function notEmptyProblem(input: TopicsInput, source: Topic, unlinked: UnlinkedTopic | undefined): Outcome | undefined {
  const { spec, flow, twoWay } = input;
  const { name } = source;
  if (source.remoteChildren) return stalled("RemoteChild", howToHandOver(source, flow.from, flow.to));
  if (twoWay && (!hasRecords(source) || twoWay.opposite?.topics.some((it) => it.name === name))) return undefined;
  let message = `${name} on ${flow.to} has records that this link did not write. Check spec.source; if they are old copies that no consumer needs, set spec.adopt to true.`;
  if (unlinked?.kind === "leftover")
    message = `${name} on ${flow.to} is left from an earlier copy. Delete it there, or set spec.adopt to true to copy after what it has.`;
  if (spec.restore)
    message = `${name} on ${flow.to} has records, and a restore would add its own after them. To restore beside it, delete this link and apply it again with ${spec.restore.prefix ? "another" : "a"} spec.restore.prefix. To replace it, save what you need of it, then delete the topic.`;
  if (fillsArchive(input))
    message = `${flow.to} has an earlier archive of ${name}. Archive under another prefix. With spec.adopt, all that ${flow.from} retains would be added to it, and readers would get that twice.`;
  if (twoWay)
    message = `${name} has records on both sides. To give each side the other's, set spec.adopt to true. If they are copies of each other already, also set spec.from to attach.`;
  return stalled("TargetNotEmpty", message);
}
