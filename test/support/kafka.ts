import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import type { Connection } from "../../brokers/api/model/connection.ts";
import { storedBatches } from "../sandbox/kafka/batches.ts";
import { type KafkaClient, kafkaClient, type Login } from "../sandbox/kafka/client.ts";
import { javaClient } from "../sandbox/kafka/java-client.ts";
import { type KafkaFacts, type KafkaOptions, startKafka } from "../sandbox/kafka/start.ts";

/** A cluster, shared or not. */
export type TestKafka = ReturnType<typeof attach>;
export type OwnKafka = Awaited<ReturnType<typeof startTestKafka>>;

/** A cluster of the test's own, to cut, kill or configure. */
export async function startTestKafka(name: string, options: Omit<KafkaOptions, "dir" | "name"> = {}) {
  const dir = mkdtempSync(join(tmpdir(), "understudy-kafka-"));
  const running = await startKafka({ ...options, dir, name });
  const attached = attach(running);
  return {
    ...running,
    ...attached,
    async stop() {
      await attached.stop();
      await running.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

/** A one-broker cluster that other test files use at the same time. `stop` closes only this file's clients. */
export async function sharedKafka(name: "a" | "b"): Promise<TestKafka> {
  const { inject } = await import("vitest");
  const answer = (await json(connect(inject("sharedKafka")[name]))) as KafkaFacts | { error: string };
  if ("error" in answer) throw new Error(answer.error);
  return attach(answer);
}

/** Unique across test files. */
export function uniqueKafkaName(prefix: string): string {
  return `${prefix}-${randomBytes(4).toString("hex")}`;
}

function attach(facts: KafkaFacts) {
  const { endpoints, admin: login, caPem: ca, dataDirs } = facts;
  const clients: KafkaClient[] = [];

  function clientAs(user: Login): KafkaClient {
    const client = kafkaClient(endpoints.direct, user);
    clients.push(client);
    return client;
  }

  const connection: Connection = { driver: "kafka", endpoints: endpoints.direct, tls: { disabled: true }, login };
  const tlsConnection: Connection = { ...connection, endpoints: endpoints.tls, tls: { disabled: false, ca } };
  return {
    ...facts,
    connection,
    tlsConnection,
    client: clientAs(login),
    clientAs,
    java: javaClient(endpoints.direct, login),
    batches: (topic: string, partition = 0) => storedBatches(dataDirs, topic, partition),
    async stop(): Promise<void> {
      await Promise.all(clients.map((client) => client.close()));
    },
  };
}
