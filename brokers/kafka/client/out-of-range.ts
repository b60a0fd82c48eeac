import { partitionId } from "../../api/model/offsets.ts";
import { isKafkaError } from "../protocol/errors.ts";
import type { KafkaClient } from "./client.ts";
import type { FetchRequest } from "./fetcher.ts";
import { checkedTopic } from "./layout.ts";
import { boundsIn, listBounds, orThrow } from "./offsets.ts";

/** On which side of a log an offset lies. */
export type OutOfRange =
  /** Retention or a purge has moved the log's start past the offset. */
  | { cause: "deleted"; oldest: number }
  /** The log ends before the offset, so it has lost records that were once read or written. */
  | { cause: "truncated"; end: number };

/**
 * Finds out why a fetch failed with OFFSET_OUT_OF_RANGE, which Kafka answers for both ends of a log. Throws `error`
 * again if it is any other error, or if the offset is within the log after all, as it can be after a change of leader.
 */
export async function explainOutOfRange(
  client: KafkaClient,
  { topic, index, from }: Pick<FetchRequest, "topic" | "index" | "from">,
  error: unknown,
): Promise<OutOfRange> {
  if (!isKafkaError(error, "OFFSET_OUT_OF_RANGE")) throw error;
  // The layout is read afresh, so that a topic that was created again is reported as replaced.
  const layout = checkedTopic(await client.layout([topic.name]), topic);
  const { bounds } = orThrow(await listBounds(client, [layout]));
  const { oldest, end } = boundsIn(bounds, partitionId(topic.name, index));
  if (from > end) return { cause: "truncated", end };
  if (from < oldest) return { cause: "deleted", oldest };
  throw error;
}
