import { decodeEntry, entryValue, journalTopic } from "../../../brokers/api/journal.ts";
import { type PlanRecord, planRecordSchema } from "../../../operator/decide/plan/record.ts";
import type { MemoryKafka } from "../../memory-kafka/cluster.ts";
import { ApiServer } from "../../memory-kube/api-server.ts";
import type { Change } from "../events.ts";
import { type App, DIVERTED_PREFIX, NAMESPACE, workerOf } from "./apps.ts";
import type { Broker, StoredRecord } from "./broker.ts";
import { KafkaBroker } from "./kafka/broker.ts";
import { Kubelet } from "./kubelet.ts";
import type { Written } from "./ledger.ts";
import { Machine } from "./machine.ts";
import { NaradBroker } from "./narad/broker.ts";
import type { World } from "./world.ts";

const CONTROL = journalTopic("control");

/** One side: its cluster, its site, and the machine that runs the site's pods. */
export class Region {
  readonly name: string;
  readonly broker: Broker;
  readonly site: ApiServer;
  readonly machine: Machine;
  readonly kubelet: Kubelet;
  /** The last plan record in this side's control journal. */
  readonly planRecords = new Map<App, PlanRecord>();
  wasWiped = false;
  readonly #world: World;
  readonly #versions = new Map<App, number>();

  constructor(world: World, name: string, broker: Broker, brokers: Broker[]) {
    this.#world = world;
    this.name = name;
    this.broker = broker;
    this.site = new ApiServer(`site-${this.name}`, NAMESPACE, world.scheduler.spawn(`site ${this.name}`), world.random);
    this.machine = new Machine(world, name, brokers);
    this.kubelet = new Kubelet(world, this.site, this.machine);
    this.site.store.watchers.add((change) => world.tell({ is: "siteChanged", on: this, change }));
    broker.reportTo(this);
  }

  /** For a fault or a case that only Kafka has. */
  get kafka(): MemoryKafka {
    if (this.broker instanceof KafkaBroker) return this.broker.kafka;
    throw new Error(`${this.name} is not a Kafka cluster.`);
  }

  /** For a fault, a case or a check that only Narad has. */
  get narad(): NaradBroker {
    if (this.broker instanceof NaradBroker) return this.broker;
    throw new Error(`${this.name} is not a Narad cluster.`);
  }

  get other(): Region {
    const [a, b] = this.#world.regions;
    return this === a ? b : a;
  }

  get isUp(): boolean {
    return this.broker.isUp;
  }

  /** Whether the application may write any of its topics here, were the brokers up. */
  isOpenTo(app: App): boolean {
    return Object.keys(app.topics).some((topic) => this.allows(app, "WRITE", topic));
  }

  allows({ name }: App, operation: "READ" | "WRITE", topic: string): boolean {
    return this.broker.allows(name, operation, topic);
  }

  aliasOf({ name }: App): string | undefined {
    return this.site.store.get("configmaps", name)?.data?.cluster;
  }

  scaleOf(app: App): number {
    return this.site.store.get<{ spec: { replicas: number } }>("deployments", workerOf(app))?.spec.replicas ?? 0;
  }

  topicsOf(app: App): string[] {
    return this.broker.topicNames().filter((topic) => topic.startsWith(app.name));
  }

  /** What a consumer could read, partition by partition. Empty if there is no such topic. */
  read(topic: string): StoredRecord[] {
    return this.broker.read(topic);
  }

  /** By topic, its id and where its logs begin. */
  logStarts(): Map<string, string> {
    return new Map(this.broker.topicNames().map((name) => [name, JSON.stringify(this.broker.topic(name))]));
  }

  /** The application's records that are here, in their own topics or diverted. */
  holdings(app: App, { uncommitted = false } = {}): Set<Written> {
    const read = (topic: string): StoredRecord[] =>
      (uncommitted ? this.broker.readUncommitted?.(topic) : undefined) ?? this.read(topic);
    const topics = this.broker.topicNames();
    const own = topics.filter((topic) => topic.startsWith(app.name) || topic.startsWith(DIVERTED_PREFIX + app.name));
    return new Set(
      own.flatMap((topic) => this.#world.ledger.among([...read(topic), ...this.broker.undispatched(topic)])),
    );
  }

  audit(change: Change): void {
    if (change.is === "appended" && change.topic.startsWith(DIVERTED_PREFIX))
      for (const record of this.#world.ledger.among(change.batch.records)) record.wasDiverted = true;
    this.#world.tell({ ...change, on: this });
    if (change.is !== "appended" || change.topic !== CONTROL) return;
    for (const { value } of change.batch.records) {
      const entry = value ? decodeEntry(value) : undefined;
      const app = this.#world.apps.find(({ name }) => entry?.key === `plan/${NAMESPACE}/${name}`);
      const record = app && entryValue(entry, planRecordSchema);
      if (!app || !entry || !record || entry.version < (this.#versions.get(app) ?? 0)) continue;
      const before = this.planRecords.get(app);
      this.planRecords.set(app, record);
      this.#versions.set(app, entry.version);
      this.#world.tell({ is: "journalled", on: this, app, record, before });
    }
  }

  /** The cluster is built again at the same addresses, with nothing but its superuser. */
  wipe(): void {
    this.broker.wipe();
    this.wasWiped = true;
    this.planRecords.clear();
    this.#versions.clear();
  }
}
