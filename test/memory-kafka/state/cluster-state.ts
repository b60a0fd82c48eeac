import type { Login } from "../../../brokers/api/model/connection.ts";
import type { Clock } from "../../../common/clock.ts";
import type { Random } from "../../virtual-time/random.ts";
import { compact } from "../storage/compaction.ts";
import { applyRetention } from "../storage/retention.ts";
import { Acls } from "./acls.ts";
import type { Audited } from "./audit.ts";
import type { BrokerNode } from "./brokers.ts";
import { Groups } from "./groups.ts";
import { Topics } from "./topics.ts";
import { Transactions } from "./transactions.ts";
import { Users } from "./users.ts";

export const PRODUCER_EXPIRY_MS = 86_400_000;

/** All that a cluster has on its disks. A wipe replaces it. */
export class ClusterState {
  readonly id: string;
  readonly clock: Clock;
  readonly brokers: readonly BrokerNode[];
  readonly topics: Topics;
  readonly groups: Groups;
  readonly transactions: Transactions;
  readonly acls: Acls;
  readonly users = new Users();
  /** Is called after each change. */
  audit: (change: Audited) => void = () => undefined;

  constructor(brokers: readonly BrokerNode[], admin: Login, clock: Clock, random: Random) {
    this.id = random.uuid();
    this.clock = clock;
    this.brokers = brokers;
    this.topics = new Topics(brokers, random);
    this.groups = new Groups(clock);
    this.transactions = new Transactions(clock, this.groups);
    this.acls = new Acls(admin.username);
    this.users.add(admin.username, admin.password);
  }

  deleteTopic(name: string): void {
    this.topics.delete(name);
    this.groups.forgetTopic(name);
  }

  /** One round of all that Kafka does in the background: retention, compaction, and expiry of producers and offsets. */
  runBackgroundTasks(): void {
    const nowMs = this.clock.wallMs();
    for (const { log } of this.topics.partitions) {
      applyRetention(log, nowMs);
      compact(log, nowMs);
      log.producers.forgetUpTo(nowMs - PRODUCER_EXPIRY_MS);
    }
    this.groups.expire();
  }
}
