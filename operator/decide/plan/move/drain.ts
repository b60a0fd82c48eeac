import { reaches, splitPartitionId } from "../../../../brokers/api/offsets.ts";
import { unique } from "../../../../common/collections.ts";
import { checkpointsOf } from "../../../../pod-contract/progress.ts";
import type { Assessment } from "../../link/assess.ts";
import { copierOf } from "../../link/copiers/choose.ts";
import { flowProgress } from "../../link/input.ts";
import { endsOf } from "../../link/lifecycle/flow.ts";
import { namesSelected } from "../../link/topics/decide.ts";
import { sideNamed } from "../../model/side.ts";

/**
 * The source's topics that the link selects and does not copy in full yet, such as one that was made, or given more
 * partitions, just before the fence. A move would leave their records behind.
 */
export function unjoinedTopics({ seen, journal: { record } }: Assessment): string[] {
  const facts = record && sideNamed(seen.pair, record.flow.from).facts;
  if (!record || !facts) return [];
  const { spec } = seen.link;
  const pinned = new Map(record.flow.topics.map(({ name, partitions }) => [name, partitions]));
  const notTheLinks = new Set(
    record.unlinkedTopics?.filter(({ on }) => on === record.flow.from).map(({ name }) => name),
  );
  return namesSelected(facts, spec)
    .filter((name) => !notTheLinks.has(name))
    .filter((name) => (pinned.get(name) ?? 0) < (facts.topics.get(name)?.value?.partitions ?? 1))
    .sort();
}

/** The topics whose last records a drain is waiting for. */
export function undrainedTopics({ seen, journal: { record }, copying }: Assessment): string[] {
  if (!record || !copierOf(seen).keepsCheckpoints) return copying?.lateTopics?.drain ?? [];
  const { facts } = sideNamed(seen.pair, record.flow.from);
  const copied = checkpointsOf(flowProgress(seen, record));
  return record.flow.topics
    .map(({ name }) => name)
    .filter((name) => {
      const topic = facts?.topics.get(name)?.value;
      return !topic || !reaches(copied, endsOf(topic));
    });
}

/** After a move, the topics of which the old side still holds records that are owed to the new. */
export function unrecoveredTopics({ journal: { record }, copying }: Assessment): string[] {
  return unique([
    ...(record?.stranded ?? []).map(({ partition }) => splitPartitionId(partition).topic),
    ...(record?.blockedTopics ?? []).map(({ topic }) => topic.name),
    ...(copying?.lateTopics?.recovery ?? []),
  ]);
}
