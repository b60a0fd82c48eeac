import type { Listener, ListenerName, Properties } from "./listeners.ts";

export interface NodeLayout {
  id: number;
  dataDir: string;
  rack?: string | undefined;
  /** Set while the node only votes in the controllers' quorum. */
  isControllerOnly?: boolean;
  ports: Record<ListenerName, number>;
  /** What clients are told to dial. */
  addresses: Record<ListenerName, string>;
}

export interface ClusterLayout {
  nodes: NodeLayout[];
  listeners: Listener[];
  /** PEM files. */
  keyFile: string;
  caFile: string;
}

const SMALL_AND_QUICK: Properties = {
  "num.network.threads": 1,
  "num.io.threads": 4,
  "background.threads": 2,
  "offsets.topic.num.partitions": 3,
  "transaction.state.log.num.partitions": 3,
  "share.coordinator.state.topic.num.partitions": 3,
  "group.initial.rebalance.delay.ms": 0,
  "group.min.session.timeout.ms": 1000,
  "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
  "log.cleaner.dedupe.buffer.size": 8 * 1024 * 1024,
  "log.cleaner.backoff.ms": 250,
  "log.initial.task.delay.ms": 0,
  "log.retention.check.interval.ms": 500,
  "broker.heartbeat.interval.ms": 500,
  "broker.session.timeout.ms": 3000,
};

/**
 * For benchmarks: Kafka's own threads and intervals, since the sandbox's brokers look through every log twice a second.
 * The session is longer than Kafka's, because a broker shares its cores with the load.
 */
export const AS_DEPLOYED: Properties = {
  "num.network.threads": 3,
  "log.retention.check.interval.ms": 300_000,
  "log.cleaner.backoff.ms": 15_000,
  "broker.session.timeout.ms": 60_000,
};

/** The text of one node's server.properties. Those of `cluster.nodes` are controllers as well as brokers. */
export function serverProperties(cluster: ClusterLayout, node: NodeLayout, overrides: Properties): string {
  const replicas = Math.min(cluster.nodes.length, 3);
  const isVoter = cluster.nodes.includes(node);
  const inSync = Math.max(replicas - 1, 1);
  const properties: Properties = {
    "process.roles": node.isControllerOnly ? "controller" : isVoter ? "broker,controller" : "broker",
    "node.id": node.id,
    ...(node.rack && { "broker.rack": node.rack }),
    "log.dirs": node.dataDir,
    "controller.quorum.voters": cluster.nodes.map(({ id, addresses }) => `${id}@${addresses.controller}`).join(),
    "default.replication.factor": replicas,
    "min.insync.replicas": inSync,
    "offsets.topic.replication.factor": replicas,
    "transaction.state.log.replication.factor": replicas,
    "transaction.state.log.min.isr": inSync,
    "share.coordinator.state.topic.replication.factor": replicas,
    "share.coordinator.state.topic.min.isr": inSync,
    "auto.create.topics.enable": false,
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:admin",
    ...network(cluster, node, isVoter),
    ...SMALL_AND_QUICK,
    ...overrides,
  };
  return Object.entries(properties)
    .map(([name, value]) => `${name}=${String(value).replaceAll("\\", "\\\\")}\n`)
    .join("");
}

function network(
  { listeners, keyFile, caFile }: ClusterLayout,
  { ports, addresses, isControllerOnly }: NodeLayout,
  isVoter: boolean,
): Properties {
  const own = listeners.filter(({ name }) => (name === "controller" ? isVoter : !isControllerOnly));
  const list = (some: Listener[], rest: (listener: Listener) => string) =>
    some.map((listener) => `${listener.name.toUpperCase()}:${rest(listener)}`).join();
  const perListener = listeners.flatMap(({ name, properties }) =>
    Object.entries(properties).map(([key, value]) => [`listener.name.${name.toLowerCase()}.${key}`, value]),
  );
  return {
    listeners: list(own, ({ name }) => `//127.0.0.1:${ports[name]}`),
    "advertised.listeners": list(own, ({ name }) => `//${addresses[name]}`),
    "listener.security.protocol.map": list(listeners, ({ protocol }) => protocol),
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "INTERNAL",
    "sasl.mechanism.controller.protocol": "PLAIN",
    "sasl.mechanism.inter.broker.protocol": "PLAIN",
    "ssl.keystore.type": "PEM",
    "ssl.keystore.location": keyFile,
    "ssl.truststore.type": "PEM",
    "ssl.truststore.location": caFile,
    ...Object.fromEntries(perListener),
  };
}
