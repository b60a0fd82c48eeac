import { range } from "../../../../common/collections.ts";
import { MemoryClient, type NewRecord, type Transaction } from "../../../memory-kafka/client.ts";
import { outcomeOf } from "../../../memory-kafka/refusal.ts";
import { type App, isCompacted } from "../apps.ts";
import type { Producer } from "../broker.ts";
import { valueFor, type Written } from "../ledger.ts";
import type { Region } from "../region.ts";
import type { World } from "../world.ts";

const TRANSACTION_TIMEOUT_MS = 8000;
const KEYS = { compacted: 6, other: 40 };

/** An application's producer on one side. It follows no alias, and writes there whenever that side lets it. */
export class KafkaProducer implements Producer {
  readonly #world: World;
  readonly #app: App;
  readonly #on: Region;
  readonly #client: MemoryClient;
  #open: { transaction: Transaction; records: Written[]; clusterId: string } | undefined;

  constructor(world: World, app: App, on: Region) {
    this.#world = world;
    this.#app = app;
    this.#on = on;
    this.#client = new MemoryClient(on.kafka, app.name);
  }

  step(): void {
    const { random, pace } = this.#world;
    if (this.#open && random.chance(0.4)) this.#endTransaction();
    if (random.chance(pace.produce)) this.write();
  }

  write(): void {
    const [{ random, main }, app, on] = [this.#world, this.#app, this.#on];
    const { topics, users } = on.kafka.state;
    const topic: string | undefined = random.pick(on.topicsOf(app));
    if (!topic || !on.isUp || !on.allows(app, "WRITE", topic) || !users.accepts(app.name, app.password)) return;
    const index = random.below(topics.named(topic).partitions.length);
    const written = range(0, random.pick([1, 1, 1, 2, 4])).map(() => this.#draw(topic, index));
    const records = written.map((it): NewRecord => ({ key: it.key, value: valueFor(it) }));
    outcomeOf(() => {
      // A key of a compacted topic is written outside transactions, so that the order of acknowledgements is its order.
      if (app.usesTransactions && !isCompacted(topic) && random.chance(0.5)) {
        const clusterId = on.kafka.state.id;
        if (this.#open?.clusterId !== clusterId)
          this.#open = {
            transaction: this.#client.begin(`${app.name}-tx`, TRANSACTION_TIMEOUT_MS),
            records: [],
            clusterId,
          };
        this.#open.transaction.produce(topic, index, records);
        this.#open.records.push(...written);
      } else {
        this.#client.produce(topic, index, records, random.chance(0.1) ? "snappy" : "uncompressed");
        for (const it of written) it.ackedAtMs = main.monotonicMs();
      }
    });
  }

  /** A key keeps to the partition that it names. */
  #draw(topic: string, index: number): Written {
    const { random, ledger } = this.#world;
    const compacted = isCompacted(topic);
    const key =
      compacted || random.chance(0.7) ? `${index}:${random.below(compacted ? KEYS.compacted : KEYS.other)}` : undefined;
    return ledger.add({ topic, index, key, isTombstone: compacted && random.chance(0.2), home: this.#on });
  }

  #endTransaction(): void {
    const [open, { random, main }] = [this.#open, this.#world];
    this.#open = undefined;
    if (open?.clusterId !== this.#on.kafka.state.id) return;
    const ending = random.chance(0.7) ? "commit" : "abort";
    const isCommitted = outcomeOf(() => open.transaction.end(ending)).errorCode === 0 && ending === "commit";
    if (isCommitted) for (const it of open.records) it.ackedAtMs = main.monotonicMs();
  }
}
