import type { Login } from "../../brokers/api/model/connection.ts";
import type { Release } from "./narad/start.ts";
import type { Authority } from "./pki.ts";
import type { ServerProcess } from "./process.ts";
import type { TcpProxy } from "./proxy.ts";
import type { Progress } from "./tools/progress.ts";

/** All that differs between brokers in the sandbox, but for the shop's clients in apps/<name>/. */
export interface SandboxDriver {
  name: string;
  /** Whether `startBroker` heeds `nodes`. */
  hasSeveralNodes?: true;
  startBroker(options: BrokerOptions): Promise<Broker>;
  /** Creates the shop's topic, and its user with the rights to produce and consume. */
  admitShop(broker: Broker, account: ShopAccount): Promise<void>;
}

export interface BrokerOptions {
  /** Holds the broker's data and log. */
  dir: string;
  name: string;
  authority: Authority;
  /** How many nodes make up the broker. Omitted: one. */
  nodes?: number;
  /** The release of the real broker. Omitted: the one that the sandbox pins. */
  version?: string;
  /** The name in `url` and in the certificate, which must resolve to loopback here. Omitted: localhost. */
  host?: string;
  /** Asks for Narad's stand-in, speaking this release's API. */
  release?: Release;
  progress?: Progress;
}

export interface Broker {
  /** Says whether this is the real broker, for reports. */
  description: string;
  /** As the operator and the applications reach it: over TLS, through the proxies. For Kafka, a list of host:port. */
  url: string;
  /** Without TLS, and never cut or delayed. */
  directUrl: string;
  admin: Login;
  /** Where a login cannot be made up: one that both regions' brokers accept. Replicators are then given theirs. */
  issueLogin?(username: string): Login;
  /** The driver's own block of its Cluster's spec. */
  settings?: Record<string, string | string[]>;
  proxies: TcpProxy[];
  /** Where brokers copy by themselves, the one of `proxies` that the other region's dials. It fails with either region. */
  inbound?: TcpProxy;
  /** All of its nodes at once. Absent unless they are children of this process. */
  process?: ServerProcess;
  /** Absent unless it has several nodes. */
  nodeFaults?: NodeFaults;
  stop(): Promise<void>;
}

/** Ends a fault, and resolves once every node is in sync again. */
export type Mend<Result = void> = () => Promise<Result>;

/** What can befall a broker of several nodes. Each resolves once the fault has begun. A driver omits what it cannot do. */
export interface NodeFaults {
  /** Stops each node gracefully and starts it again, one at a time. */
  rollingRestart?(): Promise<Mend>;
  /** Gives every partition another leader, again and again until it is mended. */
  changeLeaders?(): Promise<Mend>;
  /** Kills one node. On Narad its partitions have no other copy, and on Pulsar it is a broker. */
  killNode?(): Promise<Mend>;
  /** Kills one of Pulsar's bookies. */
  killBookie?(): Promise<Mend>;
  /** Has the broker move one node's partitions to the others. Mending waits until one has moved. */
  movePartitions?(): Promise<Mend>;
  /** Freezes the node that leads the fewest partitions. */
  stallFollower?(): Promise<Mend>;
  /**
   * Lets one node fall behind while the others take writes. The function that it gives kills those others, and mending
   * makes the node that fell behind the leader of everything.
   */
  prepareUncleanElection?(): Promise<() => Promise<Mend<LostRecords>>>;
}

export interface HeldRecord {
  key?: string;
  /** Null is a tombstone. */
  value: string | null;
}

/** By topic, the records that a broker gave its readers before an unclean election, and no longer has after it. */
export type LostRecords = Record<string, HeldRecord[]>;

export interface ShopAccount extends Login {
  topic: string;
  partitions: number;
  retentionMs: number;
  /** Where the broker has consumer groups. */
  group: string;
}
