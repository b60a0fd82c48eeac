import type { Offsets } from "./offsets.ts";

/** A consumer group of any protocol, as an administrator sees it. */
export interface Group {
  name: string;
  /** A share group tracks each record's delivery, and has no position that could be carried to another cluster. */
  isShare: boolean;
  hasMembers: boolean;
  /** The topics that it subscribes to, or has a position in. */
  topics: string[];
  positions: Offsets;
  /** Of a Kafka Streams application, the internal topics that hold its state. Empty for any other group. */
  stateTopics: string[];
}

/** A group, and topics that it reads. */
export interface Reader {
  group: string;
  topics: string[];
}

/** What the operator needs of a broker on which a group without a position would start at the end. */
export interface GroupAdmin {
  /** Every group that the administrator may see. */
  list(): Promise<Group[]>;
  /**
   * Puts each group at the log's start on every partition of its topics where it has no position, or one that has
   * left the log. All other positions stay. One group's failure does not stop the others.
   */
  fillPositions(readers: readonly Reader[]): Promise<void>;
}
