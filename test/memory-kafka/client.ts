import { required } from "../../common/required.ts";
import type { Caller } from "./calls/call.ts";
import { checkCommit } from "./calls/groups.ts";
import { purge } from "./calls/logs.ts";
import { append } from "./calls/produce.ts";
import type { MemoryKafka } from "./cluster.ts";
import { Refusal } from "./refusal.ts";
import { coordinatorOf } from "./state/brokers.ts";
import { type Committer, NO_MEMBER, type Position, positionKey } from "./state/groups.ts";
import type { ProducerIdentity } from "./state/transactions.ts";
import { type Batch, type Codec, type LogRecord, NO_HEADERS, newBatch } from "./storage/batch-format.ts";
import type { Ending } from "./storage/markers.ts";
import { sequenceAfter } from "./storage/producer-states.ts";

export interface NewRecord {
  key?: Buffer | string | undefined;
  /** Null makes a tombstone. */
  value: Buffer | string | null;
  timestampMs?: number;
}

export interface Transaction {
  produce(topic: string, index: number, records: NewRecord[]): number;
  commitOffset(group: string, position: Omit<Position, "metadata">): void;
  end(ending: Ending): void;
}

const bytesOf = (given: Buffer | string | null = null): Buffer | null => (given === null ? null : Buffer.from(given));

/**
 * An application's client, which shares no code with the driver. It is held to the same ACLs and rules, and throws a
 * `Refusal` where Kafka would answer with an error. It crosses no network, so each call takes effect at once.
 */
export class MemoryClient {
  readonly #cluster: MemoryKafka;
  readonly #user: string;

  constructor(cluster: MemoryKafka, user = cluster.connection.login.username) {
    this.#cluster = cluster;
    this.#user = user;
  }

  /** Writes one batch with `acks=1`, and returns its offset. Unless the followers are stalled, that is as good as all. */
  produce(topic: string, index: number, records: NewRecord[], codec: Codec = "uncompressed"): number {
    return this.#append(topic, index, records, { codec }).offset;
  }

  /** Begins a transaction as a new producer with this id, which fences the one before. */
  begin(id: string, timeoutMs = 60_000): Transaction {
    const { acls, transactions, groups } = this.#atCoordinator(id).state;
    const checkRight = (): void => acls.require(this.#user, "WRITE", "TRANSACTIONAL_ID", id);
    checkRight();
    const before = transactions.byId.get(id);
    if (before?.open) transactions.end(id, before, "abort");
    const identity: ProducerIdentity = transactions.init(id, timeoutMs);
    const sequences = new Map<string, number>();
    return {
      produce: (topic, index, records) => {
        checkRight();
        acls.require(this.#user, "WRITE", "TOPIC", topic);
        transactions.begin(id, identity).logs.add(this.#cluster.log(topic, index));
        const key = positionKey({ topic, index });
        const header = { ...identity, isTransactional: true, sequence: sequences.get(key) ?? 0 };
        const stored = this.#append(topic, index, records, header, id);
        sequences.set(key, sequenceAfter(stored));
        return stored.offset;
      },
      commitOffset: (group, given) => {
        const position = { ...given, metadata: "" };
        checkRight();
        checkCommit(this.#atCoordinator(group), group, position);
        transactions.begin(id, identity).groups.add(group);
        groups.commitInTransaction(group, identity.producerId, position);
      },
      end: (ending) => {
        this.#atCoordinator(id);
        checkRight();
        transactions.end(id, identity, ending);
      },
    };
  }

  /** Reads as a `read_committed` consumer does. Without `from`, it begins at the log's start. */
  read(topic: string, index: number, from?: number): LogRecord[] {
    this.#atLeader(topic, index).state.acls.require(this.#user, "READ", "TOPIC", topic);
    const log = this.#cluster.log(topic, index);
    if (from !== undefined && (from < log.start || from > log.end)) throw new Refusal("OFFSET_OUT_OF_RANGE");
    return log.committedRecords(from);
  }

  deleteRecords(topic: string, index: number, below: number): void {
    purge(this.#atLeader(topic, index), topic, index, below);
  }

  /** Returns what the member commits as, until the group's members next change. */
  join(group: string, memberId: string, topics: string[]): Committer {
    const { acls, groups } = this.#atCoordinator(group).state;
    acls.require(this.#user, "READ", "GROUP", group);
    return { memberId, generation: groups.join(group, memberId, topics) };
  }

  /** Needs no right and no broker, since a member that cannot say that it leaves is timed out. */
  leave(group: string, memberId: string): void {
    this.#cluster.state.groups.leave(group, memberId);
  }

  commit(group: string, given: Omit<Position, "metadata">, committer = NO_MEMBER): void {
    const [caller, position] = [this.#atCoordinator(group), { ...given, metadata: "" }];
    checkCommit(caller, group, position);
    caller.state.groups.commit(group, committer, position);
    caller.state.audit({ is: "committed", user: this.#user, group, position });
  }

  committed(group: string, topic: string, index: number): number | undefined {
    const { acls, groups } = this.#atCoordinator(group).state;
    acls.require(this.#user, "DESCRIBE", "GROUP", group);
    acls.require(this.#user, "DESCRIBE", "TOPIC", topic);
    const found = groups.byName.get(group);
    const commit = found?.commits.get(positionKey({ topic, index }));
    if (commit && required(found, "the group").isPending(commit)) throw new Refusal("UNSTABLE_OFFSET_COMMIT");
    return commit?.offset;
  }

  #append(topic: string, index: number, given: NewRecord[], header: Partial<Batch>, transactionalId?: string): Batch {
    const nowMs = this.#cluster.clock.wallMs();
    const records = given.map(({ key, value, timestampMs = nowMs }) => ({
      key: bytesOf(key),
      value: bytesOf(value),
      timestampMs,
      headers: NO_HEADERS,
    }));
    const write = { topic, index, acks: 1, transactionalId } as const;
    return append(this.#atLeader(topic, index), write, newBatch(records, header)).stored;
  }

  #atLeader(topic: string, index: number): Caller {
    const { state } = this.#cluster;
    const { leader } = state.topics.partition(topic, index);
    if (!leader) throw new Refusal("LEADER_NOT_AVAILABLE");
    return { state, broker: leader, user: this.#user };
  }

  #atCoordinator(key: string): Caller {
    const { state } = this.#cluster;
    return { state, broker: coordinatorOf(state.brokers, key), user: this.#user };
  }
}
