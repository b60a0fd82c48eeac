import { printable } from "../../common/text.ts";
import type { Broker, ClusterInfo, Connection, Driver } from "../api/broker.ts";
import { BrokerError } from "../api/errors.ts";
import { addressOf } from "../net/http.ts";
import { NO_USERS, PulsarAccess } from "./admin/access.ts";
import { type Admin, adminOf, type Configuration } from "./admin/configuration.ts";
import { namesSchema } from "./admin/namespaces.ts";
import { canGrant } from "./admin/permissions.ts";
import { standbyRetentionMs, standbySettings } from "./admin/settings.ts";
import { PulsarTopics } from "./admin/topics.ts";
import { auditZones } from "./admin/zones.ts";
import { PulsarClient } from "./client.ts";
import { pulsarUrls } from "./endpoints.ts";
import { PulsarJournal } from "./journal.ts";
import { LogReader } from "./log/log-reader.ts";
import { fullName, segment } from "./names.ts";
import { readEntry, urlsIn } from "./replication/cluster-entry.ts";
import { knows, register } from "./replication/peers.ts";
import { replicate } from "./replication/replicate.ts";
import { PulsarUpkeep } from "./replication/upkeep.ts";

const OWN_AUTHORIZER = "org.apache.pulsar.broker.authorization.PulsarAuthorizationProvider";

export const pulsar: Driver = {
  traits: {
    log: true,
    copying: "native",
    marksOrigin: true,
    logins: ["token"],
    fullName,
    canGrant,
    defaultLanes: 1,
    defaultStart: "earliest",
    defaultStranded: "deliver",
    // Retention is for what has been consumed. What is not yet copied is kept without it.
    minimumRetentionMs: 0,
    advisedRetentionMs: 0,
    internalTopics: [],
    writerGrants: [],
    standbySettings,
    standbyRetentionMs,
  },

  addresses(connection) {
    const { admin, bookies } = pulsarUrls(connection);
    return { endpoints: admin.map((text) => ({ text, ...addressOf(text) })), others: bookies.map(addressOf) };
  },

  connect(connection: Connection): Broker {
    const client = new PulsarClient(connection);
    const admin = adminOf(client);
    const journals = { control: new PulsarJournal(admin, "control"), progress: new PulsarJournal(admin, "progress") };
    const logs = new LogReader(admin);
    const [topics, access] = [new PulsarTopics(admin, logs), new PulsarAccess(admin)];
    const upkeep = new PulsarUpkeep(client, logs);
    return {
      describe: () => describe(admin),
      topics(patterns) {
        access.watch(patterns);
        return topics.read(patterns);
      },
      ensureTopic: (spec) => topics.ensure(spec),
      journal: (name) => journals[name],
      access,
      readers: (patterns) => topics.readers(patterns),
      auditZones: (patterns) => auditZones(admin, patterns),
      native: {
        knows: (peer) => knows(admin, peer),
        register: (peer) => register(admin, peer),
        replicate: (order) => replicate(admin, order),
        upkeep: (order) => upkeep.carryOut(order),
      },
      useLogin: (login) => {
        client.login = login;
      },
      close: () => client.close(),
    };
  },
};

async function describe({ client, configuration }: Admin): Promise<ClusterInfo> {
  const settings = await configuration();
  const name = settings.clusterName;
  if (!settings.systemTopicEnabled || !settings.topicLevelPoliciesEnabled) {
    const message = "Topics are replicated one by one. Set systemTopicEnabled and topicLevelPoliciesEnabled to true.";
    throw new BrokerError("refused", message);
  }
  const [version, brokers, entry] = await Promise.all([
    client.send({ method: "GET", path: "brokers/version" }),
    client.get(`brokers/${segment(name)}`, namesSchema),
    readEntry(client, name),
  ]);
  return {
    release: `Pulsar ${printable(version.body.toString(), 40)}`,
    nodes: brokers.length,
    capabilities: settings.enableReplicatedSubscriptions ? ["replicatedSubscriptions"] : [],
    self: { name, urls: urlsIn(entry) },
    hiddenSettings: [],
    cannotManage: { users: NO_USERS, rights: whyNoRights(settings) },
  };
}

function whyNoRights(settings: Configuration): string | undefined {
  if (!settings.authenticationEnabled || !settings.authorizationEnabled)
    return "Pulsar checks no permissions. Set authenticationEnabled and authorizationEnabled to true.";
  if (settings.authorizationProvider !== OWN_AUTHORIZER)
    return "Pulsar has another authorizationProvider than its own, which may not heed its permissions.";
  return undefined;
}
