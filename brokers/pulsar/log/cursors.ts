import { isDefined } from "../../../common/collections.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { AdminApi } from "../admin/configuration.ts";
import type { PulsarClient } from "../client.ts";
import { subscriptionPath, topicPath } from "../names.ts";
import { readLog } from "./log.ts";
import { groupsOf, type PartitionStats, replicatorCursor } from "./stats.ts";

interface MessageId {
  ledgerId: number;
  entryId: number;
}

export const OLDEST: MessageId = { ledgerId: -1, entryId: -1 };

/** The `ledger:entry` up to which each cursor has consumed, by the cursor's name. */
async function readCursors(client: PulsarClient, partition: string): Promise<Map<string, string>> {
  const { cursors } = await readLog(client, partition);
  return new Map([...cursors].map(([name, { consumed }]) => [name, consumed.join(":")]));
}

function compare(left: MessageId, right: MessageId): number {
  return left.ledgerId - right.ledgerId || left.entryId - right.entryId;
}

/** The entry after the lowest of these positions. If there are none, or one is unknown, nothing counts as consumed. */
export function firstUnconsumed(consumedUpTo: (string | undefined)[]): MessageId {
  if (!consumedUpTo.every(isDefined)) return OLDEST;
  const [lowest] = consumedUpTo
    .map((text) => text.split(":").map(Number))
    .map(([ledgerId = -1, entryId = -1]) => ({ ledgerId, entryId: entryId + 1 }))
    .sort(compare);
  return lowest && lowest.ledgerId >= 0 ? lowest : OLDEST;
}

/**
 * Sets where Pulsar's replicator to `peer` starts. A replicator starts at the log's end unless it finds a subscription
 * with its own name, so this creates one. The subscription is marked as replicated only to exempt it from expiry, which
 * would lose the replicator's position.
 */
export async function placeReplicator(
  admin: AdminApi,
  partition: PartitionStats,
  peer: string,
  from: "unconsumed" | "earliest",
): Promise<void> {
  const { client } = admin;
  const configuration = await admin.configuration();
  const name = replicatorCursor(configuration, peer);
  // Pulsar would percent-encode these characters in a subscription's name, but not in the replicator's.
  if (/[^-.\w]/.test(name)) {
    const message = `Pulsar cannot be told where to start copying to ${peer}, because of a sign in the name ${name}. Use from: attach.`;
    throw new BrokerError("refused", message);
  }
  const groups = from === "unconsumed" ? groupsOf(partition, configuration) : [];
  const cursors = await readCursors(client, partition.name);
  const start = firstUnconsumed(groups.map((group) => cursors.get(group)));
  const path = subscriptionPath(partition.name, name);
  const create = (): Promise<boolean> => client.create(`${path}?replicated=true`, start);
  if (await create()) return;

  const left = (await readCursors(client, partition.name)).get(name);
  if (left !== undefined) {
    // Pulsar creates a subscription at the end and then moves it. An earlier attempt may have stopped in between.
    if (compare(firstUnconsumed([left]), start) > 0)
      await client.send({ method: "POST", path: `${path}/resetcursor`, body: start });
    return;
  }
  // Ending replication deletes the cursor but leaves its subscription in the broker's memory. Unloading clears that.
  await client.send({ method: "PUT", path: topicPath(partition.name, "/unload") });
  if (await create()) return;
  const message = `${partition.name} has a subscription ${name} with no position. If this lasts, run: pulsar-admin topics unload ${partition.name}`;
  throw new BrokerError("unavailable", message);
}
