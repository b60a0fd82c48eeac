import type { KafkaClient } from "../client/client.ts";
import { DELETE_TOPICS } from "../protocol/apis.ts";
import { check } from "../protocol/errors.ts";
import { controllerOf } from "./every-broker.ts";

const TIMEOUT_MS = 4000;

/** Does nothing unless the topic of that name has this id. */
export async function deleteTopic(client: KafkaClient, name: string, id: string): Promise<void> {
  const topic = (await client.layout([name])).topics.get(name);
  if (topic?.id !== id) return;
  const reply = await client.session(await controllerOf(client)).call(DELETE_TOPICS, [{ name }], TIMEOUT_MS);
  check(reply.responses, `delete ${name}`, "UNKNOWN_TOPIC_OR_PARTITION");
  client.forgetLayout();
}
