import { z } from "zod";
import { splitList } from "../../../common/text.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { PulsarClient } from "../client.ts";
import { ExpiringCache } from "../expiring-cache.ts";

const KEEP_MS = 30_000;

const flag = z.string().transform((text) => text === "true");

/** Pulsar gives every value as text. The reply also contains the broker's own secrets, which this schema drops. */
const configurationSchema = z.object({
  clusterName: z.string(),
  authenticationEnabled: flag,
  authorizationEnabled: flag,
  authorizationProvider: z.string(),
  superUserRoles: z.string().transform((text) => splitList(text.replace(/^\[|\]$/g, ""))),
  allowAclChangesOnNonExistentTopics: flag.default(false),
  metadataStoreSessionTimeoutMillis: z.coerce.number().default(30_000),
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

/** The client and the broker's configuration, which every part of the driver needs. */
export interface AdminApi {
  client: PulsarClient;
  /** The runtime configuration of whichever broker answers, cached for a while. */
  configuration(): Promise<Configuration>;
}

export function adminOf(client: PulsarClient): AdminApi {
  const recent = new ExpiringCache<Configuration>(KEEP_MS);
  async function read(): Promise<Configuration> {
    const found = await client.find("brokers/configuration/runtime", configurationSchema);
    if (found) return found;
    const message = "The endpoint answers, but not with Pulsar's admin API. Give its base URL, without /admin.";
    throw new BrokerError("unavailable", message);
  }
  return { client, configuration: () => recent.get("", read) };
}
