import { unique } from "../../../../common/collections.ts";
import { type LinkRecord, namesRead } from "../../../../pod-contract/link-record.ts";
import { namesSelected } from "../../model/observed-topics.ts";
import { sideNamed } from "../../model/side.ts";
import type { PairedLink } from "../model/input.ts";

/** The topics that the link should be copying, and that are not in its flow. */
export function topicsNotLinked({ link, pair }: PairedLink, record: LinkRecord): string[] {
  const { flow, serving, unlinkedTopics = [], blockedTopics = [] } = record;
  const { facts } = sideNamed(pair, serving);
  const accounted = new Set([
    ...flow.topics.flatMap(namesRead),
    ...unlinkedTopics.filter(({ on }) => on === serving).map(({ name }) => name),
  ]);
  const selected = facts ? namesSelected(facts, link.spec) : [];
  return unique([...selected, ...blockedTopics.map(({ topic }) => topic.name)]).filter((name) => !accounted.has(name));
}
