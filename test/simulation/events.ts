import type { PlanSpec } from "../../crds/schema/plan.ts";
import type { PlanRecord } from "../../operator/decide/plan/record.ts";
import type { Audited } from "../memory-kafka/state/audit.ts";
import type { Change as ObjectChange } from "../memory-kube/store.ts";
import type { Process } from "../virtual-time/scheduler.ts";
import type { App } from "./world/apps.ts";
import type { StoredRecord } from "./world/broker.ts";
import type { Install } from "./world/install.ts";
import type { Removal, Written } from "./world/ledger.ts";
import type { Machine } from "./world/machine.ts";
import type { Region } from "./world/region.ts";

interface Appended {
  is: "appended";
  user: string;
  topic: string;
  index: number;
  batch: { offset: number; records: StoredRecord[]; isTransactional: boolean };
}

/** A queue accepts a record some time before it appends it. `sender` is absent for an application's client. */
type OnQueue = { user: string; topic: string; index: number } & (
  | { is: "accepted"; value: Buffer; sender: Process | undefined }
  | { is: "acked"; record: StoredRecord }
);

/** A change that a client has made to a cluster. */
export type Change = Exclude<Audited, { is: "appended" }> | Appended | OnQueue;

/** What checkers and the transcript hear. */
export type Event =
  | (Change & { on: Region })
  | { is: "fault"; name: string; detail?: string | undefined }
  | { is: "mishap"; at: Machine; detail: string }
  /** A request of the process to a queue is slow, or fails. */
  | { is: "hindered"; process: Process }
  | { is: "asked"; install: Install; app: App; spec: PlanSpec }
  | { is: "journalled"; on: Region; app: App; record: PlanRecord; before: PlanRecord | undefined }
  | { is: "siteChanged"; on: Region; change: ObjectChange }
  | { is: "resourceChanged"; install: Install; change: ObjectChange }
  | { is: "logged"; process: Process; line: { level: number; msg: string; err?: { stack: string } } }
  | { is: "delivered"; on: Region; group: string; record: Written; offset: number }
  /** `topics` are those that were deleted, or whose logs now begin later. */
  | { is: "removed"; from: Region; by: Removal; records: Written[]; topics: string[] }
  /** Once a second. */
  | { is: "tick" }
  /** Every fault has ended, and the statuses at `install` say that all is well. */
  | { is: "settled"; install: Install };

export type Listener = (event: Event) => void;
