import { z } from "zod";
import { splitList } from "../../../common/text.ts";
import { BrokerError } from "../../api/errors.ts";
import type { PulsarClient } from "../client.ts";
import { Recent } from "../log/recent.ts";

const KEEP_MS = 30_000;

const flag = z.string().transform((text) => text === "true");

/** Every value comes as text. The reply also holds the broker's own secrets, which go no further than this. */
const configurationSchema = z.object({
  clusterName: z.string(),
  authenticationEnabled: flag,
  authorizationEnabled: flag,
  authorizationProvider: z.string(),
  superUserRoles: z.string().transform((text) => splitList(text.replace(/^\[|\]$/g, ""))),
  allowAclChangesOnNonExistentTopics: flag.default(false),
  systemTopicEnabled: flag,
  topicLevelPoliciesEnabled: flag,
  enableReplicatedSubscriptions: flag,
  createTopicToRemoteClusterForReplication: flag.default(false),
  replicatorPrefix: z.string(),
  brokerReplicationInactiveThresholdSeconds: z.coerce.number().default(0),
  bookkeeperClientRackawarePolicyEnabled: flag,
  bookkeeperClientRegionawarePolicyEnabled: flag,
  bookkeeperClientEnforceMinNumRacksPerWriteQuorum: flag.default(false),
  bookkeeperClientMinNumRacksPerWriteQuorum: z.coerce.number().default(2),
});
export type Configuration = z.infer<typeof configurationSchema>;

/** What every part of the driver works with. */
export interface Admin {
  client: PulsarClient;
  /** Of the broker that answers. */
  configuration(): Promise<Configuration>;
}

export function adminOf(client: PulsarClient): Admin {
  const recent = new Recent<Configuration>(KEEP_MS);
  async function read(): Promise<Configuration> {
    const found = await client.find("brokers/configuration/runtime", configurationSchema);
    if (found) return found;
    const message = "The endpoint answers, but not with Pulsar's admin API. Give its base URL, without /admin.";
    throw new BrokerError("unavailable", message);
  }
  return { client, configuration: () => recent.get("", read) };
}
