import { allOf } from "../../common/all-of.ts";
import { sameJson } from "../../common/json.ts";
import { listed } from "../../common/text.ts";
import { BrokerError, hasCode } from "../errors.ts";
import type { Peer } from "../native.ts";
import { entryFor, entryPath, haveSameRole, readEntry } from "./cluster-entry.ts";
import type { Admin } from "./configuration.ts";
import { journalNamespace } from "./journal.ts";
import { listNamespaces, readPolicies } from "./namespaces.ts";

/** False also where `register` would refuse, which then gives the reason. */
export async function knows(admin: Admin, peer: Peer): Promise<boolean> {
  try {
    const [entry] = await Promise.all([readEntry(admin.client, peer.self.name), checkApart(admin, peer.self.name)]);
    return entry !== undefined && sameJson(entry, { ...entry, ...entryFor(peer) });
  } catch (error) {
    if (hasCode(error, "refused")) return false;
    throw error;
  }
}

export async function register(admin: Admin, peer: Peer): Promise<void> {
  const { client } = admin;
  const { name } = peer.self;
  await checkApart(admin, name);
  const [entry, wanted] = [await readEntry(client, name), entryFor(peer)];
  if (entry && !haveSameRole(entry, wanted)) await checkUnused(admin, name);
  await client.send({ method: entry ? "POST" : "PUT", path: entryPath(name), body: { ...entry, ...wanted } });
}

async function checkApart({ client, configuration }: Admin, peer: string): Promise<void> {
  if ((await configuration()).clusterName === peer) {
    const message = `Both clusters call themselves ${peer}, and Pulsar tells copies apart by that name. Give one another clusterName.`;
    throw new BrokerError("refused", message);
  }
  // Only the peer's own operator connection makes this namespace, and only there.
  if (await readPolicies(client, journalNamespace(peer, "control"))) {
    const message = `It shares its configuration store with ${peer}, and so its permissions: neither could be fenced without the other. Give each cluster a store of its own.`;
    throw new BrokerError("refused", message);
  }
}

/** All replication to a cluster uses its one entry, and a new role has no rights on what is none of a link's. */
async function checkUnused({ client }: Admin, peer: string): Promise<void> {
  const namespaces = await listNamespaces(client);
  const policies = await allOf(client.limit, namespaces, (namespace) => readPolicies(client, namespace));
  const copied = namespaces.filter((_, index) => policies[index]?.replication_clusters.includes(peer));
  if (copied.length === 0) return;
  const message = `${listed(copied, 3)} already replicates to ${peer} with another login, and would stop. Let the Remote's role produce there, then set its token in the entry with: pulsar-admin clusters update ${peer}`;
  throw new BrokerError("refused", message);
}
