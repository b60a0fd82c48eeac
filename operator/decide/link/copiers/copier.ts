import type { LinkStatus } from "../../../../crds/schema/link-status.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Outcome } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import type { PairedLink } from "../input.ts";
import type { Risk } from "../risks/risk.ts";
import type { Verdict } from "../status/conditions.ts";
import type { State } from "../status/state.ts";

/** Whatever moves a link's records: replicator pods, the brokers themselves, or nothing. All of it is pure. */
export interface Copier {
  /** Whether it keeps checkpoints, from which a turn can list what is stranded. */
  keepsCheckpoints: boolean;
  /** Why it cannot do what the spec asks. A link that has not begun has no record. */
  objection?(input: PairedLink, record?: LinkRecord): Outcome | undefined;
  /** The record with what it must remember of what is seen now. */
  note?(input: PairedLink, record: LinkRecord): LinkRecord;
  /** What it takes to copy, once the rights and the topics are ready. */
  start(input: PairedLink, record: LinkRecord): Action[];
  /** `problems` are what the operator itself has found with the link. */
  report(input: PairedLink, record: LinkRecord, problems: Outcome[]): Copying;
  /** What deleting the link leaves as it is. */
  leaves?(record: LinkRecord | undefined): string;
}

/** How copying stands. A plan knows nothing else of it. */
export interface Copying {
  /** Unless the link is sealed, or has a graver problem. */
  state: State;
  /** Whether that is known even while a cluster cannot be observed. */
  isHeard: boolean;
  figures: LinkStatus;
  /** By the type of their conditions, besides those that every link has. */
  verdicts: Record<string, Verdict>;
  /** What a move would not do, or not be sure of. */
  caveats: string[];
  /** What a move would get wrong. */
  risks?: Risk[];
  /** What a planned move that has been in Check for this long should still wait for, although the plan is ready. */
  holdsCheck?(waitedMs: number): string | undefined;
  /** Whether the last records of a fenced source have arrived. */
  isDrained(epoch: number): boolean;
  /** Whether the consumers' positions are as final as they will get, this long after the drain. */
  isPositioned(epoch: number, waitedMs: number): boolean;
  /** After a turn: whether all that was stranded has arrived, and whether copying has begun the other way. */
  hasRecovered: boolean;
  /** The topics that keep each of those from holding, for a step's message. */
  lateTopics?: Record<"drain" | "positions" | "recovery" | "protection", string[]>;
  protects: boolean;
}
