import { counted, listed } from "../../../common/text.ts";
import type { Cluster, ClusterStatus } from "../../../crds/schema/cluster.ts";
import type { Remote } from "../../../crds/schema/remote.ts";
import { type Outcome, ready, stalled, waiting } from "../model/conditions.ts";
import type { Action, Decision, ReadRequest } from "../model/decision.ts";
import { awaitedDependants } from "../model/removal.ts";
import type { BrokerFacts, Side } from "../model/side.ts";
import { objectKey, SITE_PROBE } from "../model/site-objects.ts";
import { IDENTITY_KEY, identityOf, pinnedIdentity, unreadSite } from "./health.ts";
import { decideZones } from "./zones.ts";

export interface ClusterInput {
  cluster: Cluster;
  /** Even if other resources may not act on them. */
  facts: BrokerFacts | undefined;
  problem: Outcome | undefined;
  site: Side["site"];
  siteRefusal?: Side["siteRefusal"];
  remotes: Remote[];
  /** The names and patterns of every link that copies from or to it. */
  linkedTopics: string[];
  newIdentity: string;
  deletingForMs: number | undefined;
}

export function decideCluster({
  cluster,
  facts,
  problem,
  site,
  siteRefusal,
  remotes,
  linkedTopics,
  newIdentity,
  deletingForMs,
}: ClusterInput): Decision<ClusterStatus> {
  const on = cluster.metadata.name;
  const { release, nodes, capabilities } = cluster.status ?? {};
  const identity = pinnedIdentity(cluster) ?? identityOf(facts) ?? cluster.status?.identity;
  const info = facts?.hasJournals ? facts.info : { release, nodes, capabilities };
  const status = { identity, release: info.release, nodes: info.nodes, capabilities: info.capabilities };
  const readRequest: ReadRequest = { clusters: [on], objects: [SITE_PROBE] };

  if (deletingForMs !== undefined) {
    const awaited = awaitedDependants(remotes, deletingForMs, 35_000);
    const deletionMessage =
      awaited.length > 0 ? undefined : "Left on the broker: its topics, its users and the two journal topics.";
    return {
      outcome: waiting("Deleting", `Waiting for Remote ${listed(awaited)}.`),
      status,
      readRequest,
      actions: [],
      deletionMessage,
    };
  }

  const actions: Action[] = [];
  if (facts && problem?.reason === "Preparing") {
    actions.push(
      facts.hasJournals
        ? { do: "journal", on, key: IDENTITY_KEY, value: newIdentity, ifVersion: 0 }
        : { do: "createJournals", on },
    );
  }
  let siteProblem: Outcome | undefined;
  if (siteRefusal) siteProblem = stalled("DestinationRefused", siteRefusal);
  else if (!site.value?.objects.has(objectKey(SITE_PROBE))) {
    const message = site.unknown ?? site.value.unusable?.get(objectKey(SITE_PROBE)) ?? unreadSite(on);
    siteProblem = waiting(message === unreadSite(on) ? "Connecting" : "SiteUnreachable", message);
  }
  const { users, rights } = facts?.info.cannotManage ?? {};
  const message = [
    `${status.release}, ${counted(status.nodes ?? 0, "node")}.`,
    ...(users ? [`Its users cannot be managed. ${users}`] : []),
    ...(rights ? [`Its rights cannot be managed. ${rights}`] : []),
  ].join(" ");
  const zones = decideZones({ facts, problem, linkedTopics });
  return {
    outcome: problem ?? siteProblem ?? ready("Reachable", message),
    findings: [zones.finding],
    status: { ...status, ...zones.status },
    readRequest: { ...readRequest, audited: linkedTopics },
    actions,
  };
}
