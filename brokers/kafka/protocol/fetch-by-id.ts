// Fetch 13, which names topics by their ids (KIP-516). Only large fetch sessions use it.
import { fetchV13, Reader } from "@platformatic/kafka";
import { groupBy } from "../../../common/collections.ts";
import { required } from "../../../common/required.ts";
import { type Api, versions } from "./api.ts";
import type { AskedPartition, FetchAsk, FetchedPartition, FetchReply } from "./fetch.ts";

function byTopic<T>(all: readonly AskedPartition[], encode: (asked: AskedPartition) => T) {
  const topics = groupBy(all, ({ uuid }) => required(uuid, "the id of a topic that is fetched by id"));
  return Array.from(topics, ([topicId, partitions]) => ({ topicId, partitions: partitions.map(encode) }));
}

function readPartition(reader: Reader, topic: string): FetchedPartition {
  const offset = (): number => Number(reader.readInt64());
  const [index, errorCode] = [reader.readInt32(), reader.readInt16()];
  const [highWatermark, stable, logStart] = [offset(), offset(), offset()];
  const aborted = reader.readArray(() => ({ producerId: reader.readInt64(), firstOffset: offset() }));
  // The preferred read replica.
  reader.skip(4);
  // A copy, because a view would keep the whole reply in memory for as long as one partition is blocked.
  const records = Buffer.from(reader.readBytes());
  const stableEnd = stable < 0 ? highWatermark : stable;
  return { topic, index, errorCode, logStart, highWatermark, stableEnd, aborted, records };
}

const version13: Api<[FetchAsk], FetchReply> = {
  key: fetchV13.api.key,
  version: fetchV13.api.version,
  flexible: true,
  copiesReply: true,

  encode({
    waitMs,
    bytes,
    committed,
    partitions,
    session: { id, epoch, forgotten } = { id: 0, epoch: -1, forgotten: [] },
  }) {
    const topics = byTopic(partitions, (asked) => ({
      partition: asked.index,
      currentLeaderEpoch: asked.leaderEpoch ?? -1,
      fetchOffset: BigInt(asked.from),
      lastFetchedEpoch: -1,
      partitionMaxBytes: Math.ceil(asked.bytes),
    }));
    const dropped = byTopic(forgotten, ({ index }) => index);
    return fetchV13.createRequest(waitMs, 1, bytes, Number(committed), id, epoch, topics, dropped, "");
  },

  parse(body) {
    const reader = Reader.from(body);
    const [throttleTimeMs, errorCode, sessionId] = [reader.readInt32(), reader.readInt16(), reader.readInt32()];
    const topics = reader.readArray(() => {
      const uuid = reader.readUUID();
      return reader.readArray(() => readPartition(reader, uuid));
    });
    return { throttleTimeMs, errorCode, sessionId, partitions: topics.flat() };
  },
};

/** Every partition that is asked for must have a `uuid`, and the reply has that in place of the topic's name. */
export const FETCH_BY_ID = versions(version13);
