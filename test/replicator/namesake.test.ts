import { expect, test } from "vitest";
import { connect } from "../../brokers/drivers.ts";
import { kafka } from "../../brokers/kafka/driver.ts";
import { narad } from "../../brokers/narad/driver.ts";
import { type LinkSpec, linkKind } from "../../crds/schema/link.ts";
import { emptyFlow } from "../../operator/decide/link/lifecycle/flow.ts";
import { decideTopics } from "../../operator/decide/link/topic-sync/decide.ts";
import type { BrokerFacts } from "../../operator/decide/model/side.ts";
import { startTestNarad } from "../support/brokers.ts";
import { sharedKafka, uniqueKafkaName } from "../support/kafka.ts";

test.for([
  ["Kafka", kafka, sharedKafka],
  ["Narad", narad, startTestNarad],
] as const)(
  "on %s, an empty namesake with more partitions is refused, and nothing is changed",
  async ([, driver, start], context) => {
    const name = uniqueKafkaName("orders");
    async function sideWith(side: "a" | "b", partitions: number) {
      const cluster = await start(side);
      const broker = connect(cluster.connection);
      context.onTestFinished(() => broker.close().then(cluster.stop), 60_000);
      await broker.ensureTopic({ name, partitions, retentionMs: 72 * 3_600_000, settings: {}, fixedSettings: {} });
      return { topics: await broker.topics([name]), info: await broker.describe() } as BrokerFacts;
    }
    const [source, target] = await Promise.all([sideWith("a", 3), sideWith("b", 5)]);
    const spec = linkKind.spec.parse({ remote: "r", source: "a", topics: [name] }) as LinkSpec;
    const flow = emptyFlow(1, "a", "b", 0);
    const decided = decideTopics({ spec, flow, stranded: [], source, target, traits: driver.traits });
    expect(decided).toMatchObject({ flow: { topics: [] }, actions: [], problems: [{ reason: "PartitionsDiffer" }] });
    expect(decided.problems[0]?.message).toContain("5 partitions on b and 3 on a");
  },
);
