import type { Reader } from "../../../../brokers/api/groups.ts";
import { partitionId } from "../../../../brokers/api/model/offsets.ts";
import { listed } from "../../../../common/text.ts";
import { groupNamed, groupsOn, readersWhere } from "../../link/groups/groups.ts";
import { type ReadersRecord, readersRecordOn } from "../../link/groups/readers-record.ts";
import type { StartedLink } from "../../link/report.ts";
import type { DecidedEvent } from "../../model/decision.ts";
import type { Side } from "../../model/side.ts";
import { areGrantsFenced } from "../acls/fence-grants.ts";
import { isResuming, type PlanRecord } from "../record.ts";
import { joinedLinks, msInStep, type PlanView, servingSide, standbySide } from "../view.ts";
import { hasRefusedPositions, isListingWaived, lackingPosition, recordWhenListed, unreadTopics } from "./readers.ts";

/*
 * A late group is one that first read a link's topic on the old side while that side was cut off, so that a forced move
 * gave it no position on the new side. When the old side returns, a late group that has not started on the new side is
 * given the log's start. One that has started may have skipped records, and is named in an Event.
 *
 * Late groups can be told only until the link reverses. From then on the replicators commit the new side's positions on
 * the old side, where every group of the new side would look late. So the links do not reverse until the check is over.
 */

/**
 * The longest that the reversal waits for the check, counted from the old side's latest return. The recovery of stranded
 * records waits with the reversal. A side whose groups cannot be listed is reported as the risk GroupsUnknown.
 */
const CHECK_PATIENCE_MS = 60_000;
/** For this long in each of Promote and Redirect the check is not journalled, since that would lengthen the write pause. */
const LET_WRITES_RESUME_MS = 5000;

/** The readers that the serving side's journal listed when that side was the standby, until the move to it is finished. */
export function handoverOf(view: PlanView, { link }: StartedLink): ReadersRecord | undefined {
  const serving = servingSide(view);
  const record = readersRecordOn(serving, link);
  const isFinished = record?.source === serving.name;
  return isFinished || view.record.promoted === 0 ? undefined : record;
}

/** The old side's readers, split into those that the handover lists and those that it does not. */
export function oldSideReaders(
  view: PlanView,
  { flow }: StartedLink,
  handover: ReadersRecord,
): { known: Reader[]; unknown: Reader[] } {
  const topicsOf = new Map(handover.readers.map(({ group, topics }) => [group, topics]));
  const isKnown = (group: string, topic: string): boolean => topicsOf.get(group)?.includes(topic) === true;
  const all = flow.readersOn(standbySide(view));
  return { known: readersWhere(all, isKnown), unknown: readersWhere(all, (group, topic) => !isKnown(group, topic)) };
}

/** A link's late groups, by how they stand on the new side. */
interface LateGroups {
  /** Reading without having been given a position. */
  started: Reader[];
  /** Idle, with a position on every partition. These will skip nothing. */
  positioned: Reader[];
  /** Idle, and still to be given a position. */
  pending: Reader[];
}

/** Undefined where late groups cannot be told. A metadata-only link mirrors groups both ways all the time. */
export function lateGroupsOf(view: PlanView, link: StartedLink): LateGroups | undefined {
  const serving = servingSide(view);
  const hasReversed = link.flow.source === serving.name;
  const handover = link.copiesRecords && !hasReversed ? handoverOf(view, link) : undefined;
  if (!handover) return undefined;
  const late = oldSideReaders(view, link, handover).unknown;
  const idle = readersWhere(late, (group, topic) => !hasStarted(serving, group, topic));
  const isPending = (group: string, topic: string): boolean => {
    const reader = [{ group, topics: [topic] }];
    return !groupsOn(serving) || unreadTopics(serving, reader).length + lackingPosition(serving, reader).length > 0;
  };
  return {
    started: readersWhere(late, (group, topic) => hasStarted(serving, group, topic)),
    positioned: readersWhere(idle, (group, topic) => !isPending(group, topic)),
    pending: readersWhere(idle, isPending),
  };
}

/** Whether a group is reading a topic, or has read some of it. An idle group at the log's start has only been given its position. */
function hasStarted(side: Side, name: string, topic: string): boolean {
  const group = groupNamed(side, name);
  if (!group?.topics.includes(topic)) return false;
  const bounds = side.facts?.topics.get(topic)?.value?.bounds ?? [];
  const hasCommitted = bounds.some(
    ({ oldest }, index) => (group.positions[partitionId(topic, index)] ?? oldest) > oldest,
  );
  return group.hasMembers || hasCommitted;
}

/** Names each late group that started on the new side before it could be given a position. */
export function lateGroupEvents(view: PlanView): DecidedEvent[] {
  const [serving, old] = [servingSide(view).name, standbySide(view).name];
  return joinedLinks(view)
    .flatMap((link) => lateGroupsOf(view, link)?.started ?? [])
    .map(({ group, topics }) => ({
      type: "Warning",
      reason: "GroupStartedWithoutPosition",
      message: `Group ${group} first read ${listed(topics)} on ${old} while that was cut off, so on ${serving} it began where its auto.offset.reset put it. Unless that is earliest, stop it and reset its offsets on ${serving}.`,
    }));
}

/**
 * What the plan record should say of the check, or undefined once the links may reverse. The check waits for the old
 * side to return and be fenced, after which no group can appear there, and then for a new listing of both sides' groups.
 * The decision that ends the check is made on those listings, so it carries the Event of every group that has started.
 */
export function nextLateGroupCheck(view: PlanView): PlanRecord["lateGroupCheck"] {
  const { record, now } = view;
  const { lateGroupCheck: check, move } = record;
  if (!check) return undefined;
  if (move && isResuming(record) && msInStep(view, move) < LET_WRITES_RESUME_MS) return check;
  const old = standbySide(view);
  // The wait starts afresh each time that the old side returns.
  if (!old.facts) return {};
  if (!view.current.has(old.name)) return check;

  const late = joinedLinks(view).flatMap((link) => lateGroupsOf(view, link) ?? []);
  const { returnedMs = now.ms } = check;
  const isUnlistable = view.pair.some((side) => !groupsOn(side) && isListingWaived(view, side));
  if (late.length === 0 || isUnlistable || now.ms - returnedMs >= CHECK_PATIENCE_MS) return undefined;
  if (!check.fenced) return { returnedMs, fenced: areGrantsFenced(view, old) || undefined };

  const areListingsFinal = view.pair.every((side) => {
    const checkThen = recordWhenListed(view, side)?.lateGroupCheck;
    return checkThen?.fenced && checkThen.returnedMs === returnedMs;
  });
  const awaitsPositions = late.some(({ pending }) => pending.length > 0) && !hasRefusedPositions(servingSide(view));
  return areListingsFinal && !awaitsPositions ? undefined : check;
}
