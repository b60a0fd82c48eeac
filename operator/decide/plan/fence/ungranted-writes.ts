// Finds the topics that are written although no grant allows it, and whose writers a fence by rights would not stop.
import { isDivertedTopic } from "../../../../brokers/api/model/diverted-topics.ts";
import { sum, unlessEmpty } from "../../../../common/collections.ts";
import { HOUR_MS } from "../../../../common/duration.ts";
import { memoize } from "../../../../common/memoize.ts";
import { coveredBy, isPattern } from "../../../../common/patterns.ts";
import { managesRights, writes } from "../../model/rights/grants.ts";
import { fencesByRights, rightsOn } from "../acls/fence-grants.ts";
import { namedTopics } from "../acls/topic-grants.ts";
import { itemsOn, type PlanRecord } from "../record.ts";
import { currentFacts, joinedLinks, type PlanView, servingSide } from "../view.ts";

/** How long a write counts as evidence. It outlasts the pauses of a weekly job. */
const EVIDENCE_MS = 8 * 24 * HOUR_MS;
/** The evidence is journalled, so it is renewed only this often. */
const RENEW_MS = 24 * HOUR_MS;

type Watched = NonNullable<PlanRecord["ungranted"]>[number];

/**
 * The plan's topics that no grant on the serving side lets anybody write. A broker whose users come from elsewhere may
 * let them in by other means too, such as roles or IAM policies, and taking grants does not stop those.
 */
export const topicsWithoutWriter = memoize((view: PlanView): string[] => {
  const side = servingSide(view);
  const { name, facts } = side;
  if (!fencesByRights(view) || !facts?.rights.unlistedUsers || !managesRights(facts)) return [];
  const { fenceable = [], tooWide = [] } = rightsOn(view, side) ?? {};
  const grants = [...fenceable, ...tooWide, ...itemsOn(view.record.suspendedGrants, name)];
  const written = new Set(grants.filter((grant) => writes(grant) && !grant.kind).map(({ resource }) => resource));
  const prefixes = [...written].filter(isPattern);
  return namedTopics(view, side).filter((topic) => !written.has(topic) && !coveredBy(prefixes, topic));
});

/** Those of `topicsWithoutWriter` that have lately been seen to grow. */
export function writtenWithoutGrant(view: PlanView): string[] {
  const lately = (view.record.ungranted ?? []).filter((it) => isWrittenWithin(view, it, EVIDENCE_MS));
  const written = new Set(lately.map(({ topic }) => topic));
  return topicsWithoutWriter(view).filter((topic) => written.has(topic));
}

function isWrittenWithin({ now }: PlanView, { writtenMs }: Watched, ms: number): boolean {
  return writtenMs !== undefined && now.ms - writtenMs < ms;
}

/** The plan record's next `ungranted`. */
export function watchUngranted(view: PlanView): PlanRecord["ungranted"] {
  if (!currentFacts(view, servingSide(view))) return view.record.ungranted;
  const next = areReplicatorsWriting(view) ? evidenceOnly(view.record) : watched(view);
  return unlessEmpty(next);
}

/** The replicators' own writes to the serving side, of stranded or diverted records, are evidence of nothing. */
function areReplicatorsWriting(view: PlanView): boolean {
  return view.record.move !== undefined || joinedLinks(view).some(({ flow }) => flow.recovery().lateTopics.length > 0);
}

function evidenceOnly({ ungranted = [] }: PlanRecord): Watched[] {
  return ungranted.flatMap(({ topic, writtenMs }) => (writtenMs === undefined ? [] : [{ topic, writtenMs }]));
}

function watched(view: PlanView): Watched[] {
  const side = servingSide(view);
  const topics = topicsWithoutWriter(view);
  // A plan none of whose topics has a writer's grant is at risk without any evidence.
  if (topics.length === 0 || topics.length === namedTopics(view, side).length) return [];
  const known = new Map(view.record.ungranted?.map((it) => [it.topic, it]));
  return topics
    .filter((topic) => !isDivertedTopic(topic))
    .sort()
    .map((topic) => {
      const before = known.get(topic) ?? { topic };
      const bounds = side.facts?.topics.get(topic)?.value?.bounds;
      if (!bounds) return before;
      const seen = { on: side.name, end: sum(bounds.map(({ end }) => end)) };
      if (before.seen?.on !== seen.on || seen.end < before.seen.end) return { ...before, seen };
      const isNews = seen.end > before.seen.end && !isWrittenWithin(view, before, RENEW_MS);
      return isNews ? { topic, seen, writtenMs: view.now.ms } : before;
    });
}
