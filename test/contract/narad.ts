import { type NaradClient, naradClient } from "../sandbox/narad/client.ts";
import { type Release, realNaradAvailable } from "../sandbox/narad/start.ts";
import { waitFor } from "../sandbox/process.ts";
import { startTestNarad } from "../support/brokers.ts";
import type { Cluster, Harness, Seen } from "./harness.ts";

const common: Pick<Harness, "driver" | "settings" | "pipe"> = {
  driver: "narad",
  settings: {
    initial: { max_in_flight_per_partition: 500 },
    changed: { max_in_flight_per_partition: 700 },
    fixed: { visibility_timeout_ms: 45_000 },
  },
  pipe: {
    roomy: {},
    choosy: { schema: { type: "object", properties: { n: { type: "number" } }, required: ["n"] } },
    misfit: { payload: '{"n":"two"}' },
    recordBytes: 9,
  },
};

function standIn(release: Release, name: RegExp, capabilities: string[]): Harness {
  return { name: `the Narad ${release} stand-in`, release: name, capabilities, ...common, start: () => start(release) };
}

export const NARAD_HARNESSES: Harness[] = [
  {
    name: "real Narad",
    unavailable: async () =>
      realNaradAvailable() ? undefined : "There is no narad on PATH, or the stand-in was asked for.",
    release: /^Narad \d/,
    capabilities: [],
    ...common,
    start: () => start(undefined),
  },
  standIn("2.0", /^Narad 2\.0/, []),
  standIn("3.1", /^Narad 3\.1/, ["readableSchemas", "batchProduce"]),
  standIn("3.2", /^Narad 3\.2/, ["readableSchemas", "batchProduce", "zstd"]),
];

async function start(release: Release | undefined): Promise<Cluster> {
  const { url, client, connection, stop } = await startTestNarad("contract", release);
  const seen = (message: { partition: number; key?: string; payloadText: string }): Seen => ({
    partition: message.partition,
    key: message.key === undefined ? undefined : Buffer.from(message.key),
    payload: Buffer.from(message.payloadText),
  });
  return {
    connection,
    stop,
    deleteTopic: client.deleteTopic,
    read: (topic, count) => read(client, topic, count),
    consumeRest: async (topic) => (await client.takeAll(topic)).map(seen),

    async produce(topic, { payload, key = "", partition = 0 }, login) {
      const sender = login ? naradClient(url, login) : client;
      const query = `partition=${partition}&key=${Buffer.from(key).toString("hex").replace(/../g, "%$&")}`;
      const { status } = await sender.request("POST", `/v1/topics/${topic}/produce?${query}`, payload);
      if (login) await sender.close();
      if (status !== 202 && status !== 403) throw new Error(`Producing answered ${status}.`);
      return status === 202;
    },

    async consume(topic, partition, count) {
      const taken: Seen[] = [];
      while (taken.length < count) {
        const message = await waitFor(`a record of ${topic}`, () => client.consume(topic, { partition }));
        await client.ack(topic, message.receipt_handle);
        taken.push(seen(message));
      }
      return taken;
    },
  };
}

async function read(client: NaradClient, topic: string, count: number): Promise<Seen[]> {
  const stats = await waitFor(`${count} records in ${topic}`, async () => {
    const rows = (await client.topic(topic))?.partition_stats ?? [];
    return rows.reduce((total, row) => total + row.high_watermark, 0) >= count ? rows : undefined;
  });
  const records: Seen[] = [];
  for (const { index, high_watermark } of stats) {
    for (let offset = 0; offset < high_watermark; offset++) {
      const { body } = await client.request("GET", `/v1/topics/${topic}/consume?partition=${index}&offset=${offset}`);
      records.push({ partition: index, ...slice(body) });
    }
  }
  return records;
}

const MESSAGE =
  /"offset":\d+(?:,"key":"(.*?)"(,"key_encoding":"base64")?)?,"payload":(.*?)(,"payload_encoding":"base64")?,"timestamp":\d+\}\s*$/s;

/** Cuts the reply up as bytes, since it need not be valid JSON. A key stays as the broker quoted it. */
function slice(reply: Buffer): Omit<Seen, "partition"> {
  const [, key, keyEncoded, payload = "", encoded] = MESSAGE.exec(reply.toString("latin1")) ?? [];
  return {
    key: key === undefined ? undefined : Buffer.from(key, keyEncoded ? "base64" : "latin1"),
    payload: Buffer.from(payload, encoded ? "base64" : "latin1"),
  };
}
