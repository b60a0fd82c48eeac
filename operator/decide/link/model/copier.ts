import { counted } from "../../../../common/text.ts";
import type { ConditionType } from "../../../../crds/reasons.ts";
import type { LinkState, LinkStatus } from "../../../../crds/schema/link-status.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { DecidedCondition, Outcome } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import type { PairedLink } from "./input.ts";
import type { Risk } from "./risk.ts";

/**
 * Whatever moves a link's records: replicator pods, the brokers themselves, or nothing. Every method is pure. A copier
 * turns observations into actions and a report, so the rest of a link's code is the same for every kind of broker.
 */
export interface Copier {
  /** Whether the copier keeps checkpoints, from which a reversal can list what is stranded. */
  keepsCheckpoints: boolean;
  /** Why the copier cannot do what the spec asks. A link that has not begun has no record. */
  objection?(input: PairedLink, record?: LinkRecord): Outcome | undefined;
  /** The link record, with whatever the copier must remember of the present observation. */
  note?(input: PairedLink, record: LinkRecord): LinkRecord;
  /** The actions that start the copying or keep it going. They are asked for once the grants and topics are ready. */
  start(input: PairedLink, record: LinkRecord): Action[];
  /** `problems` are what the operator itself has found with the link. */
  report(input: PairedLink, record: LinkRecord, problems: Outcome[]): Copying;
  /** Sentences for the deletion message, about copying that goes on without the link. */
  leaves?(record: LinkRecord | undefined): string;
}

/** The link's `status.state`, with its cause for people. */
export interface State {
  state: LinkState;
  cause: string;
  /** The problem that the state expresses, if it expresses one. */
  problem?: Outcome | undefined;
}

/** The measurements in a link's status. Durations are numbers here, and become text in `formatFigures`. */
export interface LinkFigures extends Omit<LinkStatus, "sourceRetention" | "retentionHeadroom" | "timeToCatchUp"> {
  sourceRetentionMs?: number | undefined;
  /** How long it is until the source drops a record that has not been copied. Never negative. */
  retentionHeadroomMs?: number | undefined;
  /** Infinite if the link is not gaining on its source. */
  catchUpMs?: number | undefined;
}

/** A copier's report of how the copying stands. */
export interface Copying {
  /** The link shows this state unless it is sealed or has a graver problem. */
  state: State;
  /** Whether the copier itself is reporting, so that `state` is known even while a cluster cannot be observed. */
  isHeard: boolean;
  figures: LinkFigures;
  /** At most one of each type. The conditions that every link has are not among them. */
  conditions: DecidedCondition[];
  /** What a move would not do, or could not be sure of. */
  caveats: string[];
  /** What a move would get wrong. */
  risks?: Risk[];
  /** What a planned move that has been in Check for this long should still wait for, although the plan is ready. */
  blocksCheck?(waitedMs: number): string | undefined;
  /** Whether the last records of a fenced source have arrived. */
  isDrained(epoch: number): boolean;
  /** Whether the consumers' positions are as final as they will get, this long after the drain. */
  isPositioned(epoch: number, waitedMs: number): boolean;
  /** After a reversal, whether all the stranded records have been recovered. */
  hasRecovered: boolean;
  /** After a reversal, whether copying has begun in the new direction. */
  protects: boolean;
  /** For a step's message, the topics for which each of the four tests above still fails. */
  lateTopics?: Record<"drain" | "positions" | "recovery" | "protection", string[]>;
}

export function conditionOf({ conditions }: Copying, type: ConditionType): DecidedCondition | undefined {
  return conditions.find((it) => it.type === type);
}

/** `copying`, with this condition in place of any other of its type. */
export function withCondition(copying: Copying, decided: DecidedCondition): Copying {
  const index = copying.conditions.findIndex(({ type }) => type === decided.type);
  const conditions = index < 0 ? [...copying.conditions, decided] : copying.conditions.with(index, decided);
  return { ...copying, conditions };
}

/** The state of a copier that has nothing to complain of. */
export function copyingState({ flow }: LinkRecord): State {
  return {
    state: "running",
    cause: `Copying ${counted(flow.topics.length, "topic")} from ${flow.from} to ${flow.to}.`,
  };
}
