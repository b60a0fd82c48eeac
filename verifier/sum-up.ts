import { createHmac } from "node:crypto";
import { isDefined, sum } from "../common/collections.ts";
import { fitting } from "../common/fitting.ts";
import {
  byGravity,
  type Finding,
  type LeftOut,
  type PartitionResult,
  VERDICTS,
  worstOf,
} from "../crds/schema/verification.ts";
import { MAX_FINDINGS, type VerifierOrders, type VerifierOutcome } from "../pod-contract/verification.ts";
import type { PartitionOutcome } from "./compare-partition.ts";
import type { Contents } from "./records/tally.ts";

const MAX_PARTITIONS = 2000;
/** The list passes through a journal entry and the link's status. */
const MAX_PARTITIONS_BYTES = 400_000;

export interface ComparedPartition extends PartitionOutcome {
  topic: { name: string; compacted?: boolean | undefined };
  index: number;
}

/** The outcome of a whole run. `general` has the findings that concern no single partition. */
export function sumUp(orders: VerifierOrders, compared: ComparedPartition[], general: Finding[]): VerifierOutcome {
  const leftOut: LeftOut = {};
  const leaveOut = (why: keyof LeftOut, count = 0): void => {
    if (count > 0) leftOut[why] = (leftOut[why] ?? 0) + count;
  };
  for (const it of compared)
    for (const [why, count] of Object.entries(it.leftOut)) leaveOut(why as keyof LeftOut, count);

  // Delivering or discarding diverted records deletes their topic, so only their number is left to check.
  const unaccounted = orders.diverted - (leftOut.diverted ?? 0) - (leftOut.dealtWith ?? 0);
  const recordsOf = (kind: "stranded" | "maybeBeforeLink"): number => sum(compared.map((it) => it[kind]?.records ?? 0));
  const [stranded, older] = [recordsOf("stranded"), recordsOf("maybeBeforeLink")];
  const [areStrandedDiverted, areAllDiverted] = [stranded <= unaccounted, stranded + older <= unaccounted];
  leaveOut("dealtWith", (areStrandedDiverted ? stranded : 0) + (areAllDiverted ? older : 0));
  const ofRecords = (it: ComparedPartition): Finding[] =>
    [...it.ofRecords, areStrandedDiverted ? undefined : it.stranded, areAllDiverted ? undefined : it.maybeBeforeLink]
      .filter(isDefined)
      .sort((left, right) => (left.offset ?? 0) - (right.offset ?? 0));

  const findings = [...general, ...compared.flatMap((it) => [...ofRecords(it), ...it.ofPositions])].sort(byGravity);
  const partitions = compared
    .map((it): PartitionResult => ({ ...rowOf(orders, it), result: worstOf(ofRecords(it)) }))
    .sort((left, right) => VERDICTS.indexOf(left.result) - VERDICTS.indexOf(right.result));
  return {
    leftOut,
    findings: findings.slice(0, MAX_FINDINGS),
    moreFindings: Math.max(0, findings.length - MAX_FINDINGS),
    partitions: fitting(partitions.slice(0, MAX_PARTITIONS), MAX_PARTITIONS_BYTES),
  };
}

function rowOf(
  { report, run }: VerifierOrders,
  { topic, index, contents }: ComparedPartition,
): Omit<PartitionResult, "result"> {
  // Without a secret salt, the hash of a partition with few records could be used to guess them. With one salt for
  // all, so could the hash of another partition or another run, to which someone had written a guess.
  const salted = (sum: number): string =>
    createHmac("sha256", report.signingKey).update(`${run}/${topic.name}/${index}/${sum}`).digest("hex");
  const shown = ({ records, sum }: Contents): PartitionResult["source"] =>
    topic.compacted ? { records } : { records, hash: salted(sum).slice(0, 12) };
  return {
    topic: topic.name,
    partition: index,
    ...(contents && { source: shown(contents.source), target: shown(contents.target) }),
  };
}
