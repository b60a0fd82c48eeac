import type { PartitionId } from "../../../api/model/offsets.ts";
import type { Session } from "../../connection/session.ts";
import { kafkaError } from "../../protocol/errors.ts";
import { type AskedPartition, FETCH, type FetchAsk, type FetchReply } from "../../protocol/fetch.ts";
import { FETCH_BY_ID } from "../../protocol/fetch-by-id.ts";

const MAX_EPOCH = 2 ** 31 - 1;
const NO_SESSION = -1;
/**
 * Kafka keeps a session's partitions in a table with linear probing, hashed by the topic's id or else its name. Names
 * such as `topic-1` and `topic-2` hash side by side, so the work grows with the cube of their number, and thousands
 * stall the broker for minutes. A larger session therefore goes by ids, and without those there is none.
 */
export const MOST_BY_NAME = 500;

type Naming = "byName" | "byId" | "sessionless";

/**
 * A set of partitions that is fetched from one leader again and again, in a fetch session (KIP-227). The broker
 * remembers the set, so a request names only what was set or deleted since the last one, and a reply has only the
 * partitions with records, an error or new bounds. If the broker grants no session, every request and reply is whole.
 */
export class FetchSession {
  readonly #partitions = new Map<PartitionId, AskedPartition>();
  /** By partition that has changed since the last request, what the broker was told of it before, if anything. */
  readonly #changed = new Map<PartitionId, AskedPartition | undefined>();
  readonly #withoutUuid = new Set<PartitionId>();
  #id: number;
  /** The next request's epoch. At 0 it names every partition, and asks for a new session. */
  #epoch = 0;
  #connection: Session | undefined;
  #naming: Naming = "byName";
  /** By id, the name of each topic that the broker has been told of in this session. */
  readonly #names = new Map<string | undefined, string>();

  /** The broker drops the session of `replaced` when it opens this one. */
  constructor(replaced?: FetchSession) {
    this.#id = replaced ? replaced.#id : 0;
  }

  set(id: PartitionId, asked: AskedPartition): void {
    this.#noteChange(id);
    this.#partitions.set(id, asked);
    if (asked.uuid) this.#withoutUuid.delete(id);
    else this.#withoutUuid.add(id);
  }

  /** Has a partition of the session fetched from this offset. */
  moveTo(id: PartitionId, from: number): void {
    const asked = this.#partitions.get(id);
    if (asked) this.set(id, { ...asked, from });
  }

  delete(id: PartitionId): void {
    this.#noteChange(id);
    this.#partitions.delete(id);
    this.#withoutUuid.delete(id);
  }

  /** Only one call may be under way at a time. */
  async fetch(connection: Session, ask: Pick<FetchAsk, "waitMs" | "bytes" | "committed">): Promise<FetchReply> {
    const naming = await this.#namingOn(connection);
    // A new connection may be another user's, or lead to a broker that has restarted.
    if (connection !== this.#connection || naming !== this.#naming) this.#epoch = 0;
    [this.#connection, this.#naming] = [connection, naming];
    const epoch = this.#epoch;
    const { partitions, forgotten } = this.#takeChanges();
    if (epoch === 0) this.#names.clear();
    for (const { uuid, topic } of partitions) this.#names.set(uuid, topic);
    // Until the reply has come, it is unknown what the broker remembers.
    this.#epoch = 0;
    const session = { id: this.#id, epoch: naming === "sessionless" ? NO_SESSION : epoch, forgotten };
    const reply = await connection.call(naming === "byId" ? FETCH_BY_ID : FETCH, { ...ask, partitions, session });
    if (reply.errorCode !== 0) {
      if (epoch === 0) throw kafkaError(reply.errorCode, "open a fetch session");
      // The broker has evicted the session, as it does when others need the room.
      return this.fetch(connection, ask);
    }
    this.#id = reply.sessionId;
    if (reply.sessionId !== 0) this.#epoch = (epoch % MAX_EPOCH) + 1;
    if (naming === "byId") for (const it of reply.partitions) it.topic = this.#names.get(it.topic) ?? it.topic;
    return reply;
  }

  /** A session that has gone by ids keeps to them, so that one near the limit is not opened again and again. */
  async #namingOn(connection: Session): Promise<Naming> {
    const isSmall = (): boolean => this.#partitions.size <= MOST_BY_NAME;
    if (isSmall() && this.#naming !== "byId") return "byName";
    const takesIds = await connection.pick(FETCH_BY_ID);
    if (takesIds && this.#withoutUuid.size === 0) return "byId";
    return isSmall() ? "byName" : "sessionless";
  }

  #noteChange(id: PartitionId): void {
    if (!this.#changed.has(id)) this.#changed.set(id, this.#partitions.get(id));
  }

  #takeChanges(): { partitions: AskedPartition[]; forgotten: AskedPartition[] } {
    const changed = [...this.#changed];
    this.#changed.clear();
    if (this.#epoch === 0) return { partitions: [...this.#partitions.values()], forgotten: [] };
    // To the broker, a topic that was created again is another topic.
    const isDropped = (id: PartitionId, told: AskedPartition): boolean =>
      !this.#partitions.has(id) || (this.#naming === "byId" && this.#partitions.get(id)?.uuid !== told.uuid);
    return {
      partitions: changed.flatMap(([id]) => this.#partitions.get(id) ?? []),
      forgotten: changed.flatMap(([id, told]) => (told && isDropped(id, told) ? [told] : [])),
    };
  }
}
