import type { Entry } from "../../brokers/api/journal.ts";
import type { PlanSpec } from "../../crds/schema/plan.ts";
import type { Action } from "../../operator/decide/model/decision.ts";
import type { Cluster } from "./model/cluster.ts";
import type { Install } from "./model/install.ts";
import type { Partition, Stored } from "./model/partition.ts";

/** The faults that strike one call or one round, each at a rate that the seed chooses. */
export const MISHAPS = [
  "crash between two actions",
  "lost request",
  "lost reply",
  "slow action",
  "journal entry readable late",
  "stale read",
  "torn read",
  "copy's reply lost",
] as const;
export type Mishap = (typeof MISHAPS)[number];

/** The copier behind a write. */
export interface Author {
  name: string;
  flow: number;
  zombie: boolean;
}

/** One tick. The checkers, the tally and the transcript all follow these. */
export type Event =
  | { is: "fault"; name: string; detail?: string | undefined }
  | { is: "asked"; install: Install; spec: PlanSpec }
  | { is: "decided"; install: Install }
  | { is: "acted"; install: Install; on: Cluster; action: Action }
  | { is: "journalled"; on: Cluster; entry: Entry; before: Entry | undefined }
  | { is: "produced" | "consumed" | "expired"; on: Cluster; partition: Partition; records: Stored[] }
  | { is: "copied" | "recovered"; by: Author; on: Cluster; partition: Partition; records: Stored[] }
  | { is: "positioned"; by: Author; on: Cluster; partition: Partition; from: number }
  | { is: "rebuilt"; on: Cluster }
  | { is: "refused"; by: Author; on: Cluster }
  /** Every fault has ended, and the install in charge reports that all is well. */
  | { is: "settled"; install: Install };

export type Listener = (event: Event) => void;
