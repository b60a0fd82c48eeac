import type { PartitionId } from "../../../api/model/offsets.ts";
import type { Session } from "../../connection/session.ts";
import { kafkaError } from "../../protocol/errors.ts";
import { type AskedPartition, FETCH, type FetchAsk, type FetchReply } from "../../protocol/fetch.ts";

const MAX_EPOCH = 2 ** 31 - 1;

/**
 * A set of partitions that is fetched from one leader again and again, in a fetch session (KIP-227). The broker
 * remembers the set, so a request names only what was set or deleted since the last one, and a reply has only the
 * partitions with records, an error or new bounds. If the broker grants no session, every request and reply is whole.
 */
export class FetchSession {
  readonly #partitions = new Map<PartitionId, AskedPartition>();
  /** By partition that has changed since the last request, what the broker was told of it before, if anything. */
  readonly #changed = new Map<PartitionId, AskedPartition | undefined>();
  #id: number;
  /** The next request's epoch. At 0 it names every partition, and asks for a new session. */
  #epoch = 0;
  #connection: Session | undefined;

  /** The broker drops the session of `replaced` when it opens this one. */
  constructor(replaced?: FetchSession) {
    this.#id = replaced ? replaced.#id : 0;
  }

  set(id: PartitionId, asked: AskedPartition): void {
    this.#noteChange(id);
    this.#partitions.set(id, asked);
  }

  delete(id: PartitionId): void {
    this.#noteChange(id);
    this.#partitions.delete(id);
  }

  /** Only one call may be under way at a time. */
  async fetch(connection: Session, ask: Pick<FetchAsk, "waitMs" | "bytes" | "committed">): Promise<FetchReply> {
    // A new connection may be another user's, or lead to a broker that has restarted.
    if (connection !== this.#connection) this.#epoch = 0;
    this.#connection = connection;
    const epoch = this.#epoch;
    const { partitions, forgotten } = this.#takeChanges();
    // Until the reply has come, it is unknown what the broker remembers.
    this.#epoch = 0;
    const reply = await connection.call(FETCH, { ...ask, partitions, session: { id: this.#id, epoch, forgotten } });
    if (reply.errorCode !== 0) {
      if (epoch === 0) throw kafkaError(reply.errorCode, "open a fetch session");
      // The broker has evicted the session, as it does when others need the room.
      return this.fetch(connection, ask);
    }
    this.#id = reply.sessionId;
    if (reply.sessionId !== 0) this.#epoch = (epoch % MAX_EPOCH) + 1;
    return reply;
  }

  #noteChange(id: PartitionId): void {
    if (!this.#changed.has(id)) this.#changed.set(id, this.#partitions.get(id));
  }

  #takeChanges(): { partitions: AskedPartition[]; forgotten: AskedPartition[] } {
    const changed = [...this.#changed];
    this.#changed.clear();
    if (this.#epoch === 0) return { partitions: [...this.#partitions.values()], forgotten: [] };
    return {
      partitions: changed.flatMap(([id]) => this.#partitions.get(id) ?? []),
      forgotten: changed.flatMap(([id, told]) => (told && !this.#partitions.has(id) ? [told] : [])),
    };
  }
}
