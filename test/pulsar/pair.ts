import { afterAll, beforeAll } from "vitest";
import { connect } from "../../brokers/drivers.ts";
import type { Subject } from "../contract/harness.ts";
import type { PulsarOptions } from "../sandbox/pulsar/start.ts";
import { PULSAR_HARNESS, startTestPulsar, type TestPulsar } from "./harness.ts";
import { TOO_SLOW } from "./slow.ts";

export type Side = Subject & TestPulsar;

type Configs = Record<"a" | "b", PulsarOptions["config"]>;

/** Two real clusters for a file, each with the driver connected. Neither knows the other yet. */
export function usePair(configs: () => Configs | Promise<Configs>): () => { a: Side; b: Side } {
  const sides: Side[] = [];
  const pair = () => ({ a: sides[0] as Side, b: sides[1] as Side });
  beforeAll(async () => {
    if (TOO_SLOW) return;
    const { a, b } = await configs();
    for (const pulsar of await Promise.all([startTestPulsar("a", a), startTestPulsar("b", b)])) {
      const standby = async () => pair()[pulsar.name === "a" ? "b" : "a"];
      sides.push({ ...pulsar, harness: PULSAR_HARNESS, connect, broker: connect(pulsar.cluster.connection), standby });
    }
  }, 600_000);
  afterAll(() => Promise.all(sides.flatMap(({ broker, cluster }) => [broker.close(), cluster.stop()])));
  return pair;
}
