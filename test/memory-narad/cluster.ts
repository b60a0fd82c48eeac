import type { Connection, Login } from "../../brokers/api/model/connection.ts";
import type { Clock } from "../../common/clock.ts";
import { Broker } from "../sandbox/narad/stand-in/broker.ts";
import { GAUGE_REFRESH_MS, refreshGauges } from "../sandbox/narad/stand-in/metrics.ts";
import { RELEASES, type Release } from "../sandbox/narad/stand-in/release.ts";

const ADMIN: Login = { username: "admin", password: "the-admin-password" };

/** The Narad stand-in's one node with no socket, for virtual time. The driver reaches it through `dispatch`. */
export class MemoryNarad {
  readonly name: string;
  readonly clock: Clock;
  /** As the superuser. */
  readonly connection: Connection;
  state: Broker;
  isUp = true;

  constructor(name: string, release: Release, clock: Clock) {
    this.name = name;
    this.clock = clock;
    const endpoints = [`http://narad-${name}.invalid`];
    this.connection = { driver: "narad", endpoints, tls: { disabled: true }, login: ADMIN };
    this.state = new Broker(RELEASES[release], `${name}-0`, ADMIN);
    this.#keepRefreshing();
  }

  stop(): void {
    this.isUp = false;
  }

  start(): void {
    if (this.isUp) return;
    this.isUp = true;
    this.state.startedAtMs = this.clock.wallMs();
    for (const { partitions } of this.state.topics.values()) for (const partition of partitions) partition.restart();
    refreshGauges(this.state);
  }

  /** The node is built again at the same address, with nothing but its superuser. */
  wipe(): void {
    const before = this.state;
    this.state = new Broker(before.features, before.nodeId, ADMIN);
    [this.state.audit, before.audit] = [before.audit, () => undefined];
    this.start();
  }

  #keepRefreshing(): void {
    refreshGauges(this.state);
    this.clock.after(GAUGE_REFRESH_MS, () => this.#keepRefreshing());
  }
}
