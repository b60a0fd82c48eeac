import type { Known } from "../../common/known.ts";
import type { Topic } from "./broker.ts";

/** The topic on a broker that an archived topic is a copy of. */
export interface Origin {
  /** The broker's identity. Absent in an archive that has not recorded it yet. */
  cluster?: string | undefined;
  /** The topic's id on that broker. */
  id: string;
  /** Set once the topic has been deleted there. */
  deleted?: true | undefined;
}

/** What an archive kept of a topic that was later deleted and created again. Nothing is added to it. */
export interface EarlierIncarnation {
  /** Its id in the archive. */
  id: string;
  /** When the next incarnation took its place, by the archive's clock. */
  endedAtMs: number;
  topic: Known<Topic>;
}

/** What only an archive knows of a topic. */
export interface Archived {
  /** By the records' own timestamps. Absent if it holds none. */
  oldestRecordAgeMs?: number | undefined;
  /** Oldest first. */
  earlier: EarlierIncarnation[];
}

/** A record reached its broker after `afterMs`, where that is known, and no later than `byMs`. */
export interface Arrival {
  afterMs: number | undefined;
  byMs: number;
}
