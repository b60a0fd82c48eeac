// Produce, with record batches left as bytes. The library's own encoder builds them anew.
import * as kafka from "@platformatic/kafka";
import { numberAt } from "../../records/batch.ts";
import { type Api, versions } from "./api.ts";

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

export interface RecordReply<Partition> {
  /** For how long the broker will ignore this connection, because its user is over a quota. */
  throttleTimeMs: number;
  partitions: Partition[];
}
type ProduceReply = RecordReply<ProducedPartition>;

type ProduceArgs = [timeoutMs: number, topics: ProducedTopic[]];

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

/** Reads the bytes directly, which is quicker than the library's Reader. There is a reply for every batch copied. */
function parseProduce(version: number, bytes: Buffer): ProduceReply {
  // The index, error and offset, the append time, and from version 5 the log's start.
  const partitionBytes = version >= 5 ? 30 : 22;
  const produced: ProducedPartition[] = [];
  let at = 4;
  for (let topics = bytes.readInt32BE(0); topics > 0; topics--) {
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
  return { throttleTimeMs: bytes.readInt32BE(at), partitions: produced };
}

function produce({ key, version }: { key: number; version: number }): Api<ProduceArgs, ProduceReply> {
  return { key, version, flexible: false, encode: writeProduce, parse: (body) => parseProduce(version, body) };
}

/** zstd needs version 7. */
export const PRODUCE = versions(produce(kafka.produceV7.api), produce(kafka.produceV3.api));
export { FETCH } from "./fetch.ts";
