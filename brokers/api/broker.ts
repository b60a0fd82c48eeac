import type { Known } from "../../common/known.ts";
import type { Access, UserAdmin } from "./access.ts";
import type { GroupAdmin } from "./groups.ts";
import type { Journal, JournalName, JournalScope } from "./journal.ts";
import type { ClusterInfo } from "./model/cluster-info.ts";
import type { Login } from "./model/connection.ts";
import type { Topic, TopicSpec } from "./model/topics.ts";
import type { NativeCopying } from "./native.ts";
import type { Pipe } from "./pipe/pipe.ts";
import type { ZoneAudit } from "./zones.ts";

/**
 * A connection to one cluster. Every driver implements `Admin`. The rest are capabilities, which a driver leaves out
 * if its broker lacks them. Every call has a deadline and fails with a `BrokerError`.
 */
export interface Broker extends Admin, Partial<Pipe> {
  access?: Access;
  users?: UserAdmin;
  /** Absent if consumers have no groups, or the brokers replicate the groups' positions by themselves. */
  groups?: GroupAdmin;
  native?: NativeCopying;
  /** The groups whose members are reading the matching topics now. */
  readers?(patterns: readonly string[]): Promise<string[]>;
  /** Whether the matching topics would survive the loss of a zone. */
  auditZones?(patterns: readonly string[]): Promise<ZoneAudit>;
  /**
   * Present if copying depends on the broker keeping writer ids. Tests that with a few records in the progress journal,
   * and resolves with what the broker does wrong, if anything. Throws if the test could not be completed.
   */
  tryWriterIds?(): Promise<string | undefined>;
  /** Present if `topics` may answer from a cache. After this call, it reports nothing that was read before the call. */
  expireTopicCache?(): void;
  /** Used only for a topic of diverted records. Does nothing unless the topic of that name has this id. */
  deleteTopic?(name: string, id: string): Promise<void>;
  /** Deletes the topic's records below these offsets, which are listed by partition index. */
  deleteRecords?(topic: string, below: readonly number[]): Promise<void>;
}

/** What every driver provides. */
export interface Admin {
  describe(): Promise<ClusterInfo>;
  /** The topics that match any of `patterns`, by name. */
  topics(patterns: readonly string[]): Promise<Map<string, Known<Topic>>>;
  /** Creates the topic, or changes it to match `spec`. Never removes a topic or a partition. */
  ensureTopic(spec: TopicSpec): Promise<void>;
  /** With a scope, each call makes a new reader, which the caller should keep. */
  journal(name: JournalName, scope?: JournalScope): Journal;
  /** Throws `authFailed` if the broker does not accept the login. The connection's own login does not change. */
  tryLogin(login: Login): Promise<void>;
  /** Later calls use this login. Calls under way finish with the old one. */
  useLogin(login: Login): void;
  /** Fails every call under way. */
  close(): Promise<void>;
}
