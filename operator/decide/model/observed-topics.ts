import { unique } from "../../../common/collections.ts";
import { memoize } from "../../../common/memoize.ts";
import { coveredBy, isPattern } from "../../../common/patterns.ts";
import { selects, type TopicSelection } from "../../../common/topic-selection.ts";
import type { BrokerFacts } from "./side.ts";

const setOf = memoize((patterns: string[]) => new Set(patterns));

/** Whether the observation asked the broker for these names and patterns. Only then is an unlisted topic absent. */
export function hasLookedFor(facts: BrokerFacts, patterns: string[]): boolean {
  return patterns.every((pattern) => setOf(facts.patterns).has(pattern) || coveredBy(facts.patterns, pattern));
}

/** The observed topics that match. An observation has every link's topics, so only a pattern is worth a search. */
export function namesMatching({ topics }: BrokerFacts, patterns: readonly string[]): string[] {
  if (patterns.some(isPattern)) return [...topics.keys()].filter((name) => coveredBy(patterns, name));
  return unique(patterns).filter((name) => topics.has(name));
}

/** The observed topics that a link's spec selects. */
export function namesSelected(facts: BrokerFacts, selection: TopicSelection): string[] {
  return namesMatching(facts, selection.topics).filter((name) => selects(selection, name));
}
