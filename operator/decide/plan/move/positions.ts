import type { Reader } from "../../../../brokers/api/groups.ts";
import { entryValue } from "../../../../brokers/api/journal.ts";
import { partitionId } from "../../../../brokers/api/offsets.ts";
import { unique } from "../../../../common/collections.ts";
import { coveredBy } from "../../../../common/patterns.ts";
import { listed } from "../../../../common/text.ts";
import type { Link } from "../../../../crds/schema/link.ts";
import type { Move } from "../../../../crds/schema/plan.ts";
import { keyOf } from "../../../../kube/paths.ts";
import { type LinkRecord, linkRecordKey, linkRecordSchema } from "../../../../pod-contract/link-record.ts";
import { groupNamed, groupsOn, mergeReaders, readersWhere, withoutPosition } from "../../link/groups/groups.ts";
import { consumedTopics, readersOn } from "../../link/groups/link-readers.ts";
import { journalReaders, type ReadersRecord, readersRecordOn } from "../../link/groups/readers-record.ts";
import { flowProgress, type PairedLink } from "../../link/input.ts";
import { modeOf } from "../../link/modes/modes.ts";
import { GROUPS_UNKNOWN, isPositionWaived } from "../../link/risks/group-risks.ts";
import { isWaived } from "../../link/risks/risk.ts";
import type { Action, Notice } from "../../model/decision.ts";
import type { Side } from "../../model/side.ts";
import { msInStep } from "../fence/fence.ts";
import { hasReached, planRecordSchema, stepOf } from "../record.ts";
import { joinedLinks, type PlanView, servingSide, standbySide } from "../view.ts";

/** How long a forced move waits for positions. What is still missing then is set while the move goes on. */
const FORCED_PATIENCE_MS = 5000;

interface Member {
  seen: PairedLink;
  link: Link;
  record: LinkRecord;
}

function membersOf(view: PlanView): Member[] {
  return joinedLinks(view).flatMap(({ seen, journal: { record } }) =>
    record ? [{ seen, link: seen.link, record }] : [],
  );
}

function lacking(side: Side, readers: Reader[]): Reader[] {
  return side.facts && groupsOn(side) ? withoutPosition(side.facts, mergeReaders(readers)) : [];
}

/** The readers' topics whose partitions are not known on this side, so that `lacking` can say nothing of them. */
function unreadTopics({ facts }: Side, readers: Reader[]): string[] {
  const topics = unique(readers.flatMap(({ topics }) => topics));
  return topics.filter((name) => facts?.topics.get(name)?.unknown !== undefined);
}

/**
 * The groups that lack a position. Once positions are refused, nothing waits for a group that is waived, or for one
 * that has members, which can be given a position only in a transaction.
 */
function awaitedGroups({ plan }: PlanView, side: Side, readers: Reader[]): string[] {
  const isGivenUp = (group: string): boolean =>
    groupNamed(side, group)?.hasMembers === true || isPositionWaived(plan, group);
  const groups = lacking(side, readers).map(({ group }) => group);
  return hasRefusedPositions(side) ? groups.filter((group) => !isGivenUp(group)) : groups;
}

function hasRefusedPositions({ facts }: Side): boolean {
  return facts?.groups?.value?.fillFailure !== undefined;
}

/** The link's spec and topics may have changed since these were journalled. */
function stillLinked({ link, record }: Member, readers: Reader[]): Reader[] {
  const topics = new Set(consumedTopics(record));
  return readersWhere(readers, (group, topic) => topics.has(topic) && coveredBy(link.spec.groups, group));
}

/** All that would read on the standby after a move. While the serving side's groups are unknown, the journal tells. */
function expectedOnStandby(view: PlanView, member: Member): Reader[] {
  const [serving, standby] = [servingSide(view), standbySide(view)];
  const { link, record } = member;
  const journalled = readersRecordOn(standby, link)?.readers ?? [];
  // A side that is failing can list fewer groups than it has.
  const isInDoubt = !groupsOn(serving) || view.record.move?.kind === "forced";
  return mergeReaders([
    ...readersOn(serving, link, record),
    ...readersOn(standby, link, record),
    ...(isInDoubt ? stillLinked(member, journalled) : []),
  ]);
}

/** Whether this side's groups were listed after the move had entered Seal. */
function isListedSinceSeal({ plan }: PlanView, { facts }: Side, move: Move): boolean {
  const then = entryValue(facts?.groups?.value?.after.get(`plan/${keyOf(plan)}`), planRecordSchema)?.move;
  return then?.epoch === move.epoch && hasReached(then, "Seal");
}

/** What Promote still waits for, or undefined once every group has a position on the side that takes over. */
export function unconfirmedPositions(view: PlanView, move: Move): string | undefined {
  const [serving, standby] = [servingSide(view), standbySide(view)];
  const isWaivedOn = ({ name }: Side): boolean => isWaived(view.plan, { reason: GROUPS_UNKNOWN, subject: name });
  const mayGiveUp = move.kind === "forced" || view.pair.some(isWaivedOn);
  if (move.stays || !standby.facts?.groups || (mayGiveUp && msInStep(view, move) >= FORCED_PATIENCE_MS))
    return undefined;
  const journalSides = move.kind === "forced" ? [standby] : [standby, serving];
  const unlisted = journalSides.find((side) => !isListedSinceSeal(view, side, move));
  if (unlisted) return `listing the consumer groups on ${unlisted.name}`;
  // A group that only the standby has is not worth a failed move.
  const onlySources = move.kind === "planned" && hasRefusedPositions(standby);
  const expected = membersOf(view).flatMap((member) =>
    onlySources ? readersOn(serving, member.link, member.record) : expectedOnStandby(view, member),
  );
  const unread = unreadTopics(standby, expected);
  if (unread.length > 0) return `reading ${listed(unread)} on ${standby.name}`;
  const left = awaitedGroups(view, standby, expected);
  return left.length > 0 ? `giving ${listed(left)} a position on every partition on ${standby.name}` : undefined;
}

/** Keeps the standby's journal told of the groups, and gives a position to each that needs one on either side. */
export function positionActions(view: PlanView): Action[] {
  return view.record.released ? [] : [...prepareStandby(view), ...finishMove(view)];
}

function fill(side: Side, readers: Reader[]): Action[] {
  const missing = lacking(side, readers);
  return missing.length > 0 ? [{ do: "fillPositions", on: side.name, readers: missing }] : [];
}

/** From Promote to Protect, when a journal write would queue ahead of the changes that end the write pause. */
function isResuming({ record: { move } }: PlanView): boolean {
  return hasReached(move, "Promote") && !hasReached(move, "Protect");
}

function prepareStandby(view: PlanView): Action[] {
  const { move, serving: source } = view.record;
  const standby = standbySide(view);
  if (!view.current.has(standby.name) || !groupsOn(standby) || isResuming(view)) return [];
  const isSealing = move !== undefined && stepOf(move) === "Seal";
  const members = membersOf(view).map((member) => ({ ...member, readers: expectedOnStandby(view, member) }));
  // Until the seal, a link that copies has replicators, whose positions are better than the log's start.
  const unattended = members.filter(({ link }) => isSealing || !modeOf(link).copies);
  // A change that keeps failing would keep the plan from being ready, waived or not.
  const wanted = unattended
    .flatMap(({ readers }) => readers)
    .filter(({ group }) => isSealing || !isPositionWaived(view.plan, group));
  return [
    ...fill(standby, wanted),
    ...members.flatMap(({ link, readers }) => journalReaders(standby, link, { source, readers })),
  ];
}

/** The serving side's entry from when it was the standby, while the move to it has left something to do. */
function handoverOf(view: PlanView, { link }: Member): ReadersRecord | undefined {
  const serving = servingSide(view);
  const record = readersRecordOn(serving, link);
  return record?.source === serving.name || view.record.promoted === 0 ? undefined : record;
}

/** The old side's readers that nobody had seen before the move, and the others. */
function oldSidesReaders(view: PlanView, member: Member, known: ReadersRecord): { late: Reader[]; moved: Reader[] } {
  const topicsOf = new Map(known.readers.map(({ group, topics }) => [group, topics]));
  const wasKnown = (group: string, topic: string): boolean => topicsOf.get(group)?.includes(topic) === true;
  const all = readersOn(standbySide(view), member.link, member.record);
  return { late: readersWhere(all, (group, topic) => !wasKnown(group, topic)), moved: readersWhere(all, wasKnown) };
}

function readsOn(side: Side): (group: string, topic: string) => boolean {
  return (group, topic) => groupNamed(side, group)?.topics.includes(topic) === true;
}

/** The old side's groups can no longer change once the link has turned, which waits for its fence. */
function isListedSinceTurn({ facts }: Side, { link }: Member, serving: string): boolean {
  const then = entryValue(facts?.groups?.value?.after.get(linkRecordKey(keyOf(link))), linkRecordSchema);
  return then?.flow.from === serving && then.sealedBy === undefined;
}

/**
 * On the side that took over: first the positions that a forced move did not wait for, then those of the groups and
 * partitions that appeared on the old side while it was cut off. After that, a group that is deleted stays deleted.
 */
function finishMove(view: PlanView): Action[] {
  const [serving, old] = [servingSide(view), standbySide(view)];
  if (!view.current.has(serving.name) || !groupsOn(serving)) return [];
  const [wanted, writes]: [Reader[], Action[]] = [[], []];
  for (const member of membersOf(view)) {
    const handover = handoverOf(view, member);
    if (!handover) continue;
    const { late, moved } = oldSidesReaders(view, member, handover);
    const readers = handover.confirmed
      ? [...late, ...readersWhere(moved, readsOn(serving))]
      : stillLinked(member, handover.readers);
    wanted.push(...readers);
    const isUnfinished = unreadTopics(serving, readers).length > 0 || awaitedGroups(view, serving, readers).length > 0;
    if (isResuming(view) || isUnfinished) continue;
    if (!handover.confirmed) writes.push(...journalReaders(serving, member.link, { ...handover, confirmed: true }));
    else if (member.record.flow.from === serving.name && isListedSinceTurn(old, member, serving.name))
      writes.push(...journalReaders(serving, member.link, { source: serving.name, readers: [] }));
  }
  return [...fill(serving, wanted), ...writes];
}

/** Names each group that began on the old side while that was cut off, and had begun on the new side before anyone knew. */
export function lateGroupNotices(view: PlanView): Notice[] {
  const serving = servingSide(view);
  return membersOf(view).flatMap((member) => {
    const handover = handoverOf(view, member);
    const late = handover && !hasFollowedBack(view, member) ? oldSidesReaders(view, member, handover).late : [];
    return readersWhere(late, (group, topic) => hasBegun(serving, group, topic)).map(({ group, topics }) => ({
      type: "Warning",
      reason: "GroupStartedWithoutPosition",
      message: `Group ${group} first read ${listed(topics)} on ${standbySide(view).name} while that was cut off, so on ${serving.name} it began where its auto.offset.reset put it. Unless that is earliest, stop it and reset its offsets on ${serving.name}.`,
    }));
  });
}

/** Whether groups that began on the new side may have been given positions on the old, where they then look late. */
function hasFollowedBack(view: PlanView, { seen, link, record }: Member): boolean {
  if (!modeOf(link).copies) return true;
  return record.flow.from === view.record.serving && flowProgress(seen, record).snapshots.length > 0;
}

/** A group that is idle at the log's start has only been given its position. */
function hasBegun(side: Side, name: string, topic: string): boolean {
  const bounds = side.facts?.topics.get(topic)?.value?.bounds ?? [];
  const positions = groupNamed(side, name)?.positions ?? {};
  return bounds.some(({ oldest }, index) => (positions[partitionId(topic, index)] ?? oldest) > oldest);
}
