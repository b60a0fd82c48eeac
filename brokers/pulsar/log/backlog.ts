import { z } from "zod";
import { type PulsarClient, parseReply } from "../client.ts";
import { subscriptionPath } from "../names.ts";

const analysisSchema = z.object({ messages: z.int(), aborted: z.boolean() });

/**
 * Counts the records that a group has not acknowledged, with batches opened and markers left out. Undefined if the
 * broker gives up, which by default it does after 10,000 entries.
 */
export async function countBacklog(
  client: PulsarClient,
  partition: string,
  group: string,
): Promise<number | undefined> {
  const path = subscriptionPath(partition, group, "/analyzeBacklog");
  // The count is only informative, so a broker that is too slow for it must not fail the caller's work.
  const reply = await client.send({ method: "POST", path }).catch(() => undefined);
  const analysis = reply && parseReply(reply, analysisSchema);
  return analysis?.aborted ? undefined : analysis?.messages;
}
