import type { Broker } from "../api/broker.ts";
import type { Driver } from "../api/driver.ts";
import type { ClusterInfo } from "../api/model/cluster-info.ts";
import type { Connection } from "../api/model/connection.ts";
import { KafkaAccess } from "./admin/access/access.ts";
import { declaredSchema } from "./admin/access/limits.ts";
import { tryLogin } from "./admin/access/users.ts";
import { deleteRecords } from "./admin/delete-records.ts";
import { deleteTopic } from "./admin/delete-topic.ts";
import { fillPositions } from "./admin/groups/fill-positions.ts";
import { listAllGroups } from "./admin/groups/inventory.ts";
import { readersOf } from "./admin/groups/readers.ts";
import { takesLargeEntries } from "./admin/large-entries.ts";
import { producerExpiryMs } from "./admin/producer-expiry.ts";
import { canChangeSettings } from "./admin/settings/change.ts";
import { KafkaTopics } from "./admin/topics.ts";
import { auditZones } from "./admin/zones.ts";
import { type Channel, KafkaClient } from "./client/client.ts";
import { Fetcher } from "./client/fetcher.ts";
import { Producer } from "./client/producer.ts";
import { tryProducerIds } from "./client/producer-id-trial.ts";
import { type Network, SOCKETS } from "./connection/network.ts";
import { kafkaDescription } from "./description.ts";
import { type JournalIo, KafkaJournal } from "./journal.ts";
import { END_OF_EPOCH, METADATA } from "./protocol/apis.ts";
import { FETCH, PRODUCE } from "./protocol/record-apis.ts";
import { KafkaSink } from "./sink/sink.ts";
import { KafkaSource } from "./source/source.ts";
import { sortStranded } from "./stranded/sorter.ts";

/**
 * The driver for Apache Kafka, and for brokers that speak its protocol. Its folders import only those listed before
 * them: protocol/ (pure), connection/ (one socket), client/ (one cluster), admin/, positions/, source/, sink/ and
 * stranded/.
 */
export const kafkaOver = (network: Network): Driver => ({
  ...kafkaDescription,

  connect(connection: Connection): Broker {
    const client = new KafkaClient(connection, network);
    const topics = new KafkaTopics(client);
    const access = new KafkaAccess(client, declaredSchema.parse(connection.settings));
    const ioOn = (channel: Channel): JournalIo => ({
      client,
      fetcher: new Fetcher(client, { committed: false, channel }),
      producer: new Producer(client, channel, 8),
      ensure: (spec) => topics.ensureJournal(spec),
    });
    // A flood of progress must not stand in the way of the control journal, on which a forced move depends.
    const io = { control: ioOn("admin"), progress: ioOn("progress") };
    const journals = {
      control: new KafkaJournal(io.control, "control"),
      progress: new KafkaJournal(io.progress, "progress"),
    };
    const fetcher = new Fetcher(client, { committed: true, channel: "fetch" });
    return {
      describe: () => describe(client, access),
      topics: (patterns) => topics.read(patterns),
      ensureTopic: (spec) => topics.ensure(spec),
      deleteRecords: (topic, below) => deleteRecords(client, topic, below),
      deleteTopic: (name, id) => deleteTopic(client, name, id),
      journal: (name, scope) => (scope ? new KafkaJournal(io[name], name, scope) : journals[name]),
      access,
      users: access,
      tryLogin: (login) => tryLogin(client, login),
      readers: (patterns) => readersOf(client, patterns),
      groups: { list: () => listAllGroups(client), fillPositions: (readers) => fillPositions(client, readers) },
      tryWriterIds: () => tryProducerIds(client),
      auditZones: (patterns) => auditZones(client, patterns),
      source: (refs, groups = []) => new KafkaSource(client, fetcher, refs, groups),
      sink: (refs, options) => new KafkaSink(client, refs, options),
      sortStranded: (request) => sortStranded(client, request),
      useLogin: (login) => {
        access.forgetLimits();
        client.useLogin(login);
      },
      close: async () => client.close(),
    };
  },
});

export const kafka = kafkaOver(SOCKETS);

/** A Kafka broker does not tell its release, so the description gives the protocol versions that it speaks. */
async function describe(client: KafkaClient, access: KafkaAccess): Promise<ClusterInfo> {
  const { brokers } = await client.layout([]);
  const cannotManage = await access.limits();
  const writerExpiryMs = await producerExpiryMs(client);
  return client.anyBroker(async (session) => {
    const [fetch, produce] = [(await session.pick(FETCH))?.version ?? 0, (await session.pick(PRODUCE))?.version ?? 0];
    const capabilities = {
      users: !cannotManage.users,
      acls: !cannotManage.rights,
      settings: await canChangeSettings(session),
      topicIds: ((await session.pick(METADATA))?.version ?? 0) >= 10,
      leaderEpochs: await session.pick(END_OF_EPOCH),
      zstd: fetch >= 10 && produce >= 7,
    };
    return {
      release: `Kafka protocol (Fetch ${fetch}, Produce ${produce})`,
      nodes: brokers.length,
      advertisedHosts: brokers.map(({ host }) => host),
      capabilities: Object.entries(capabilities).flatMap(([name, present]) => (present ? [name] : [])),
      writerExpiryMs,
      takesLargeEntries: await takesLargeEntries(session),
      hiddenSettings: [],
      cannotManage: { ...cannotManage, settings: capabilities.settings ? undefined : "It has no call for that." },
    };
  });
}
