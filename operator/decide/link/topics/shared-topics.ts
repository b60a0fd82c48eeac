import { entryValue } from "../../../../brokers/api/journal.ts";
import { coveredBy } from "../../../../common/patterns.ts";
import { reachesScope, selects } from "../../../../common/topic-selection.ts";
import type { Link } from "../../../../crds/schema/link.ts";
import { keyOf } from "../../../../kube/paths.ts";
import { linkedTopicNames, linkRecordKey, linkRecordSchema } from "../../../../pod-contract/link-record.ts";
import { namesSelected } from "../../model/observed-topics.ts";
import type { Pair } from "../../model/side.ts";
import { belongsToEarlierLink } from "../modes/modes.ts";

/** The topics that a link has journalled. A link that shares a cluster with `pair` has its record there. */
function journalledTopics(pair: Pair, link: Link): Set<string> {
  const records = pair.flatMap(
    ({ facts }) => entryValue(facts?.control.get(linkRecordKey(keyOf(link))), linkRecordSchema) ?? [],
  );
  return new Set(records.filter((record) => !belongsToEarlierLink(record, link)).flatMap(linkedTopicNames));
}

/** Whether `holder` has journalled a topic that `asker` selects and has not journalled. */
export function hasTopicOf(pair: Pair, holder: Link, asker: Link): boolean {
  const own = journalledTopics(pair, asker);
  return [...journalledTopics(pair, holder)].some((name) => !own.has(name) && selects(asker.spec, name));
}

/**
 * Whether two links ask for the same topics. Patterns such as `orders*` and `*.events` could always both match some
 * name, so they count only once there is such a topic.
 */
export function shareTopics(pair: Pair, left: Link, right: Link): boolean {
  const ofLeft = left.spec.topics.filter((pattern) => reachesScope([right.spec], pattern));
  const ofRight = right.spec.topics.filter((pattern) => reachesScope([left.spec], pattern));
  return (
    ofLeft.some((pattern) => coveredBy(ofRight, pattern)) ||
    ofRight.some((pattern) => coveredBy(ofLeft, pattern)) ||
    pair.some(({ facts }) => facts && namesSelected(facts, left.spec).some((name) => selects(right.spec, name))) ||
    hasTopicOf(pair, left, right) ||
    hasTopicOf(pair, right, left)
  );
}

/**
 * The link as it runs while it gives way to a conflicting link. It keeps the topics that it has and selects none of the
 * other's, so that its plan neither fences nor opens those. If both links already have the same topic, it is paused.
 */
export function yieldingTo(pair: Pair, link: Link, conflictingLink: Link): Link {
  const [own, theirs] = [journalledTopics(pair, link), journalledTopics(pair, conflictingLink)];
  if (own.size === 0) return link;
  const { spec } = link;
  const kept = [...own].filter((name) => selects(spec, name));
  const exclude = [...(spec.exclude ?? []), ...conflictingLink.spec.topics];
  const copiesTwice = kept.some((name) => theirs.has(name));
  const paused = copiesTwice
    ? { reason: `ReplicationLink ${conflictingLink.metadata.name} copies the same topics.` }
    : spec.paused;
  return { ...link, spec: { ...spec, exclude, kept, paused } };
}
