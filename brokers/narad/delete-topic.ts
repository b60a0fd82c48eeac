import { hasCode } from "../api/errors.ts";
import { type NaradClient, topicPath } from "./client.ts";
import { readTopic } from "./topics.ts";

export async function deleteTopic(client: NaradClient, name: string, id: string): Promise<void> {
  try {
    await readTopic(client, { name, id });
  } catch (error) {
    if (hasCode(error, "topicMissing") || hasCode(error, "topicReplaced")) return;
    throw error;
  }
  await client.expect({ method: "DELETE", path: topicPath(name) }, 204, 404);
}
