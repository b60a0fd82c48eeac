import { allOf } from "../../../common/all-of.ts";
import { digest, sameJson } from "../../../common/json.ts";
import { listed } from "../../../common/text.ts";
import { BrokerError, hasCode } from "../../api/model/errors.ts";
import type { Peer } from "../../api/native.ts";
import type { AdminApi } from "../admin/configuration.ts";
import { ensureNamespace, listNamespaces, readPolicies } from "../admin/namespaces.ts";
import { journalNamespace } from "../journal.ts";
import { namespacePath } from "../names.ts";
import { type ClusterEntry, entryFor, entryPath, readEntry, roleIn } from "./cluster-entry.ts";
import { changeNote, notesNamespace, readNotes } from "./outdated-brokers.ts";

/**
 * Whether the peer's cluster entry is up to date. Also false if `register` would refuse, which then gives the reason.
 */
export async function knows(admin: AdminApi, peer: Peer): Promise<boolean> {
  try {
    const [entry] = await Promise.all([readEntry(admin.client, peer.self.name), checkDistinct(admin, peer.self.name)]);
    return entry !== undefined && sameJson(entry, { ...entry, ...entryFor(peer) });
  } catch (error) {
    if (hasCode(error, "refused")) return false;
    throw error;
  }
}

/** Writes the peer's cluster entry, unless that would break replication that Understudy does not manage. */
export async function register(admin: AdminApi, peer: Peer): Promise<void> {
  const { client } = admin;
  const { name } = peer.self;
  await checkDistinct(admin, name);
  const [entry, wanted] = [await readEntry(client, name), entryFor(peer)];
  const isOwn = !entry || (await wasWritten(admin, name, entry));
  if (entry && ![roleIn(wanted), peer.connection.login.username].includes(roleIn(entry))) {
    if (!isOwn) throw notOwn(name);
    await checkUnused(admin, name);
  }
  if (isOwn) await note(admin, { [noteOf(name, wanted)]: name });
  if (entry && entry.authenticationParameters !== wanted.authenticationParameters)
    await note(admin, await changeNote(admin, name));
  await client.send({ method: entry ? "POST" : "PUT", path: entryPath(name), body: { ...entry, ...wanted } });
}

function noteOf(peer: string, entry: ClusterEntry): string {
  return digest([peer, roleIn(entry)], 32);
}

async function wasWritten(admin: AdminApi, peer: string, entry: ClusterEntry): Promise<boolean> {
  return (await readNotes(admin))[noteOf(peer, entry)] !== undefined;
}

async function note(admin: AdminApi, body: Record<string, string>): Promise<void> {
  const namespace = await notesNamespace(admin);
  await ensureNamespace(admin, namespace);
  await admin.client.send({ method: "PUT", path: namespacePath(namespace, "/properties"), body });
}

/** Any topic may use the entry through a policy of its own, and such policies cannot be listed. */
function notOwn(peer: string): BrokerError {
  const message = `Its entry for ${peer} was not written by Understudy and has another login, which other replication may need. Let the Remote's role produce wherever that goes, then set its token in the entry with: pulsar-admin clusters update ${peer}`;
  return new BrokerError("refused", message);
}

async function checkDistinct({ client, configuration }: AdminApi, peer: string): Promise<void> {
  if ((await configuration()).clusterName === peer) {
    const message = `Both clusters call themselves ${peer}, and Pulsar tells copies apart by that name. Give one another clusterName.`;
    throw new BrokerError("refused", message);
  }
  // The peer's journal namespace is created only on the peer, so seeing it here means a shared configuration store.
  if (await readPolicies(client, journalNamespace(peer, "control"))) {
    const message = `It shares its configuration store with ${peer}, and so its permissions: neither could be fenced without the other. Give each cluster a store of its own.`;
    throw new BrokerError("refused", message);
  }
}

/** All replication to a cluster uses its one entry, and a new role would have no rights on topics outside the links. */
async function checkUnused({ client }: AdminApi, peer: string): Promise<void> {
  const namespaces = await listNamespaces(client);
  const policies = await allOf(client.limit, namespaces, (namespace) => readPolicies(client, namespace));
  const copied = namespaces.filter((_, index) => policies[index]?.replication_clusters.includes(peer));
  if (copied.length === 0) return;
  const message = `${listed(copied, 3)} already replicates to ${peer} with another login, and would stop. Let the Remote's role produce there, then set its token in the entry with: pulsar-admin clusters update ${peer}`;
  throw new BrokerError("refused", message);
}
