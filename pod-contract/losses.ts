import { z } from "zod";

/** One topic's share of a link's totals. */
const topicLossesSchema = z.object({
  topic: z.string(),
  dropped: z.int(),
  skipped: z.int(),
  replacedTopics: z.int(),
});
export type TopicLosses = z.infer<typeof topicLossesSchema>;
export const lossesSchema = z.array(topicLossesSchema);

/** Keeps the journal entry small. The losses of further topics still count in the link's totals. */
const MAX_TOPICS = 200;

/** `losses` with `more` added, in order of topic. Undefined while nothing is lost. */
export function addLosses(
  losses: TopicLosses[] | undefined,
  more: (Pick<TopicLosses, "topic"> & Partial<TopicLosses>)[],
): TopicLosses[] | undefined {
  const byTopic = new Map(losses?.map((it) => [it.topic, it]));
  for (const { topic, dropped = 0, skipped = 0, replacedTopics = 0 } of more) {
    const before = byTopic.get(topic);
    if (dropped + skipped + replacedTopics === 0 || (!before && byTopic.size >= MAX_TOPICS)) continue;
    byTopic.set(topic, {
      topic,
      dropped: dropped + (before?.dropped ?? 0),
      skipped: skipped + (before?.skipped ?? 0),
      replacedTopics: replacedTopics + (before?.replacedTopics ?? 0),
    });
  }
  return byTopic.size > 0
    ? [...byTopic.values()].sort((left, right) => (left.topic < right.topic ? -1 : 1))
    : undefined;
}
