import { isDefined, range } from "../../../common/collections.ts";
import { memoizeByText } from "../../../common/memoize.ts";
import type { Reply } from "../client.ts";
import { segment } from "../names.ts";
import type { AdminApi } from "./configuration.ts";
import { namesSchema } from "./namespaces.ts";

const TIMEOUT_MS = 2000;
/** How many reads an address gets for each broker that may be behind it. They overlap, so as to spread. */
const READS_EACH = 4;
const MOST_READS = 256;

/** The id of every broker that has a session in the metadata store, and so may own topics. */
export async function liveBrokers({ client, configuration }: AdminApi): Promise<string[]> {
  return (await client.get(`brokers/${segment((await configuration()).clusterName)}`, namesSchema)).sort();
}

/**
 * Makes one read of every broker, and gives by broker the replies that may be its own. A broker that is silent is left
 * out. Each is first called by name, which redirects to its own address. A proxy follows that redirect itself, and
 * cannot be told which broker to ask, so it gets enough reads to pass one to each.
 */
export async function askEach(admin: AdminApi, brokers: string[], path: string): Promise<Map<string, Reply[]>> {
  const { client, configuration } = admin;
  const cluster = segment((await configuration()).clusterName);
  const get = (path: string, base?: string): Promise<Reply | undefined> =>
    client.send({ method: "GET", path, base, timeoutMs: TIMEOUT_MS }).catch(() => undefined);
  const read = async (base: string, times: number): Promise<Reply[]> =>
    (await Promise.all(range(0, times).map(() => get(path, base)))).filter(isDefined);
  const sample = memoizeByText((base) => read(base, Math.min(READS_EACH * brokers.length, MOST_READS)));

  async function ask(broker: string): Promise<[string, Reply[]]> {
    const reached = await get(`brokers/${cluster}/${segment(broker)}/ownedNamespaces`);
    if (!reached) return [broker, []];
    const { base } = reached;
    return [broker, await (client.urls.admin.includes(base) ? sample(base) : read(base, 1))];
  }
  return new Map((await Promise.all(brokers.map(ask))).filter(([, replies]) => replies.length > 0));
}
