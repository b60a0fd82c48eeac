import type { Batch } from "../storage/batch-format.ts";
import type { Position } from "./groups.ts";

/** A change that a client has made to a cluster. */
export type Audited = { user: string } & (
  | { is: "appended"; topic: string; index: number; batch: Batch }
  | { is: "committed"; group: string; position: Position }
  | { is: "aclsChanged" }
  | { is: "topicDeleted"; topic: string }
  | { is: "purged"; topic: string; index: number; from: number }
);
