import { expect, test } from "vitest";
import { readDisks } from "../../brokers/kafka/admin/disks.ts";
import type { KafkaClient } from "../../brokers/kafka/client/client.ts";

/** Reads the disks of broker 1, which has a log directory for each error code. */
function disks(errorCodes: number[], holders: number[]) {
  const results = errorCodes.map((errorCode) => ({ errorCode, usableBytes: 7n, topics: [] }));
  const session = { pick: async () => true, call: async () => ({ errorCode: 0, results }) };
  const client = { session: () => session } as unknown as KafkaClient;
  return readDisks(client, [{ nodeId: 1, rack: "east", host: "localhost", port: 1 }], holders);
}

test("the disks are unknown while a broker with a replica is down, or a log directory is offline", async () => {
  expect((await disks([0, 0], [1])).value).toMatchObject([{ freeBytes: 14 }]);
  expect((await disks([0, 0], [1, 2])).unknown).toContain("Broker 2 is down");
  expect((await disks([0, 56], [1])).unknown).toContain("offline");
});
