import type { ReadRequest } from "../../decide/model/decision.ts";
import type { ReadBudget } from "./poll-schedule.ts";

/** The I/O of one broker or one site. A `Monitor` decides when each method is called. */
export interface Probe<Facts, Change> {
  /** The pause between two observations, at rest and while any read request is urgent. */
  intervalMs: { resting: number; urgent: number };
  pace: ReadBudget;
  /** How much a read request adds to an observation, in the unit of `pace`. */
  loadOf(readRequest: ReadRequest): number;
  observe(readRequests: ReadRequest[]): Promise<Facts>;
  /** Reads only what must be watched all the time. Takes the place of `observe` when no resource is due to be read. */
  pollHeartbeats(last: Facts): Promise<Facts>;
  /** The facts last read for one resource, with the parts that are watched all the time taken from `latest`. */
  refresh(own: Facts, latest: Facts): Facts;
  perform(action: Change): Promise<void>;
  /** Whether the action can be performed at the same time as other resources' independent actions. */
  isIndependent?(action: Change): boolean;
  close(): Promise<void>;
}

/** What a resource's latest decision asks of a monitor. */
export interface Submission<Change> {
  readRequest: ReadRequest;
  actions: Change[];
  /** Whether the resource should be in every observation for now. */
  busy?: boolean;
  /** The keys of the other resources whose topics and objects its decision reads. */
  needs?: string[];
  /** Awaited before each action. Throws if this install may no longer act. */
  confirm?: (() => Promise<void>) | undefined;
}
