// ListOffsets, with the bytes read and written directly. Each observation of a large link asks about thousands of
// partitions three times, and the library's encoder makes a buffer for every field.
import { Writer } from "@platformatic/kafka";
import { numberAt } from "../../records/batch.ts";
import { type Api, versions } from "./api.ts";

const KEY = 2;

export interface OffsetQuery {
  replicaId: number;
  isolation: number;
  /** A time, or -1 for the log's end and -2 for its start. */
  timestamp: bigint;
}

export interface ListedOffset {
  topic: string;
  index: number;
  errorCode: number;
  /** Each of these is -1 where there is none. */
  timestampMs: number;
  offset: number;
  leaderEpoch: number;
}

type Args = [query: OffsetQuery, indexesByTopic: ReadonlyMap<string, readonly number[]>];

function write(version: number, ...[{ replicaId, isolation, timestamp }, topics]: Args): Writer {
  let size = version >= 2 ? 9 : 8;
  for (const [name, { length }] of topics) size += 6 + Buffer.byteLength(name) + length * (version >= 4 ? 16 : 12);
  const into = Buffer.allocUnsafe(size);
  // Splitting the bigint again for each of thousands of partitions would take longer than all the rest.
  const [high, low] = [Number(timestamp >> 32n), Number(BigInt.asIntN(32, timestamp))];
  let at = into.writeInt32BE(replicaId);
  if (version >= 2) at = into.writeInt8(isolation, at);
  at = into.writeInt32BE(topics.size, at);
  for (const [name, indexes] of topics) {
    const nameBytes = into.write(name, at + 2);
    at = into.writeInt32BE(indexes.length, into.writeInt16BE(nameBytes, at) + nameBytes);
    for (const index of indexes) {
      at = into.writeInt32BE(index, at);
      // Any leader epoch will do.
      if (version >= 4) at = into.writeInt32BE(-1, at);
      at = into.writeInt32BE(low, into.writeInt32BE(high, at));
    }
  }
  return Writer.create().append(into);
}

function parse(version: number, body: Buffer): ListedOffset[] {
  const listed: ListedOffset[] = [];
  // From version 2 a throttle time comes first.
  let at = version >= 2 ? 8 : 4;
  for (let topics = body.readInt32BE(at - 4); topics > 0; topics--) {
    const nameEnd = at + 2 + body.readUInt16BE(at);
    const topic = body.toString("utf8", at + 2, nameEnd);
    at = nameEnd + 4;
    for (let left = body.readInt32BE(nameEnd); left > 0; left--, at += version >= 4 ? 26 : 22) {
      listed.push({
        topic,
        index: body.readInt32BE(at),
        errorCode: body.readInt16BE(at + 4),
        timestampMs: numberAt(body, at + 6),
        offset: numberAt(body, at + 14),
        leaderEpoch: version >= 4 ? body.readInt32BE(at + 22) : -1,
      });
    }
  }
  return listed;
}

function listOffsets(version: number): Api<Args, ListedOffset[]> {
  const encode = (...args: Args): Writer => write(version, ...args);
  return { key: KEY, version, flexible: false, encode, parse: (body) => parse(version, body), copiesReply: true };
}

export const LIST_OFFSETS = versions(listOffsets(5), listOffsets(2), listOffsets(1));
