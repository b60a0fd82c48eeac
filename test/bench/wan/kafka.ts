import { randomBytes } from "node:crypto";
import { range } from "../../../common/collections.ts";
import type { Rig } from "../kafka-rig/rig.ts";
import type { Ends } from "../link.ts";
import type { LongPath } from "./path.ts";

const RECORD_BYTES = 4000;
/** The most that a batch adds to each value here, with its share of the header. */
const ENVELOPE_BYTES = 25;
const MERGED_BYTES = 512 * 1024;

/** Only the pod reaches the target through its proxy. */
export function kafkaEnds({ a, b }: Rig): Ends {
  return {
    source: a.connection,
    target: { ...b.connection, endpoints: b.endpoints.direct, tls: { disabled: true } },
    path: b.connection,
  };
}

/** Uncompressed records, which their producer sends in batches of `batchRecords`. */
export function kafkaPath(rig: Rig, batchRecords: number): LongPath {
  const { a, b } = rig;
  const filling = randomBytes(RECORD_BYTES);
  const copies = new Set<string>();

  function numbered(n: number): Buffer {
    const value = Buffer.from(filling);
    value.writeUInt32BE(n);
    return value;
  }

  return {
    ...kafkaEnds(rig),
    recordsPerLane: batchRecords * Math.floor(MERGED_BYTES / (batchRecords * (RECORD_BYTES + ENVELOPE_BYTES))),
    createTopic: (topic) => a.client.createTopic(topic),

    async createCopy(topic) {
      if (copies.has(topic)) await b.client.deleteTopic(topic);
      copies.add(topic);
      await b.client.createTopic(topic);
    },

    async produce(topic, from, to) {
      for (let next = from; next < to; next += batchRecords) {
        const records = range(next, Math.min(to, next + batchRecords)).map((n) => ({ value: numbered(n) }));
        await a.client.produce(topic, records);
      }
    },

    arrived: async (topic) => (await b.ends({ name: topic, partitions: 1 }))[0] ?? 0,

    async verify(topic, count) {
      const records = await b.client.read(topic);
      const intact = records.every(({ value }, n) => value?.equals(numbered(n)));
      if (records.length !== count || !intact) throw new Error(`${topic} is no true copy.`);
    },
  };
}
