import { unique } from "../../../../common/collections.ts";
import { listed } from "../../../../common/text.ts";
import { type LinkRecord, linkedTopicNames } from "../../../../pod-contract/link-record.ts";
import { reachesTopics } from "../../model/rights/application.ts";
import { isReplicatorUser } from "../../model/rights/replicator-users.ts";
import { otherSide } from "../../model/side.ts";
import type { PairedLink } from "../model/input.ts";
import type { Risk } from "../model/risk.ts";

/** The standby's nodes that let an application into the link's topics by grants which the cluster has revoked. */
export function staleNodes({ pair }: PairedLink, record: LinkRecord): Risk[] {
  const { name, facts } = otherSide(pair, record.serving);
  return (facts?.rights.staleNodes ?? []).flatMap(({ node, grants }): Risk[] => {
    const topics = linkedTopicNames(record);
    const open = grants.filter((grant) => reachesTopics(topics, grant) && !isReplicatorUser(grant.user));
    if (open.length === 0) return [];
    const users = listed(unique(open.map(({ user }) => user)).sort());
    const message = `${node} is behind the other nodes of ${name}, and lets ${users} past the fence. What they write there is stranded, and recovered. A node that has restarted catches up in about 10 s; if this lasts, check that it can reach the others.`;
    return [{ reason: "NodeNotFenced", subject: node, message }];
  });
}
