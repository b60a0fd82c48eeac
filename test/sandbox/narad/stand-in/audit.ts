import type { StoredRecord } from "./partition.ts";

/** A change that a client has made to a node. */
export type Audited = { user: string } & (
  | { is: "accepted"; topic: string; index: number; payload: Buffer }
  | { is: "dispatched"; topic: string; record: StoredRecord }
  | { is: "acked"; topic: string; record: StoredRecord }
  | { is: "grantsChanged" }
  | { is: "topicDeleted"; topic: string }
);
