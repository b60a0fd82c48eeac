import type { Network, Wire } from "../../../brokers/kafka/connection/network.ts";
import type { TransportOptions } from "../../../brokers/kafka/connection/transport.ts";
import type { Clock } from "../../../common/clock.ts";
import { required } from "../../../common/required.ts";
import type { Random } from "../../virtual-time/random.ts";
import type { MemoryKafka } from "../cluster.ts";
import { authenticate } from "./login.ts";
import { Path } from "./path.ts";
import { MemoryWire, type Mishap } from "./wire.ts";

export interface SentRequest {
  cluster: MemoryKafka;
  /** Its name in Kafka's protocol guide, such as `Produce`. */
  call: string;
  args: readonly unknown[];
}

/** How one machine reaches the clusters in memory. `kafkaOver(network)` is the real driver on that machine. */
export class MemoryNetwork implements Network {
  readonly authenticate = authenticate;
  /** Is asked about every request as it is sent. */
  mishapOf: (request: SentRequest) => Mishap | undefined = () => undefined;
  readonly #clock: Clock;
  readonly #paths: Map<MemoryKafka, Path>;

  constructor(clusters: readonly MemoryKafka[], clock: Clock, random: Random) {
    this.#clock = clock;
    this.#paths = new Map(clusters.map((cluster) => [cluster, new Path(random)]));
  }

  pathTo(cluster: MemoryKafka): Path {
    return required(this.#paths.get(cluster), `a path to ${cluster.name}`);
  }

  /** Where the machine runs several processes, `clock` is that of the one that dials. */
  dial({ host, port, timeoutMs }: TransportOptions, clock = this.#clock): Wire {
    for (const [cluster, path] of this.#paths) {
      const broker = cluster.brokers.find(({ address }) => address.host === host && address.port === port);
      const mishapOf = (call: string, args: readonly unknown[]) => this.mishapOf({ cluster, call, args });
      if (broker) return new MemoryWire({ cluster, broker, path, clock, timeoutMs, mishapOf });
    }
    throw new Error(`getaddrinfo ENOTFOUND ${host}`);
  }
}
