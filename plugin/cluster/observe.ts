import { isDefined, unique } from "../../common/collections.ts";
import type { Known } from "../../common/known.ts";
import { messageOf, printable } from "../../common/text.ts";
import { hasStatus } from "../../kube/errors.ts";
import { Failure } from "../cli/exit.ts";
import { type Lease, livenessOf } from "../model/liveness.ts";
import { pick } from "../model/resources.ts";
import type { Snapshot } from "../model/snapshot.ts";
import type { Kinds, UnderstudyKind } from "./api.ts";
import type { Session } from "./session.ts";

const LEASE = "understudy";
const USUAL_NAMESPACE = "understudy-system";

/** Reads every kind at once. Only the plans must be readable, so that a move needs no right to read anything else. */
export async function observe(session: Session, everywhere = false): Promise<Snapshot> {
  const unread: string[] = [];
  const optional = <K extends UnderstudyKind>(kind: K): Promise<Kinds[K][]> =>
    listAll(session, kind, everywhere).catch((error: unknown) => {
      unread.push(`The ${kind}s could not be read: ${printable(messageOf(error))}`);
      return [];
    });
  const [plans, links, clusters, remotes, leases] = await Promise.all([
    listAll(session, "FailoverPlan", everywhere),
    optional("ReplicationLink"),
    optional("Cluster"),
    optional("Remote"),
    findLeases(session),
  ]);
  const nowMs = session.api.nowMs();
  return { nowMs, plans, links, clusters, remotes, operator: livenessOf(leases, links, nowMs), unread: unread.sort() };
}

export function listAll<K extends UnderstudyKind>(session: Session, kind: K, everywhere = false): Promise<Kinds[K][]> {
  return session.api.list(kind, everywhere ? undefined : session.namespace).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
    throw new Failure("error", `Understudy is not installed in ${session.context}: it has no ${kind} resource.`);
  });
}

export async function find<K extends UnderstudyKind>(
  session: Session,
  kind: K,
  name: string | undefined,
): Promise<Kinds[K]> {
  return pick(kind, await listAll(session, kind), name, whereOf(session));
}

export function whereOf({ namespace, context }: Session, everywhere = false): string {
  return `in ${everywhere ? "any namespace" : `namespace ${namespace}`} of ${context}`;
}

/** The operator's Leases: from every namespace if the user may list them all, or else from the likely namespaces. */
export async function findLeases({ api, namespace, flags }: Session): Promise<Known<Lease[]>> {
  const given = flags["operator-namespace"];
  const all = given ? undefined : await api.list("Lease", undefined, `metadata.name=${LEASE}`).catch(() => undefined);
  if (all) return { value: all };
  const guesses = given ? [given] : unique([USUAL_NAMESPACE, namespace]);
  const read = guesses.map((it) => api.get("Lease", { namespace: it, name: LEASE }).catch(() => undefined));
  const value = (await Promise.all(read)).filter(isDefined);
  if (value.length > 0) return { value };
  return { unknown: `Its Lease could not be read in ${printable(guesses.join(" or "))} (see --operator-namespace)` };
}
