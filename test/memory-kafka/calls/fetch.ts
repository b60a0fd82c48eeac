import {
  type AskedPartition,
  FETCH,
  type FetchAsk,
  type FetchedPartition,
} from "../../../brokers/kafka/protocol/fetch.ts";
import { attempt, outcomeOf, Refusal } from "../refusal.ts";
import type { FetchContext } from "../state/fetch-sessions.ts";
import type { StoredBatch } from "../storage/batch-format.ts";
import { type Caller, checkLeaderEpoch, serve, UNTHROTTLED, untilReady } from "./call.ts";

type Read = Omit<FetchedPartition, "topic" | "index" | "errorCode">;

const NO_RECORDS = Buffer.alloc(0);
const UNREAD: Read = { logStart: -1, highWatermark: -1, stableEnd: -1, aborted: [], records: NO_RECORDS };

/** Rights are checked only when the request arrives, so a fetch that is waiting still gets records after a fence. */
export const fetch = serve(FETCH, async (caller, ask) => {
  const { state, broker, user } = caller;
  const { context, errorCode } = attempt<{ context?: FetchContext }>({}, () => ({
    context: broker.fetchSessions.contextOf(ask),
  }));
  if (!context) return { ...UNTHROTTLED, errorCode, sessionId: 0, partitions: [] };

  const admitted: AskedPartition[] = [];
  const refused: FetchedPartition[] = [];
  for (const asked of context.partitions) {
    const { topic, index } = asked;
    const { errorCode } = outcomeOf(() => {
      state.acls.require(user, "READ", "TOPIC", topic);
      state.topics.partition(topic, index);
    });
    if (errorCode === 0) admitted.push(asked);
    else refused.push({ topic, index, errorCode, ...UNREAD });
  }

  let read = readAll(caller, ask, admitted);
  if (ask.waitMs > 0 && admitted.length > 0 && !read.some(isWorthAnswering)) {
    const logs = admitted.map(({ topic, index }) => state.topics.partition(topic, index).log);
    await untilReady(state.clock, ask.waitMs, logs, () => readAll(caller, ask, admitted).some(isWorthAnswering));
    read = readAll(caller, ask, admitted);
  }
  return { ...UNTHROTTLED, errorCode, sessionId: context.sessionId, partitions: context.reply([...read, ...refused]) };
});

const isWorthAnswering = ({ errorCode, records }: FetchedPartition): boolean => errorCode !== 0 || records.length > 0;

/** A follower serves a fetch too, as it does from version 11. */
function readAll({ state, broker }: Caller, ask: FetchAsk, partitions: AskedPartition[]): FetchedPartition[] {
  let replyBytes = 0;
  return partitions.map(({ topic, index, from, bytes, leaderEpoch }) => {
    const { errorMessage: _, ...read } = attempt(UNREAD, () => {
      const { log, replicas } = state.topics.partition(topic, index);
      if (!replicas.includes(broker)) throw new Refusal("NOT_LEADER_OR_FOLLOWER");
      checkLeaderEpoch(log, leaderEpoch);
      const { start: logStart, highWatermark, lastStableOffset: stableEnd } = log;
      const room = Math.min(Math.ceil(bytes), ask.bytes - replyBytes);
      const batches = log.read(from, ask.committed ? stableEnd : highWatermark);
      const { records, next } = cutTo(batches, room, replyBytes === 0);
      replyBytes += records.length;
      const within = ask.committed && records.length > 0 ? log.abortedWithin(from, next) : [];
      const aborted = within.map(({ producerId, firstOffset }) => ({ producerId, firstOffset }));
      return { logStart, highWatermark, stableEnd, aborted, records };
    });
    return { topic, index, ...read };
  });
}

/** The bytes may end within a batch. Only a reply's first batch is returned although it is larger than `room`. */
function cutTo(batches: StoredBatch[], room: number, isFirst: boolean): { records: Buffer; next: number } {
  const [first] = batches;
  if (!first || (!isFirst && first.bytes.length > room)) return { records: NO_RECORDS, next: 0 };
  const most = Math.max(room, first.bytes.length);
  const taken: Buffer[] = [];
  let [size, next] = [0, 0];
  for (const batch of batches) {
    if (size >= most) break;
    taken.push(batch.bytes);
    [size, next] = [size + batch.bytes.length, batch.next];
  }
  return { records: Buffer.concat(taken, Math.min(size, most)), next };
}
