import { setTimeout as sleep } from "node:timers/promises";
import type { Address } from "../../api/model/connection.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { KafkaClient } from "../client/client.ts";
import type { Layout } from "../client/layout.ts";
import { isOutOfReach } from "../protocol/errors.ts";

const PATIENCE_MS = 3000;

/**
 * The answers of the brokers that can be reached, of which there must be one. A broker that is down catches up when
 * it returns, and must not block a move meanwhile.
 */
export async function askEveryBroker<T>(
  client: KafkaClient,
  ask: (broker: Layout["brokers"][number]) => Promise<T>,
): Promise<T[]> {
  const { brokers } = await client.layout([]);
  const results = await Promise.allSettled(brokers.map(ask));
  const answers = results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
  const errors = results.flatMap((result) => (result.status === "rejected" ? [result.reason] : []));
  const fatal = answers.length === 0 ? errors : errors.filter((error) => !isOutOfReach(error));
  if (fatal.length > 0) throw fatal[0];
  return answers;
}

/**
 * Waits until every reachable broker `shows` a change. Each broker applies it a moment after the controller accepts
 * it.
 */
export async function awaitEveryBroker(
  client: KafkaClient,
  what: string,
  shows: (broker: Address) => Promise<boolean>,
): Promise<void> {
  const untilMs = performance.now() + PATIENCE_MS;
  while ((await askEveryBroker(client, shows)).includes(false)) {
    if (performance.now() > untilMs) throw new BrokerError("unavailable", `A broker has not applied ${what} yet.`);
    await sleep(20);
  }
}

/** The broker to send changes to. A KRaft cluster names any broker here, which passes them on to the controller. */
export async function controllerOf(client: KafkaClient): Promise<Address> {
  const { controller, brokers } = await client.layout([]);
  const address = controller ?? brokers[0];
  if (!address) throw new BrokerError("unavailable", "The cluster lists no broker.");
  return address;
}
