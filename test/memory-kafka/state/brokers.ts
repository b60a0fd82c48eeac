import type { Address } from "../../../brokers/api/model/connection.ts";
import { Refusal } from "../refusal.ts";
import { FetchSessions } from "./fetch-sessions.ts";

/** One broker's process. What it keeps here is lost when it stops. */
export class BrokerNode {
  readonly id: number;
  readonly address: Address;
  readonly rack: string | null;
  readonly fetchSessions = new FetchSessions();
  /** Each of these hangs up on one client. */
  readonly connections = new Set<() => void>();
  isUp = true;

  constructor(id: number, address: Address, rack: string | null) {
    this.id = id;
    this.address = address;
    this.rack = rack;
  }

  stop(): void {
    this.isUp = false;
    this.fetchSessions.evictAll();
    for (const hangUp of [...this.connections]) hangUp();
  }
}

/** The coordinator of a group or a transactional id. It moves to the next broker while its own is down. */
export function coordinatorOf(brokers: readonly BrokerNode[], key: string): BrokerNode {
  const first = Buffer.from(key).reduce((total, byte) => total + byte, 0) % brokers.length;
  const coordinator = [...brokers.slice(first), ...brokers].find(({ isUp }) => isUp);
  if (!coordinator) throw new Refusal("COORDINATOR_NOT_AVAILABLE");
  return coordinator;
}
