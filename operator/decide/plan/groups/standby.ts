import type { Reader } from "../../../../brokers/api/groups.ts";
import { listed } from "../../../../common/text.ts";
import type { Move } from "../../../../crds/schema/plan.ts";
import { groupsOn, mergeReaders } from "../../link/groups/groups.ts";
import { journalReaders, readersRecordOn } from "../../link/groups/readers-record.ts";
import type { StartedLink } from "../../link/report.ts";
import { isPositionWaived } from "../../link/risks/group-risks.ts";
import type { Action } from "../../model/decision.ts";
import type { Side } from "../../model/side.ts";
import { hasReached, isResuming, stepOf } from "../record.ts";
import { joinedLinks, msInStep, type PlanView, servingSide, standbySide } from "../view.ts";
import {
  awaitedGroups,
  fillPositions,
  hasRefusedPositions,
  isListingWaived,
  recordWhenListed,
  stillLinked,
  unreadTopics,
} from "./readers.ts";

/** How long a forced move waits for positions. A position that is still missing then is set while the move goes on. */
const FORCED_PATIENCE_MS = 5000;

/**
 * Readies the standby's consumer groups for a move. A group with no position would start wherever its reset policy
 * says, and could skip records. So the standby's journal is kept told of which groups read each link's topics, and a
 * group that no replicator has given a position gets the log's start.
 */
export function prepareStandby(view: PlanView): Action[] {
  const { move, serving: source } = view.record;
  const standby = standbySide(view);
  if (!view.current.has(standby.name) || !groupsOn(standby) || isResuming(view.record)) return [];
  const isSealing = move !== undefined && stepOf(move) === "Seal";
  const links = joinedLinks(view).map((link) => ({ ...link, readers: expectedOnStandby(view, link) }));
  // Until the seal, a link that copies has replicators, whose positions are better than the log's start.
  const unattended = links.filter(({ copiesRecords }) => isSealing || !copiesRecords);
  // A waived group is tried only during a move, since a change that kept failing would keep the plan from being ready.
  const wanted = unattended
    .flatMap(({ readers }) => readers)
    .filter(({ group }) => isSealing || !isPositionWaived(view, group));
  return [
    ...fillPositions(standby, wanted),
    ...links.flatMap(({ link, readers }) => journalReaders(standby, link, { source, readers })),
  ];
}

/** What Seal still waits for, or undefined once every group has a position on the side that takes over. */
export function unconfirmedPositions(view: PlanView, move: Move): string | undefined {
  const [serving, standby] = [servingSide(view), standbySide(view)];
  const brokerHasGroups = standby.facts?.groups !== undefined;
  const mayGiveUp = move.kind === "forced" || view.pair.some((side) => isListingWaived(view, side));
  const hasGivenUp = mayGiveUp && msInStep(view, move) >= FORCED_PATIENCE_MS;
  if (move.stays || !brokerHasGroups || hasGivenUp) return undefined;

  const sidesToList = move.kind === "forced" ? [standby] : [standby, serving];
  const unlisted = sidesToList.find((side) => !isListedSinceSeal(view, side, move));
  if (unlisted) return `listing the consumer groups on ${unlisted.name}`;
  // Where positions are refused, a group that only the standby has is not worth a failed move.
  const onlyServingSides = move.kind === "planned" && hasRefusedPositions(standby);
  const expected = joinedLinks(view).flatMap((link) =>
    onlyServingSides ? link.flow.readersOn(serving) : expectedOnStandby(view, link),
  );
  const unread = unreadTopics(standby, expected);
  if (unread.length > 0) return `reading ${listed(unread)} on ${standby.name}`;
  const left = awaitedGroups(view, standby, expected);
  return left.length > 0 ? `giving ${listed(left)} a position on every partition on ${standby.name}` : undefined;
}

/** Every group that would read a link's topics on the standby after a move. */
function expectedOnStandby(view: PlanView, report: StartedLink): Reader[] {
  const [serving, standby] = [servingSide(view), standbySide(view)];
  const journalled = readersRecordOn(standby, report.link)?.readers ?? [];
  // The journal stands in for a serving side that cannot be listed, or that is failing and may list too few groups.
  const isInDoubt = !groupsOn(serving) || view.record.move?.kind === "forced";
  return mergeReaders([
    ...report.flow.readersOn(serving),
    ...report.flow.readersOn(standby),
    ...(isInDoubt ? stillLinked(report, journalled) : []),
  ]);
}

function isListedSinceSeal(view: PlanView, side: Side, move: Move): boolean {
  const moveThen = recordWhenListed(view, side)?.move;
  return moveThen?.epoch === move.epoch && hasReached(moveThen, "Seal");
}
