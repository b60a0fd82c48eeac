import { ConnectionEnded } from "../../../brokers/kafka/connection/failures.ts";
import type { Wire } from "../../../brokers/kafka/connection/network.ts";
import type { Send } from "../../../brokers/kafka/connection/transport.ts";
import { PRODUCE, type ProducedTopic } from "../../../brokers/kafka/protocol/record-apis.ts";
import type { Clock } from "../../../common/clock.ts";
import { callName } from "../calls/served.ts";
import type { MemoryKafka } from "../cluster.ts";
import type { BrokerNode } from "../state/brokers.ts";
import { BrokerEnd } from "./broker-end.ts";
import { type Path, Stream } from "./path.ts";

/** About how long Linux goes on sending what was written to a socket that has been closed. */
export const RETRANSMIT_MS = 100_000;

/** What goes wrong with one request. */
export interface Mishap {
  /** The request, and those behind it, arrive this much later, even if the client has given up by then. */
  delayMs?: number;
  /** The connection breaks before the broker reads the request, or after it has performed it. */
  loses?: "request" | "reply";
}

export interface WireOptions {
  cluster: MemoryKafka;
  broker: BrokerNode;
  path: Path;
  /** The client's clock. */
  clock: Clock;
  timeoutMs: number;
  mishapOf(call: string, args: readonly unknown[]): Mishap | undefined;
}

/** A client's end of one connection. It keeps `Transport`'s contract: order, deadlines, and one failure for all. */
export class MemoryWire implements Wire {
  readonly #options: WireOptions;
  readonly #toBroker: Stream;
  readonly #toClient: Stream;
  /** Each of these fails one unanswered request. */
  readonly #unanswered = new Set<(error: unknown) => void>();
  #brokerEnd: BrokerEnd | undefined;
  #failure: { error: unknown } | undefined;

  constructor(options: WireOptions) {
    const { cluster, broker, path, clock } = options;
    this.#options = options;
    this.#toBroker = new Stream(path, cluster.clock);
    this.#toClient = new Stream(path, clock);
    const endWith = (error: Error): void => this.#toClient.send(() => this.close(error));
    this.#toBroker.send(() => {
      if (!broker.isUp) return endWith(new Error("connect ECONNREFUSED"));
      this.#brokerEnd = new BrokerEnd(cluster.state, broker, () => endWith(new ConnectionEnded("closedByBroker")));
    });
  }

  get isClosed(): boolean {
    return this.#failure !== undefined;
  }

  readonly send: Send = (api, ...given) =>
    new Promise((resolve, reject) => {
      if (this.#failure) return reject(this.#failure.error);
      const { clock, timeoutMs, mishapOf } = this.#options;
      const args = api.key === PRODUCE[0].key ? withCopiedBatches(given) : given;
      const { delayMs, loses } = mishapOf(callName(api), args) ?? {};
      const cancelDeadline = clock.after(timeoutMs, this.#timeOut);
      const fail = (error: unknown): void => {
        cancelDeadline();
        reject(error);
      };
      this.#unanswered.add(fail);
      const deliver = (reply: unknown): void => {
        cancelDeadline();
        this.#unanswered.delete(fail);
        resolve(reply as ReturnType<typeof api.parse>);
      };
      const onAnswer = (reply: unknown): void =>
        loses === "reply" ? this.#brokerEnd?.hangUp() : this.#toClient.send(() => deliver(reply));
      const sentAtMs = clock.monotonicMs();
      this.#toBroker.send(() => {
        if (loses === "request" || clock.monotonicMs() - sentAtMs > RETRANSMIT_MS) this.#brokerEnd?.hangUp();
        else this.#brokerEnd?.receive({ api, args, onAnswer });
      }, delayMs);
    });

  /** A login here never expires, so no other request is waiting while one is made. */
  exclusively<T>(exchange: (send: Send) => Promise<T>): Promise<T> {
    return exchange(this.send).catch((error: unknown) => {
      this.close(error);
      throw error;
    });
  }

  within<T>(ms: number, work: Promise<T>): Promise<T> {
    return work.finally(this.#options.clock.after(ms, this.#timeOut));
  }

  /** The requests that are on their way still arrive, as they can after a socket is closed. */
  close(error: unknown = new ConnectionEnded("closedHere")): void {
    if (this.#failure) return;
    this.#failure = { error };
    for (const fail of this.#unanswered) fail(error);
    this.#unanswered.clear();
    this.#toBroker.send(() => this.#brokerEnd?.hangUp());
  }

  readonly #timeOut = (): void => this.close(new ConnectionEnded("timedOut"));
}

/** The driver rewrites or frees a batch as soon as it is sent. It changes no other argument. */
function withCopiedBatches([timeoutMs, topics]: unknown[]): unknown[] {
  const copied = (topics as ProducedTopic[]).map(({ name, partitions }) => ({
    name,
    partitions: partitions.map(({ index, batch }) => ({ index, batch: Buffer.from(batch) })),
  }));
  return [timeoutMs, copied];
}
