import { isDefined } from "../../../common/collections.ts";
import { BrokerError } from "../../api/errors.ts";
import type { Admin } from "../admin/configuration.ts";
import type { PulsarClient } from "../client.ts";
import { subscriptionPath, topicPath } from "../names.ts";
import { groupsOf, type Partition, replicatorCursor } from "../replication/stats.ts";
import { readLog } from "./log.ts";

interface Position {
  ledgerId: number;
  entryId: number;
}

export const OLDEST: Position = { ledgerId: -1, entryId: -1 };

/** By name, the `ledger:entry` up to which each has consumed. */
async function readCursors(client: PulsarClient, partition: string): Promise<Map<string, string>> {
  const { cursors } = await readLog(client, partition);
  return new Map([...cursors].map(([name, { consumed }]) => [name, consumed.join(":")]));
}

function compare(left: Position, right: Position): number {
  return left.ledgerId - right.ledgerId || left.entryId - right.entryId;
}

/** The entry after the lowest of these positions. With none, or one that is not known, nothing counts as consumed. */
export function firstUnconsumed(consumedUpTo: (string | undefined)[]): Position {
  if (!consumedUpTo.every(isDefined)) return OLDEST;
  const [lowest] = consumedUpTo
    .map((text) => text.split(":").map(Number))
    .map(([ledgerId = -1, entryId = -1]) => ({ ledgerId, entryId: entryId + 1 }))
    .sort(compare);
  return lowest && lowest.ledgerId >= 0 ? lowest : OLDEST;
}

/**
 * A replicator starts at the end, unless it finds a subscription of its name. That one is marked as replicated only to
 * spare it from expiry, which would take the replicator's position with it.
 */
export async function placeReplicator(
  admin: Admin,
  partition: Partition,
  peer: string,
  from: "unconsumed" | "earliest",
): Promise<void> {
  const { client } = admin;
  const configuration = await admin.configuration();
  const name = replicatorCursor(configuration, peer);
  // A subscription's name would be encoded, and the replicator's is not.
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
    // Pulsar makes it at the end and then moves it, and an earlier try may have got no further.
    if (compare(firstUnconsumed([left]), start) > 0)
      await client.send({ method: "POST", path: `${path}/resetcursor`, body: start });
    return;
  }
  // Ending replication deletes the cursor, and leaves its subscription in the broker's memory.
  await client.send({ method: "PUT", path: topicPath(partition.name, "/unload") });
  if (await create()) return;
  const message = `${partition.name} has a subscription ${name} with no position. If this lasts, run: pulsar-admin topics unload ${partition.name}`;
  throw new BrokerError("unavailable", message);
}
