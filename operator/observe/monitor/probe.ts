import type { ReadRequest } from "../../decide/model/decision.ts";

/** The I/O of one broker or one site. A `Monitor` decides when each method is called. */
export interface Probe<Facts, Change> {
  /** The pause between two observations, at rest and while any read request is urgent. */
  intervalMs: { resting: number; urgent: number };
  /**
   * The facts for all the read requests. What the `active` ones ask for must be current, because their resources will
   * act on it. The rest may come from a recent poll.
   */
  observe(readRequests: ReadRequest[], active: ReadRequest[]): Promise<Facts>;
  /** Has `onChange` called whenever the probe learns, without being asked, that the facts have changed. */
  watch?(onChange: () => void): void;
  perform(action: Change): Promise<void>;
  /** Whether the action can be performed at the same time as other resources' actions. */
  isIndependent?(action: Change): boolean;
  /** Whether an observation stays sound if the action is performed in the middle of it. */
  mayOverlapObservation?(action: Change): boolean;
  /** One action that does the work of both, if there is one. */
  merge?(first: Change, second: Change): Change | undefined;
  close(): Promise<void>;
}

/** What a resource's latest decision asks of a monitor. */
export interface Submission<Change> {
  readRequest: ReadRequest;
  actions: Change[];
  /** Whether the resource has been edited, or has actions on any broker or site. */
  active?: boolean;
  /** The keys of the other resources whose topics and objects its decision reads. */
  needs?: string[];
  /** How long the decision took. */
  tookMs?: number;
  /** Awaited before each action. Throws if this install may no longer act. */
  confirm?: (() => Promise<void>) | undefined;
}
