import { unique } from "../../../../common/collections.ts";
import { memoize } from "../../../../common/memoize.ts";
import { isPattern, overlaps } from "../../../../common/patterns.ts";
import {
  OWN_TOPICS,
  patternsOf,
  reachesScope,
  type TopicScope,
  type TopicSelection,
} from "../../../../common/topic-selection.ts";
import { namesMatching } from "../../link/topics/decide.ts";
import type { BrokerFacts } from "../../model/side.ts";
import type { PlanRecord } from "../record.ts";
import { joinedLinks, type PlanView } from "../view.ts";

function leavesNothingOut({ topics, exclude = [], kept = [] }: TopicSelection): boolean {
  const mayMatchOwn = (entry: string): boolean => isPattern(entry) && overlaps([entry], OWN_TOPICS);
  return exclude.length + kept.length === 0 && !topics.some(mayMatchOwn);
}

function joinedSelections(view: PlanView): TopicSelection[] {
  return joinedLinks(view).map(({ seen }) => {
    const { topics, exclude, kept } = seen.link.spec;
    return { topics, exclude, kept };
  });
}

/** What the record must keep beside its patterns. `saved` are the selections that it may not forget yet. */
export function selectionsToSave(view: PlanView, saved: PlanRecord["selections"] = []): PlanRecord["selections"] {
  const all = [...saved, ...joinedSelections(view).filter((it) => !leavesNothingOut(it))];
  const distinct = new Map(all.map((it) => [JSON.stringify([it.topics, it.exclude, it.kept]), it]));
  return distinct.size > 0 ? [...distinct.values()] : undefined;
}

/** The topics that the plan fences and carries rights on: its links', and those that its record remembers. */
export const planScope = memoize((view: PlanView): TopicScope => {
  const selections = selectionsToSave(view, view.record.selections) ?? [];
  const qualified = new Set(patternsOf(selections));
  const remembered = view.record.topics.filter((pattern) => !qualified.has(pattern));
  const plain = joinedSelections(view).flatMap((it) => (leavesNothingOut(it) ? it.topics : []));
  return [...unique([...remembered, ...plain]), ...selections];
});

/** The applications' topics on a side that match a pattern of the scope and are left out of it. */
export function leftOutTopics(scope: TopicScope, facts: BrokerFacts): string[] {
  const patterns = patternsOf(scope.filter((entry) => typeof entry !== "string"));
  return namesMatching(facts, patterns).filter((name) => !reachesScope(scope, name) && !overlaps([OWN_TOPICS], name));
}
