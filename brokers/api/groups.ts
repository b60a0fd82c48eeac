import type { Offsets } from "./model/offsets.ts";

/** A consumer group of any protocol, as an administrator sees it. */
export interface Group {
  name: string;
  /** A share group tracks each record's delivery, and so has no position that could be synced to another cluster. */
  isShare: boolean;
  hasMembers: boolean;
  /** The topics that the group subscribes to, or has a position in. */
  topics: string[];
  positions: Offsets;
  /** The internal topics that store a Kafka Streams application's state. Empty for any other group. */
  stateTopics: string[];
}

/** A group, and topics that it reads. */
export interface Reader {
  group: string;
  topics: string[];
}

/** The capability of a broker on which a group without a position would start at the log's end, and so skip records. */
export interface GroupAdmin {
  /** Every group that the administrator may see. */
  list(): Promise<Group[]>;
  /**
   * Sets each group to the log's start on every partition of its topics where it has no position, or a position that is
   * outside the log. Other positions do not change. One group's failure does not stop the others.
   */
  fillPositions(readers: readonly Reader[]): Promise<void>;
}
