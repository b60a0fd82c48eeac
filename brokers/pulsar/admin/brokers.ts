import { range, unique } from "../../../common/collections.ts";
import type { Reply } from "../client.ts";
import { segment } from "../names.ts";
import type { AdminApi } from "./configuration.ts";
import { namesSchema } from "./namespaces.ts";

const TIMEOUT_MS = 1000;
/** How many calls are made at once for each broker, in each round. Calls that overlap go over different connections. */
const CALLS_EACH = [1, 2, 4];
const MOST_AT_ONCE = 128;

/** The host of every broker that has a session in the metadata store, and so may own topics. */
export async function liveBrokers({ client, configuration }: AdminApi): Promise<string[]> {
  const ids = await client.get(`brokers/${segment((await configuration()).clusterName)}`, namesSchema);
  return unique(ids.map((id) => id.replace(/:\d+$/, ""))).sort();
}

/**
 * Each broker's own reply to a read, by its host. A proxy or a load balancer cannot be told which broker to ask, but a
 * broker signs its replies, so the read is repeated until each has answered. One that was not reached is left out.
 */
export async function askEach({ client }: AdminApi, brokers: string[], path: string): Promise<Map<string, Reply>> {
  const replies = new Map<string, Reply>();
  const { admin } = client.urls;
  const ask = async (index: number): Promise<void> => {
    const base = admin[index % admin.length];
    const reply = await client.send({ method: "GET", path, base, timeoutMs: TIMEOUT_MS }).catch(() => undefined);
    const from = brokers.length === 1 ? brokers[0] : reply?.headers["broker-address"];
    if (reply && typeof from === "string") replies.set(from, reply);
  };
  for (const each of CALLS_EACH) {
    if (brokers.every((it) => replies.has(it))) break;
    await Promise.all(range(0, Math.max(admin.length, Math.min(each * brokers.length, MOST_AT_ONCE))).map(ask));
  }
  return replies;
}
