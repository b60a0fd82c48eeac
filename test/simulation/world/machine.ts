import { type Logger, pino } from "pino";
import { getOrCreate } from "../../../common/collections.ts";
import { MemoryNetwork } from "../../memory-kafka/network/network.ts";
import { Path } from "../../memory-kafka/network/path.ts";
import type { Mishap } from "../../memory-kafka/network/wire.ts";
import type { ApiServer } from "../../memory-kube/api-server.ts";
import type { MemoryNarad } from "../../memory-narad/cluster.ts";
import type { Process } from "../../virtual-time/scheduler.ts";
import type { Broker } from "./broker.ts";
import { KafkaBroker } from "./kafka/broker.ts";
import type { World } from "./world.ts";

/** The calls that change something. They are few among the reads, so they go wrong more often. */
const CHANGES = /^(Produce|Create|Delete|Alter|Incremental|OffsetCommit|Txn|EndTxn|POST|PUT|PATCH|DELETE)/;
const NEARBY_MS = 0.2;
const READS_PER_CHANGE = 10;
const MISHAPS: Mishap[] = [
  { loses: "request" },
  { loses: "reply" },
  { loses: "reply" },
  { delayMs: 300 },
  { delayMs: 2000 },
  { delayMs: 12_000 },
];

/** A place where the product's processes run, with its paths to each cluster and API server. */
export class Machine {
  readonly name: string;
  readonly network: MemoryNetwork;
  /** The share of changes that go wrong on their way. */
  mishapRate = 0;
  readonly #world: World;
  readonly #toServers = new Map<ApiServer | MemoryNarad, Path>();

  constructor(world: World, name: string, brokers: Broker[]) {
    this.#world = world;
    this.name = name;
    const clusters = brokers.flatMap((it) => (it instanceof KafkaBroker ? it.kafka : []));
    this.network = new MemoryNetwork(clusters, world.main, world.random);
    this.network.mishapOf = ({ call, cluster }) => this.drawMishap(call, cluster.name);
    for (const cluster of clusters)
      this.network.pathTo(cluster).latencyMs = cluster.name === name ? NEARBY_MS : world.latencyMs;
  }

  pathTo(server: ApiServer | MemoryNarad): Path {
    const { random } = this.#world;
    const latencyMs = "name" in server && server.name === this.name ? NEARBY_MS : this.#world.latencyMs;
    return getOrCreate(this.#toServers, server, () => Object.assign(new Path(random), { latencyMs }));
  }

  drawMishap(call: string, to: string): Mishap | undefined {
    const { random } = this.#world;
    if (!this.mishapRate || !random.chance(this.mishapRate / (CHANGES.test(call) ? 1 : READS_PER_CHANGE)))
      return undefined;
    const mishap = random.pick(MISHAPS);
    this.#world.troubledUntilMs = Math.max(this.#world.troubledUntilMs, this.#world.nowMs + (mishap.delayMs ?? 0));
    const what = mishap.loses ? `loses its ${mishap.loses}` : `takes ${mishap.delayMs} ms`;
    this.#world.tell({ is: "mishap", at: this, detail: `${call} to ${to} ${what}` });
    return mishap;
  }

  /** Starts `program` as a process here. */
  start(name: string, program: (log: Logger, process: Process) => Promise<void>): Process {
    const world = this.#world;
    const process = world.scheduler.spawn(name);
    world.machines.set(process, this);
    const write = (line: string): void => world.tell({ is: "logged", process, line: JSON.parse(line) });
    const log = pino({ base: null, timestamp: false }, { write });
    process.after(0, () => program(log, process).catch((error: unknown) => world.crash(process, error)));
    return process;
  }
}
