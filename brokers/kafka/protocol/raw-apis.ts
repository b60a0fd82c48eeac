import * as kafka from "@platformatic/kafka";
import { numberAt } from "../../records/batch.ts";
import { free } from "../../records/memory.ts";
import type { Api, Versions } from "./apis.ts";

/** The library's Fetch decompresses and its Produce encodes. These two leave record batches as bytes. */

export interface FetchedPartition {
  topic: string;
  index: number;
  errorCode: number;
  highWatermark: number;
  stableEnd: number;
  aborted: { producerId: bigint; firstOffset: number }[];
  records: Buffer;
}

export interface ProducedTopic {
  name: string;
  partitions: { index: number; batch: Buffer }[];
}

export interface ProducedPartition {
  topic: string;
  index: number;
  errorCode: number;
  offset: number;
}

type FetchArgs = Parameters<typeof kafka.fetchV11.createRequest>;
type ProduceArgs = [timeoutMs: number, topics: ProducedTopic[]];

function parseFetch(_id: number, _key: number, version: number, reader: kafka.Reader): FetchedPartition[] {
  const list = <T>(read: () => T): T[] => reader.readArray(read, false, false);
  const offset = (): number => Number(reader.readInt64());
  // Once the library has let go of it. The records are copied, or one blocked partition would pin the whole reply.
  for (const { buffer } of reader.buffer.buffers) queueMicrotask(() => free(Buffer.from(buffer)));
  // The throttle time, and from version 7 the error and id of a fetch session, which is never asked for.
  reader.skip(version >= 7 ? 10 : 4);
  return list(() => {
    const topic = reader.readString(false);
    return list((): FetchedPartition => {
      const [index, errorCode, highWatermark, stable] = [reader.readInt32(), reader.readInt16(), offset(), offset()];
      if (version >= 5) reader.skip(8);
      const aborted = list(() => ({ producerId: reader.readInt64(), firstOffset: offset() }));
      if (version >= 11) reader.skip(4);
      const stableEnd = stable < 0 ? highWatermark : stable;
      const records = Buffer.from(reader.readBytes(false));
      return { topic, index, errorCode, highWatermark, stableEnd, aborted, records };
    });
  }).flat();
}

function writeProduce(...[timeoutMs, topics]: ProduceArgs): kafka.Writer {
  const writer = kafka.Writer.create().appendString(null, false).appendInt16(kafka.ProduceAcks.ALL);
  writer.appendInt32(timeoutMs).appendInt32(topics.length);
  for (const { name, partitions } of topics) {
    writer.appendString(name, false).appendInt32(partitions.length);
    for (const { index, batch } of partitions) {
      const head = Buffer.allocUnsafe(8);
      head.writeInt32BE(batch.length, head.writeInt32BE(index));
      writer.append(head).append(batch);
    }
  }
  return writer;
}

/** Straight from the bytes, as it is done for every batch. */
function parseProduce(_id: number, _key: number, version: number, reader: kafka.Reader): ProducedPartition[] {
  const bytes = reader.buffer.buffer;
  // The index, error and offset, the append time, and from version 5 the log's start.
  const partitionBytes = version >= 5 ? 30 : 22;
  const produced: ProducedPartition[] = [];
  for (let topics = bytes.readInt32BE(0), at = 4; topics > 0; topics--) {
    const nameEnd = at + 2 + bytes.readUInt16BE(at);
    const topic = bytes.toString("utf8", at + 2, nameEnd);
    at = nameEnd + 4;
    for (let left = bytes.readInt32BE(nameEnd); left > 0; left--, at += partitionBytes)
      produced.push({
        topic,
        index: bytes.readInt32BE(at),
        errorCode: bytes.readInt16BE(at + 4),
        offset: numberAt(bytes, at + 6),
      });
  }
  return produced;
}

function fetch({
  api,
  createRequest,
}: {
  api: { key: number; version: number };
  createRequest: kafka.RequestCreator;
}): Api<FetchArgs, FetchedPartition[]> {
  return kafka.createAPI(api.key, api.version, createRequest, parseFetch, false, false);
}

function produce({ api }: { api: { key: number; version: number } }): Api<ProduceArgs, ProducedPartition[]> {
  return kafka.createAPI(api.key, api.version, writeProduce, parseProduce, false, false);
}

/** zstd needs Fetch 10 and Produce 7. */
export const FETCH: Versions<FetchArgs, FetchedPartition[]> = [
  fetch(kafka.fetchV11),
  ...[kafka.fetchV10, kafka.fetchV6, kafka.fetchV4].map(fetch),
];
export const PRODUCE: Versions<ProduceArgs, ProducedPartition[]> = [produce(kafka.produceV7), produce(kafka.produceV3)];
