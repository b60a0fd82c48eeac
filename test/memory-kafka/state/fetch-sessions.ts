import type { AskedPartition, FetchAsk, FetchedPartition } from "../../../brokers/kafka/protocol/fetch.ts";
import { Refusal } from "../refusal.ts";

/** What one fetch reads, and which of the results its reply has. */
export interface FetchContext {
  sessionId: number;
  partitions: readonly AskedPartition[];
  reply(read: FetchedPartition[]): FetchedPartition[];
}

interface CachedPartition {
  asked: AskedPartition;
  /** The bounds that the client was last told. */
  told?: Pick<FetchedPartition, "highWatermark" | "logStart"> | undefined;
}

interface FetchSession {
  epoch: number;
  partitions: Map<string, CachedPartition>;
}

/** Closes the session that is named, and opens none. */
const FINAL_EPOCH = -1;

const keyOf = ({ topic, index }: { topic: string; index: number }): string => `${topic}/${index}`;

/** One broker's fetch sessions (KIP-227), by the rules of Kafka's `FetchManager`. */
export class FetchSessions {
  readonly #sessions = new Map<number, FetchSession>();
  #lastId = 0;

  evictAll(): void {
    this.#sessions.clear();
  }

  contextOf({ partitions, session: named }: FetchAsk): FetchContext {
    if (named && named.epoch <= 0) this.#sessions.delete(named.id);
    if (!named || named.epoch === FINAL_EPOCH) return { sessionId: 0, partitions, reply: (read) => read };
    const isFull = named.epoch === 0;
    const id = isFull ? ++this.#lastId : named.id;
    const session: FetchSession | undefined = isFull ? { epoch: 0, partitions: new Map() } : this.#sessions.get(id);
    if (!session) throw new Refusal("FETCH_SESSION_ID_NOT_FOUND");
    if (session.epoch !== named.epoch) throw new Refusal("INVALID_FETCH_SESSION_EPOCH");
    session.epoch++;
    const cached = session.partitions;
    for (const asked of partitions) cached.set(keyOf(asked), { ...cached.get(keyOf(asked)), asked });
    for (const forgotten of named.forgotten) cached.delete(keyOf(forgotten));
    if (cached.size > 0) this.#sessions.set(id, session);
    else this.#sessions.delete(id);
    return {
      sessionId: cached.size > 0 ? id : 0,
      partitions: [...cached.values()].map(({ asked }) => asked),
      reply: (read) => read.filter((it) => isNews(cached, it)),
    };
  }
}

/** A partition that returns records goes to the back, so that the others get their turn at the reply's size. */
function isNews(cached: Map<string, CachedPartition>, read: FetchedPartition): boolean {
  const { errorCode, records, highWatermark, logStart } = read;
  const partition = cached.get(keyOf(read));
  if (!partition) return false;
  const { told } = partition;
  partition.told = errorCode === 0 ? { highWatermark, logStart } : undefined;
  if (records.length === 0)
    return errorCode !== 0 || told?.highWatermark !== highWatermark || told.logStart !== logStart;
  cached.delete(keyOf(read));
  cached.set(keyOf(read), partition);
  return true;
}
