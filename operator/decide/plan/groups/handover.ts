import type { Reader } from "../../../../brokers/api/groups.ts";
import { groupNamed, groupsOn, mergeReaders, readersWhere } from "../../link/groups/groups.ts";
import { journalReaders, type ReadersRecord } from "../../link/groups/readers-record.ts";
import type { StartedLink } from "../../link/report.ts";
import type { Action } from "../../model/decision.ts";
import { isResuming } from "../record.ts";
import { joinedLinks, type PlanView, servingSide, standbySide } from "../view.ts";
import { handoverOf, lateGroupsOf, oldSideReaders } from "./late-groups.ts";
import { awaitedGroups, fillPositions, stillLinked, unreadTopics } from "./readers.ts";

/**
 * Gives the groups their positions on the side that has taken over. First come the positions that a forced move did
 * not wait for, then those of the groups and partitions that appeared on the old side while it was cut off. The
 * handover in the new side's journal is then emptied, so that a group which a person deletes stays deleted.
 */
export function finishHandover(view: PlanView): Action[] {
  const serving = servingSide(view);
  if (!view.current.has(serving.name) || !groupsOn(serving)) return [];
  const wanted: Reader[] = [];
  const writes: Action[] = [];
  for (const report of joinedLinks(view)) {
    const handover = handoverOf(view, report);
    if (!handover) continue;
    const readers = readersToPosition(view, report, handover);
    wanted.push(...readers);
    if (isResuming(view.record)) continue;
    const arePositioned = unreadTopics(serving, readers).length + awaitedGroups(view, serving, readers).length === 0;
    writes.push(...journalReaders(serving, report.link, nextHandover(view, report, handover, arePositioned)));
  }
  return [...fillPositions(serving, wanted), ...writes];
}

function readersToPosition(view: PlanView, report: StartedLink, handover: ReadersRecord): Reader[] {
  if (!handover.confirmed) return stillLinked(report, handover.readers);
  // A known group has had its positions. If the new side lacks it now, then a person has deleted it.
  const stillReads = (group: string, topic: string): boolean =>
    groupNamed(servingSide(view), group)?.topics.includes(topic) === true;
  const { known, unknown } = oldSideReaders(view, report, handover);
  return [...unknown, ...readersWhere(known, stillReads)];
}

function nextHandover(
  view: PlanView,
  report: StartedLink,
  handover: ReadersRecord,
  arePositioned: boolean,
): ReadersRecord {
  if (arePositioned && !handover.confirmed) return { ...handover, confirmed: true };
  if (arePositioned && isListedSinceReversal(view, report)) return { source: view.record.serving, readers: [] };
  // A late group is judged once. Otherwise one that was given its position in time would be named when it began to read.
  const { started = [], positioned = [] } = lateGroupsOf(view, report) ?? {};
  const judged = [...started, ...positioned];
  return judged.length > 0 ? { ...handover, readers: mergeReaders([...handover.readers, ...judged]) } : handover;
}

/** The reversal gives the new side the topics and partitions that only the old side had, and waits for the old side's fence. */
function isListedSinceReversal(view: PlanView, { flow }: StartedLink): boolean {
  const { serving } = view.record;
  const listing = standbySide(view).facts?.groups?.value;
  return flow.source === serving && listing !== undefined && flow.wasCopyingFrom(serving, listing.after);
}
