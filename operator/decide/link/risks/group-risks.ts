import type { Group } from "../../../../brokers/api/groups.ts";
import { coveredBy } from "../../../../common/patterns.ts";
import { listed } from "../../../../common/text.ts";
import { selects } from "../../../../common/topic-selection.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { otherSide, sideNamed } from "../../model/side.ts";
import { groupsOn, groupsReading, withoutPosition } from "../groups/groups.ts";
import { consumedTopics, readersOn } from "../groups/link-readers.ts";
import type { PairedLink } from "../model/input.ts";
import { isWaived, type Risk, type Waiving } from "../model/risk.ts";
import { modeOf } from "../modes/modes.ts";

export const GROUPS_UNKNOWN = "GroupsUnknown";
const POSITION_MISSING = "PositionMissing";

export function isPositionWaived(goal: Waiving | undefined, group: string): boolean {
  return isWaived(goal, { reason: POSITION_MISSING, subject: group });
}

/** The groups that read a link's topics and would not resume rightly after a move. */
export function groupRisks(input: PairedLink, record: LinkRecord): Risk[] {
  // The operator lists a cluster's groups only for a plan.
  if (!input.goal) return [];
  const topics = consumedTopics(record);
  const groups = groupsReading(sideNamed(input.pair, record.serving), topics);
  return [
    ...unlistedGroups(input),
    ...groups.flatMap((group) => risksOf(input, record, group, topics)),
    ...refusedPositions(input, record),
  ];
}

function unlistedGroups({ pair }: PairedLink): Risk[] {
  return pair.flatMap(({ name, facts }) => {
    const why = facts?.groups?.unknown;
    const message = `The consumer groups on ${name} are not known, so one might skip records after a move. ${why}`;
    return why === undefined ? [] : [{ reason: GROUPS_UNKNOWN, subject: name, message }];
  });
}

function risksOf({ link, pair }: PairedLink, record: LinkRecord, group: Group, topics: string[]): Risk[] {
  const subject = group.name;
  const standby = otherSide(pair, record.serving).name;
  const reads = (): string => listed(group.topics.filter((topic) => topics.includes(topic)));
  const spec = (field: string): string => `spec.${field} of ReplicationLink ${link.metadata.name}`;
  if (group.isShare) {
    const message = `Share group ${subject} reads ${reads()}, and what it has yet to process is not carried over: on ${standby} it would start at the end. Use a consumer group, or give it share.auto.offset.reset=earliest on both clusters and waive this.`;
    return [{ reason: "ShareGroup", subject, message }];
  }
  const risks: Risk[] = [];
  if (!coveredBy(link.spec.groups, subject)) {
    const message = `Group ${subject} reads ${reads()} and would have no position on ${standby}, so it could skip records. Add it to ${spec("groups")}, or delete the group if it is out of use.`;
    risks.push({ reason: "GroupLeftOut", subject, message });
  }
  const missing = modeOf(link).copies ? group.stateTopics.filter((topic) => !selects(link.spec, topic)) : [];
  if (missing.length > 0) {
    const message = `The Streams application ${subject} would resume on ${standby} without its state, as the link lacks ${listed(missing)}. Add "${subject}-*" to ${spec("topics")}, and keep those out of spec.exclude.`;
    risks.push({ reason: "StreamsStateLeftOut", subject, message });
  }
  return risks;
}

/** Where nothing is copied, only the operator gives groups their positions, and the standby may not let it. */
function refusedPositions({ link, pair, goal }: PairedLink, record: LinkRecord): Risk[] {
  const standby = otherSide(pair, record.serving);
  const failure = standby.facts?.groups?.value?.fillFailure;
  if (modeOf(link).copies || !standby.facts || !groupsOn(standby)) return [];
  const cure = `${failure ? `${failure} ` : ""}The administrator needs Read on the group and its topics.`;
  // A waived group's position is not asked for until a move, so no failure shows for it.
  const readers = readersOn(sideNamed(pair, record.serving), link, record).filter(
    ({ group }) => failure !== undefined || isPositionWaived(goal, group),
  );
  return withoutPosition(standby.facts, readers).map(({ group, topics }) => ({
    reason: POSITION_MISSING,
    subject: group,
    message: `Group ${group} has no position in ${listed(topics)} on ${standby.name}, and would skip what is written there before it joins. ${cure}`,
  }));
}
