import type { Login } from "../../brokers/api/model/connection.ts";
import type { Release } from "./narad/start.ts";
import type { Authority } from "./pki.ts";
import type { ServerProcess } from "./process.ts";
import type { TcpProxy } from "./proxy.ts";
import type { Progress } from "./tools/progress.ts";

/** All that differs between brokers in the sandbox, but for the shop's clients in apps/<name>/. */
export interface SandboxDriver {
  name: string;
  startBroker(options: BrokerOptions): Promise<Broker>;
  /** Creates the shop's topic, and its user with the rights to produce and consume. */
  admitShop(broker: Broker, account: ShopAccount): Promise<void>;
}

export interface BrokerOptions {
  /** Holds the broker's data and log. */
  dir: string;
  name: string;
  authority: Authority;
  /** Asks for Narad's stand-in, speaking this release's API. */
  release?: Release;
  progress?: Progress;
}

export interface Broker {
  /** Says whether this is the real broker, for reports. */
  description: string;
  /** As the operator and the applications reach it: over TLS, through the proxies. For Kafka, host:port. */
  url: string;
  /** Without TLS, and never cut or delayed. */
  directUrl: string;
  admin: Login;
  /** Where a login cannot be made up: one that both regions' brokers accept. Replicators are then given theirs. */
  issueLogin?(username: string): Login;
  /** The driver's own block of its Cluster's spec. */
  settings?: Record<string, string>;
  proxies: TcpProxy[];
  /** Where brokers copy by themselves, the one of `proxies` that the other region's dials. It fails with either region. */
  inbound?: TcpProxy;
  /** Absent unless the broker is a child of this process. */
  process?: ServerProcess;
  stop(): Promise<void>;
}

export interface ShopAccount extends Login {
  topic: string;
  partitions: number;
  retentionMs: number;
  /** Where the broker has consumer groups. */
  group: string;
}
