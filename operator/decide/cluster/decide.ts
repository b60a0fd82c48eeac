import { IDENTITY_KEY } from "../../../brokers/api/identity.ts";
import { entryValue } from "../../../brokers/api/journal.ts";
import { required } from "../../../common/required.ts";
import { counted, listed } from "../../../common/text.ts";
import type { Cluster, ClusterStatus } from "../../../crds/schema/cluster.ts";
import type { Remote } from "../../../crds/schema/remote.ts";
import { linkRecordKey, linkRecordSchema } from "../../../pod-contract/link-record.ts";
import { type Outcome, ready, stalled, waiting } from "../model/conditions.ts";
import type { Action, Decision, ReadRequest } from "../model/decision.ts";
import { identityOf } from "../model/identity.ts";
import { awaitedDependants } from "../model/removal.ts";
import type { BrokerFacts, Side } from "../model/side.ts";
import { objectKey, SITE_PROBE } from "../model/site-objects.ts";
import { pinnedIdentity, unreadSite } from "./health.ts";
import { decideSiteLogin, type SiteLogin } from "./site-login.ts";
import { type Discovery, discover, leftPaused, type StrimziInput } from "./strimzi/discover.ts";
import { decideZones } from "./zones.ts";

/** Everything that a decision about a Cluster depends on. */
export interface ClusterInput {
  cluster: Cluster;
  /**
   * The last facts that were read, even if `problem` forbids other resources to act on them. Present if there is no
   * problem.
   */
  facts: BrokerFacts | undefined;
  problem: Outcome | undefined;
  site: Side["site"];
  siteRefusal?: Side["siteRefusal"];
  siteLogin?: SiteLogin | undefined;
  /** Present if the Cluster has `spec.strimzi`. */
  strimzi?: StrimziInput | undefined;
  remotes: Remote[];
  /** The topic names and patterns of every link that copies from or to this Cluster. */
  linkedTopics: string[];
  /** A fresh random id, for the decision to journal if the cluster has no identity yet. */
  newIdentity: string;
  deletingForMs: number | undefined;
}

/** Longer than a deleted Remote takes to give up cleaning its clusters. */
const AWAIT_REMOTES_MS = 35_000;

/** Sets up a new cluster's journals and identity, and reports whether its broker and its site can be used. */
export function decideCluster(input: ClusterInput): Decision<ClusterStatus> {
  const { cluster, linkedTopics, deletingForMs } = input;
  const status = describeBroker(input);
  const readRequest: ReadRequest = { clusters: [cluster.metadata.name], objects: [SITE_PROBE] };

  if (deletingForMs !== undefined) {
    const awaited = awaitedDependants(input.remotes, deletingForMs, AWAIT_REMOTES_MS);
    const left = [
      "Left on the broker: its topics, its users and the two journal topics.",
      ...leftPaused(input.strimzi),
    ];
    const deletionMessage = awaited.length > 0 ? undefined : left.join(" ");
    const outcome = waiting("Deleting", `Waiting for Remote ${listed(awaited)}.`);
    return { outcome, status, readRequest, actions: [], deletionMessage };
  }

  const zones = decideZones(input);
  const login = decideSiteLogin(cluster, input.site, input.siteLogin);
  const discovery = input.strimzi ? discover(cluster, input.strimzi) : { notes: [] };
  return {
    outcome: outcomeOf(input, login.problem ?? siteProblem(input), discovery),
    secret: discovery.secret,
    conditions: [zones.condition, ...(zones.spareCapacity ? [zones.spareCapacity] : []), ...login.conditions],
    status: { ...status, ...zones.status, ...login.status },
    readRequest: { ...readRequest, audited: linkedTopics.length > 0 ? [...linkedTopics, ...linkJournals(input)] : [] },
    actions: preparation(input),
  };
}

/** The progress journals of this namespace's links that copy to the cluster. No planned move runs without its link's. */
function linkJournals({ cluster: { metadata }, facts }: ClusterInput): string[] {
  const prefix = linkRecordKey(`${metadata.namespace}/`);
  return [...(facts?.control.values() ?? [])]
    .flatMap((entry) => (entry.key.startsWith(prefix) ? (entryValue(entry, linkRecordSchema) ?? []) : []))
    .filter(({ flow, deletedAtMs }) => flow.to === metadata.name && deletedAtMs === undefined)
    .flatMap(({ ownJournal }) => ownJournal?.topic ?? [])
    .sort();
}

function outcomeOf({ facts, problem }: ClusterInput, ofSite: Outcome | undefined, discovery: Discovery): Outcome {
  // Until a Kafka resource has been found its brokers cannot be dialled, so what hides it is the cause to show.
  if (discovery.problem && (!problem || problem.reason === "Connecting")) return ofSite ?? discovery.problem;
  const outcome = problem ?? ofSite ?? reachable(required(facts, "a usable broker's facts").info);
  const notes = discovery.problem ? [discovery.problem.message] : discovery.notes;
  return { ...outcome, message: [outcome.message, ...notes].join(" ") };
}

/** Keeps what the status last said while the broker cannot be read. */
function describeBroker({ cluster, facts }: ClusterInput): ClusterStatus {
  const identity = pinnedIdentity(cluster) ?? identityOf(facts) ?? cluster.status?.identity;
  const { release, nodes, capabilities } = facts?.hasJournals ? facts.info : (cluster.status ?? {});
  return { identity, release, nodes, capabilities };
}

/** A new cluster gets its journals first, and then its identity. */
function preparation({ cluster, facts, problem, newIdentity }: ClusterInput): Action[] {
  if (!facts || problem?.reason !== "Preparing") return [];
  const on = cluster.metadata.name;
  if (!facts.hasJournals) return [{ do: "createJournals", on }];
  return [{ do: "journal", on, key: IDENTITY_KEY, value: newIdentity, ifVersion: 0 }];
}

function siteProblem({ cluster, site, siteRefusal }: ClusterInput): Outcome | undefined {
  if (siteRefusal) return stalled("DestinationRefused", siteRefusal);
  if (site.unknown !== undefined) return waiting(site.isUnread ? "Connecting" : "SiteUnreachable", site.unknown);
  const probe = objectKey(SITE_PROBE);
  if (site.value.objects.has(probe)) return undefined;
  const refusal = site.value.unusable?.get(probe);
  if (refusal !== undefined) return waiting("SiteUnreachable", refusal);
  return waiting("Connecting", unreadSite(cluster.metadata.name));
}

function reachable({ release, nodes, cannotManage }: BrokerFacts["info"]): Outcome {
  const sentences = [`${release}, ${counted(nodes, "node")}.`];
  if (cannotManage?.users) sentences.push(`Its users cannot be managed. ${cannotManage.users}`);
  if (cannotManage?.rights) sentences.push(`Its rights cannot be managed. ${cannotManage.rights}`);
  return ready("Reachable", sentences.join(" "));
}
