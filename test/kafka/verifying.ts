import { setTimeout as sleep } from "node:timers/promises";
import { divertedTopic } from "../../brokers/api/model/diverted-topics.ts";
import { kafka } from "../../brokers/kafka/driver.ts";
import { openLogReader } from "../../brokers/log-readers.ts";
import { required } from "../../common/required.ts";
import { ordersOf } from "../../operator/decide/link/inspect/verification/orders.ts";
import type { PairedLink } from "../../operator/decide/link/model/input.ts";
import { both } from "../../verifier/logs/sides.ts";
import { Verifier } from "../../verifier/verifier.ts";
import { writersOn } from "../../verifier/writers.ts";
import { signingKey } from "../support/signing.ts";
import type { KafkaLink } from "./harness.ts";

const NAMES = ["a", "b"] as const;

/** As much of the operator's input as a verifier's orders follow from. The administrators' logins count as given. */
async function inputOf(link: KafkaLink): Promise<PairedLink> {
  const { topic, spec, brokers } = link;
  const sideOf = async (name: "a" | "b") => ({
    name,
    broker: { traits: kafka.traits, connection: link[name].connection },
    facts: {
      topics: await brokers[name].topics([topic, divertedTopic(topic)]),
      progress: await brokers[name].journal("progress").read(),
    },
  });
  return {
    link: { metadata: { namespace: "test", name: topic }, spec: { ...spec, groups: link.record().settings.groups } },
    pair: await Promise.all(NAMES.map(sideOf)),
    credentials: { given: new Map(NAMES.map((name) => [name, { login: link[name].connection.login }])) },
  } as unknown as PairedLink;
}

/** Runs the verifier in this process, on the orders that the operator would give it. */
export async function verifyLink(
  link: KafkaLink,
  { waitSeconds = 30, sample }: { waitSeconds?: number; sample?: number } = {},
) {
  const record = { ...link.record(), ownJournal: { topic: "unused" } };
  const run = { input: await inputOf(link), record, asked: { time: "", waitSeconds, sample } };
  const orders = required(ordersOf(run, "run", signingKey), "the verifier's orders");
  const readers = both((role) => openLogReader(orders[role].connection, writersOn(orders, role)));
  const verifier = new Verifier(orders, readers, { nowMs: Date.now, sleep });
  try {
    return { ...(await verifier.run()), compared: verifier.progress().compared };
  } finally {
    for (const reader of Object.values(readers)) reader.close();
  }
}
