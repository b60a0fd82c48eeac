import type { TestContext } from "vitest";
import { divertedTopic } from "../../brokers/api/model/diverted-topics.ts";
import type { NewRecord } from "../sandbox/kafka/client.ts";
import { type KafkaLink, kafkaLink, type LinkOptions } from "./harness.ts";

/** From `key=value`, or a bare value for a record without a key. */
export function keyed(texts: string[], partition = 0): NewRecord[] {
  return texts.map((value) => ({ key: value.includes("=") ? value.split("=")[0] : null, value, partition }));
}

/** A link whose sides hold the same records, with no pod running: whatever a takes now is stranded. */
export async function parted(context: TestContext, options?: LinkOptions): Promise<KafkaLink> {
  const link = await kafkaLink(context, options);
  await link.a.client.produce(link.topic, keyed(["k0=copied"]));
  await link.start();
  await link.untilCaughtUp();
  await link.stopPods();
  return link;
}

/** Turns the link to b under the default policy, and gives its counts once all is recovered. */
export async function recover(link: KafkaLink) {
  await link.turnTo("b", "inOrder");
  await link.start();
  return link.untilRecovered();
}

export function divertedOn(link: KafkaLink, on: "a" | "b", partition = 0): Promise<string[]> {
  return link.values(on, divertedTopic(link.topic), partition);
}

export async function hasDivertedTopic({ brokers, topic }: KafkaLink): Promise<boolean> {
  return (await brokers.b.topics([divertedTopic(topic)])).size > 0;
}
