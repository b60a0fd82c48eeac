import { setTimeout as sleep } from "node:timers/promises";
import { required } from "../../../common/required.ts";
import type { LinkSpec } from "../../../crds/schema/link.ts";
import type { PlanSpec } from "../../../crds/schema/plan.ts";
import { MemoryKafka } from "../../memory-kafka/cluster.ts";
import type { ApiServer } from "../../memory-kube/api-server.ts";
import { MemoryNarad } from "../../memory-narad/cluster.ts";
import type { Release } from "../../sandbox/narad/stand-in/release.ts";
import type { Simulation } from "../../virtual-time/ambient.ts";
import type { Random } from "../../virtual-time/random.ts";
import type { Process, Scheduler } from "../../virtual-time/scheduler.ts";
import type { Event, Listener } from "../events.ts";
import type { App } from "./apps.ts";
import type { Broker, Client, Driver, Producer } from "./broker.ts";
import { Install } from "./install.ts";
import { KafkaBroker } from "./kafka/broker.ts";
import { Ledger, type Removal, type Written } from "./ledger.ts";
import type { Machine } from "./machine.ts";
import { deploy } from "./manifests.ts";
import { NaradBroker } from "./narad/broker.ts";
import { Region } from "./region.ts";
import { wire } from "./wiring.ts";

const STEP_MS = 250;
const TICK_MS = 1000;

export interface Setting {
  driver: Driver;
  apps: App[];
  /** On each side. */
  brokers: number;
  /** Narad's. Omitted: 2.0. */
  release?: Release;
  installs: number;
  /** The replicas of the first install. */
  operators: number;
  /** What every link and plan has in its spec. */
  link: Partial<LinkSpec>;
  plan: Partial<PlanSpec>;
  /** One way, between regions. */
  latencyMs: number;
  /** How long a kubelet takes to show a changed Secret to a running pod. */
  secretRefreshMs: number;
}

export interface Breach {
  promise: string;
  why: string;
}

/** Two regions, the installs of the operator, and the applications with their ledger. */
export class World {
  readonly scheduler: Scheduler;
  readonly main: Process;
  readonly random: Random;
  readonly driver: Driver;
  readonly apps: App[];
  readonly latencyMs: number;
  readonly secretRefreshMs: number;
  readonly regions: [Region, Region];
  readonly installs: Install[];
  readonly apiServers: ApiServer[];
  readonly machines = new Map<Process, Machine>();
  readonly ledger = new Ledger();
  readonly producers: Producer[];
  readonly listeners = new Set<Listener>();
  /** Resolves at the first breach of a promise. */
  readonly breach: Promise<Breach>;
  /** The chances, at each of a client's steps, that it writes, reads and commits, and how many records it reads. */
  pace = { produce: 0, consume: 1, commit: 1, batch: 1000 };
  /** Until when a delayed request may still arrive, or a status may not show a fault yet. */
  troubledUntilMs = 0;
  readonly #consumers: Client[] = [];
  readonly #groups = new Map<App, string[]>();
  #numbers = 0;
  #onBreach: (breach: Breach) => void = () => undefined;

  constructor({ scheduler, main, replace }: Simulation, setting: Setting) {
    const { apps } = setting;
    this.scheduler = scheduler;
    this.main = main;
    this.random = main.random;
    this.driver = setting.driver;
    this.apps = apps;
    this.latencyMs = setting.latencyMs;
    this.secretRefreshMs = setting.secretRefreshMs;
    this.breach = new Promise((resolve) => {
      this.#onBreach = resolve;
    });
    const [a, b] = [this.#newBroker("a", setting), this.#newBroker("b", setting)];
    this.regions = [new Region(this, "a", a, [a, b]), new Region(this, "b", b, [a, b])];
    this.installs = ["first", "second"].slice(0, setting.installs).map((name) => new Install(this, name));
    this.apiServers = [...this.regions.map(({ site }) => site), ...this.installs.map(({ home }) => home)];
    this.producers = apps.flatMap((app) => this.regions.map((on) => on.broker.newProducer(this, app, on)));
    wire(this, replace);
    for (const app of apps) this.#deploy(app, this.regions[0]);
    this.#every(STEP_MS, () => {
      for (const client of [...this.producers, ...this.#consumers]) client.step();
    });
    this.#every(TICK_MS, () => this.tell({ is: "tick" }));
  }

  get nowMs(): number {
    return this.scheduler.nowMs;
  }

  named(name: string | undefined): Region {
    return required(
      this.regions.find((region) => region.name === name),
      `the side ${name}`,
    );
  }

  /** For the name of a new topic or group. */
  newNumber(): number {
    return ++this.#numbers;
  }

  /** The groups that are in use. */
  groupsOf(app: App): string[] {
    return this.#groups.get(app) ?? [];
  }

  addGroup(app: App, group: string): void {
    this.#groups.set(app, [...this.groupsOf(app), group]);
    this.#consumers.push(...this.regions.map((on) => on.broker.newConsumer(this, app, group, on)));
  }

  retireGroup(app: App, group: string): void {
    this.#groups.set(
      app,
      this.groupsOf(app).filter((it) => it !== group),
    );
  }

  /** Does something that may take records off a side, and notes in the ledger which it took. */
  removing(from: Region, by: Removal, remove: () => void): void {
    // A transaction that is still open can commit after its records have gone.
    const heldOf = (app: App): Set<Written> => from.holdings(app, { uncommitted: true });
    const before = this.apps.map((app) => ({ app, held: heldOf(app), wasServing: from.isOpenTo(app) }));
    const starts = from.logStarts();
    remove();
    const after = from.logStarts();
    const topics = [...starts.keys()].filter((topic) => after.get(topic) !== starts.get(topic));
    for (const { app, held, wasServing } of before) {
      const [left, copies] = [heldOf(app), from.other.holdings(app)];
      const records = [...held].filter((record) => !left.has(record));
      for (const record of records) record.removals.push({ from, by, wasServing, hadCopy: copies.has(record) });
      this.tell({ is: "removed", from, by, records, topics });
    }
  }

  tell(event: Event): void {
    for (const listener of this.listeners) listener(event);
  }

  /** Ends the history. */
  fail(promise: string, why: string): void {
    this.#onBreach({ promise, why });
  }

  crash({ name }: Pick<Process, "name">, error: unknown): void {
    this.fail("Nothing throws", `${name}: ${(error as Error).stack ?? error}`);
  }

  /** Waits until `holds`, which is asked ten times a second, or for `mostMs`. Returns whether it held. */
  async until(holds: () => boolean, mostMs: number): Promise<boolean> {
    for (const untilMs = this.nowMs + mostMs; !holds(); await sleep(100)) if (this.nowMs >= untilMs) return false;
    return true;
  }

  #newBroker(name: string, { driver, brokers, release = "2.0" }: Setting): Broker {
    const clock = this.scheduler.spawn(`cluster ${name}`);
    if (driver === "narad") return new NaradBroker(new MemoryNarad(name, release, clock), this.random);
    return new KafkaBroker(new MemoryKafka({ name, brokers, clock, random: this.random }));
  }

  #deploy(app: App, on: Region): void {
    deploy(app, on);
    for (const group of app.groups) this.addGroup(app, group);
  }

  #every(ms: number, run: () => void): void {
    this.main.after(ms, () => {
      run();
      this.#every(ms, run);
    });
  }
}
