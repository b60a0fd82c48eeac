import type { Reader } from "../../../../brokers/api/groups.ts";
import { isDivertedTopic } from "../../../../brokers/api/model/diverted-topics.ts";
import { coveredBy } from "../../../../common/patterns.ts";
import type { Link } from "../../../../crds/schema/link.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Side } from "../../model/side.ts";
import { groupsReading } from "./groups.ts";

/**
 * The application's topics in a link. A group that reads diverted records is a person's, and need not resume after a
 * move.
 */
export function consumedTopics({ flow }: LinkRecord): string[] {
  return flow.topics.map(({ name }) => name).filter((name) => !isDivertedTopic(name));
}

/** The groups on one side whose positions the link keeps, each with those of the link's topics that it reads. */
export function readersOn(side: Side, { spec }: Link, record: LinkRecord): Reader[] {
  const topics = new Set(consumedTopics(record));
  return groupsReading(side, [...topics])
    .filter(({ name, isShare }) => !isShare && coveredBy(spec.groups, name))
    .map((group) => ({ group: group.name, topics: group.topics.filter((topic) => topics.has(topic)) }));
}
