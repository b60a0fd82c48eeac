// Fetch, with record batches left as bytes. The library's own parser decompresses every batch, whereas a link passes
// them on as they are. The bytes are read and written directly, since a request can name thousands of partitions.
import { Writer } from "@platformatic/kafka";
import { groupBy } from "../../../common/collections.ts";
import { numberAt } from "../../records/batch.ts";
import { type Api, versions } from "./api.ts";

const KEY = 1;
const CONSUMER = -1;
const NO_RECORDS = Buffer.alloc(0);

/** One partition of a request. */
export interface AskedPartition {
  topic: string;
  index: number;
  from: number;
  bytes: number;
  /** If given, a leader of any other epoch answers with an error. */
  leaderEpoch?: number | undefined;
  /** The topic's whole id, for a version that names topics by it. */
  uuid?: string | undefined;
}

export interface FetchAsk {
  /** How long the broker may wait for a record. */
  waitMs: number;
  bytes: number;
  committed: boolean;
  partitions: readonly AskedPartition[];
  /** Omitted: the broker keeps no session. Epoch 0 asks for a new one, in place of that with this id. */
  session?: { id: number; epoch: number; forgotten: readonly AskedPartition[] };
}

export interface FetchedPartition {
  topic: string;
  index: number;
  errorCode: number;
  logStart: number;
  highWatermark: number;
  /** The last stable offset: where a `read_committed` consumer must stop. */
  stableEnd: number;
  aborted: { producerId: bigint; firstOffset: number }[];
  records: Buffer;
}

export interface FetchReply {
  /** For how long the broker will ignore this connection, because its user is over a quota. */
  throttleTimeMs: number;
  /** Set if the broker no longer has the session that the request named. */
  errorCode: number;
  /** 0 if the broker keeps no session. */
  sessionId: number;
  partitions: FetchedPartition[];
}

function writeFetch(version: number, { waitMs, bytes, committed, partitions, session }: FetchAsk): Writer {
  const writer = Writer.create();
  const head = Buffer.allocUnsafe(version >= 7 ? 25 : 17);
  for (const [index, value] of [CONSUMER, waitMs, 1, bytes].entries()) head.writeInt32BE(value, 4 * index);
  head.writeInt8(Number(committed), 16);
  if (version >= 7) head.writeInt32BE(session?.epoch ?? -1, head.writeInt32BE(session?.id ?? 0, 17));
  writer.append(head);
  writer.append(
    byTopic(partitions, 16 + (version >= 5 ? 8 : 0) + (version >= 9 ? 4 : 0), (into, start, asked) => {
      let at = into.writeInt32BE(asked.index, start);
      if (version >= 9) at = into.writeInt32BE(asked.leaderEpoch ?? -1, at);
      at = into.writeBigInt64BE(BigInt(asked.from), at);
      // A follower's log start.
      if (version >= 5) at = into.writeBigInt64BE(-1n, at);
      return into.writeInt32BE(Math.ceil(asked.bytes), at);
    }),
  );
  if (version >= 7)
    writer.append(byTopic(session?.forgotten ?? [], 4, (into, at, { index }) => into.writeInt32BE(index, at)));
  // An empty rack.
  return version >= 11 ? writer.appendInt16(0) : writer;
}

/** A list of topics, each with its partitions. `write` fills `partitionBytes`, and returns where it stopped. */
function byTopic(
  partitions: readonly AskedPartition[],
  partitionBytes: number,
  write: (into: Buffer, at: number, asked: AskedPartition) => number,
): Buffer {
  const topics = groupBy(partitions, ({ topic }) => topic);
  let size = 4 + partitions.length * partitionBytes;
  for (const name of topics.keys()) size += 6 + Buffer.byteLength(name);
  const into = Buffer.allocUnsafe(size);
  let at = into.writeInt32BE(topics.size);
  for (const [name, all] of topics) {
    const nameBytes = into.write(name, at + 2);
    at = into.writeInt32BE(all.length, into.writeInt16BE(nameBytes, at) + nameBytes);
    for (const asked of all) at = write(into, at, asked);
  }
  return into;
}

function parseFetch(version: number, body: Buffer): FetchReply {
  let at = 0;
  const take = (bytes: number): number => {
    at += bytes;
    if (at > body.length) throw new RangeError("A fetch's reply ends early.");
    return at - bytes;
  };
  const [int16, int32] = [(): number => body.readInt16BE(take(2)), (): number => body.readInt32BE(take(4))];
  const offset = (): number => numberAt(body, take(8));

  const throttleTimeMs = int32();
  const [errorCode, sessionId] = version >= 7 ? [int16(), int32()] : [0, 0];
  const partitions: FetchedPartition[] = [];
  for (let topics = int32(); topics > 0; topics--) {
    const topic = body.toString("utf8", take(Math.max(0, int16())), at);
    for (let left = int32(); left > 0; left--) {
      const [index, errorCode, highWatermark, stable] = [int32(), int16(), offset(), offset()];
      const logStart = version >= 5 ? offset() : -1;
      const aborted: FetchedPartition["aborted"] = [];
      for (let count = int32(); count > 0; count--)
        aborted.push({ producerId: body.readBigInt64BE(take(8)), firstOffset: offset() });
      // The preferred read replica.
      if (version >= 11) take(4);
      const size = int32();
      // A copy, because a view would keep the whole reply in memory for as long as one partition is blocked.
      const records = size > 0 ? Buffer.from(body.subarray(take(size), at)) : NO_RECORDS;
      const stableEnd = stable < 0 ? highWatermark : stable;
      partitions.push({ topic, index, errorCode, logStart, highWatermark, stableEnd, aborted, records });
    }
  }
  return { throttleTimeMs, errorCode, sessionId, partitions };
}

function fetch(version: number): Api<[FetchAsk], FetchReply> {
  return {
    key: KEY,
    version,
    flexible: false,
    encode: (ask) => writeFetch(version, ask),
    parse: (body) => parseFetch(version, body),
    copiesReply: true,
  };
}

/** Version 7 brings sessions, 9 leader epochs, and 10 zstd. */
export const FETCH = versions(fetch(11), fetch(10), fetch(6), fetch(4));
