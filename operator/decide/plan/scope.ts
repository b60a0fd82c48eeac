import { unique } from "../../../common/collections.ts";
import { memoize } from "../../../common/memoize.ts";
import { isPattern, overlaps } from "../../../common/patterns.ts";
import { OWN_TOPICS, patternsOf, type TopicScope, type TopicSelection } from "../../../common/topic-selection.ts";
import type { StandbyLocalTopic } from "../link/topics/unlinked.ts";
import { reservedTopics } from "../model/rights/application.ts";
import type { Side } from "../model/side.ts";
import type { PlanRecord } from "./record.ts";
import { joinedLinks, type PlanView } from "./view.ts";

/**
 * The topics that a plan fences and mirrors grants on: those that its links select now, and those that its record
 * remembers. The record keeps a topic in scope while its link is absent, or is edited in the middle of a move.
 */
export const planScope = memoize((view: PlanView): TopicScope => {
  const selections = selectionsToSave(view, view.record.selections) ?? [];
  const qualified = new Set(patternsOf(selections));
  const remembered = view.record.topics.filter((pattern) => !qualified.has(pattern));
  const plain = joinedSelections(view).flatMap((it) => (leavesNothingOut(it) ? it.topics : []));
  return [...unique([...remembered, ...plain]), ...selections];
});

/** The names and patterns in the joined links' specs. */
export function joinedTopics(view: PlanView): string[] {
  return joinedLinks(view).flatMap(({ link }) => link.spec.topics);
}

/** The names and patterns to ask a broker for. `planScope` says which of the topics that match are the plan's. */
export const planTopics = memoize((view: PlanView): string[] => unique([...view.record.topics, ...joinedTopics(view)]));

/** The topics of metadata-only links. Nothing copies their records, so consumers may finish them on a fenced side. */
export const drainableTopics = memoize((view: PlanView): string[] =>
  joinedLinks(view).flatMap(({ link, copiesRecords }) => (copiesRecords ? [] : link.spec.topics)),
);

/**
 * The topics that match a link and exist only on this side. The list goes by what each link is about to journal, so
 * that the users of a new standby-local topic are not locked out until the link record has been written.
 */
export function localTopicsOn(view: PlanView, side: Side): StandbyLocalTopic[] {
  const links = joinedLinks(view);
  const linked = new Set(links.flatMap(({ flow }) => flow.nextLinkedTopics()));
  return links.flatMap(({ flow }) => flow.nextLocalTopics(side.name)).filter(({ name }) => !linked.has(name));
}

/** A side's topics that may match the plan's patterns and are not the plan's. */
export function sparedTopics(view: PlanView, side: Side): string[] {
  return [...reservedTopics(side), ...localTopicsOn(view, side).map(({ name }) => name)];
}

/** The selections that the plan record must keep beside its patterns. `saved` are those that it may not forget yet. */
export function selectionsToSave(view: PlanView, saved: PlanRecord["selections"] = []): PlanRecord["selections"] {
  const all = [...saved, ...joinedSelections(view).filter((it) => !leavesNothingOut(it))];
  const distinct = new Map(all.map((it) => [JSON.stringify([it.topics, it.exclude, it.kept]), it]));
  return distinct.size > 0 ? [...distinct.values()] : undefined;
}

function joinedSelections(view: PlanView): TopicSelection[] {
  return joinedLinks(view).map(({ link }) => {
    const { topics, exclude, kept } = link.spec;
    return { topics, exclude, kept };
  });
}

/** Whether a selection is no more than its patterns. A pattern that reaches Understudy's topics leaves those out. */
function leavesNothingOut({ topics, exclude = [], kept = [] }: TopicSelection): boolean {
  const reachesUnderstudysTopics = (entry: string): boolean => isPattern(entry) && overlaps([entry], OWN_TOPICS);
  return exclude.length + kept.length === 0 && !topics.some(reachesUnderstudysTopics);
}
