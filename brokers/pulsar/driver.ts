import { printable } from "../../common/text.ts";
import type { Broker } from "../api/broker.ts";
import type { Driver } from "../api/driver.ts";
import type { ClusterInfo } from "../api/model/cluster-info.ts";
import type { Connection } from "../api/model/connection.ts";
import { BrokerError } from "../api/model/errors.ts";
import { PulsarAccess, tryLogin } from "./admin/access.ts";
import { type AdminApi, adminOf, type Configuration } from "./admin/configuration.ts";
import { namesSchema } from "./admin/namespaces.ts";
import { auditZones } from "./admin/zones.ts";
import { PulsarClient } from "./client.ts";
import { pulsarDescription } from "./description.ts";
import { PulsarJournal } from "./journal.ts";
import { LogReader } from "./log/log-reader.ts";
import { segment } from "./names.ts";
import { readEntry, urlsIn } from "./replication/cluster-entry.ts";
import { OutdatedBrokers } from "./replication/outdated-brokers.ts";
import { knows, register } from "./replication/peers.ts";
import { replicate } from "./replication/replicate.ts";
import { PulsarUpkeep } from "./replication/upkeep.ts";
import { PulsarTopics } from "./topics.ts";

const OWN_AUTHORIZER = "org.apache.pulsar.broker.authorization.PulsarAuthorizationProvider";

export const pulsar: Driver = {
  ...pulsarDescription,

  connect(connection: Connection): Broker {
    const client = new PulsarClient(connection);
    const admin = adminOf(client);
    const journals = { control: new PulsarJournal(admin, "control"), progress: new PulsarJournal(admin, "progress") };
    const logs = new LogReader(admin);
    const [topics, access] = [new PulsarTopics(admin, logs), new PulsarAccess(admin)];
    const upkeep = new PulsarUpkeep(client, logs);
    const outdated = new OutdatedBrokers(admin);
    return {
      describe: () => describe(admin, outdated),
      topics(patterns) {
        access.watch(patterns);
        return topics.read(patterns);
      },
      ensureTopic: (spec) => topics.ensure(spec),
      journal: (name) => journals[name],
      access,
      tryLogin: (login) => tryLogin(admin, login),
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

async function describe({ client, configuration }: AdminApi, outdated: OutdatedBrokers): Promise<ClusterInfo> {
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
    outdatedBrokers: await outdated.read(),
    hiddenSettings: [],
    cannotManage: { users: "A role is whatever a token names.", rights: whyNoRights(settings) },
  };
}

function whyNoRights(settings: Configuration): string | undefined {
  if (!settings.authenticationEnabled || !settings.authorizationEnabled)
    return "Pulsar checks no permissions. Set authenticationEnabled and authorizationEnabled to true.";
  if (settings.authorizationProvider !== OWN_AUTHORIZER)
    return "Pulsar has another authorizationProvider than its own, which may not heed its permissions.";
  return undefined;
}
