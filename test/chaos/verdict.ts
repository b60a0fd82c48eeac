import { describeDriver } from "../../brokers/descriptions.ts";
import { messageOf } from "../../common/text.ts";
import type { VerificationReport } from "../../plugin/render/verification.ts";
import { verify } from "../sandbox/plugin.ts";
import type { Stage } from "./stage.ts";

export type ChaosVerdict = Pick<VerificationReport, "result" | "compared" | "leftOut" | "findings">;

/** Ends a run as an auditor would. Undefined for a driver whose records cannot be verified. */
export async function verifySides({ sandbox, shop }: Stage): Promise<ChaosVerdict | undefined> {
  if (!describeDriver(sandbox.driver.name).traits.hasLogReader) return undefined;
  try {
    const { result, compared, leftOut, findings } = await verify(sandbox, shop.names.link);
    return { result, compared, leftOut, findings };
  } catch (error) {
    // The figures of a long run are worth having without a verdict too.
    return { result: "unknown", findings: [{ result: "unknown", kind: "notCompared", message: messageOf(error) }] };
  }
}

/** A topic that a person had copied afresh, after a broker lost some of it, has its older records twice. */
export function verdictFailures(verdict: ChaosVerdict | undefined, wasCopiedAfresh: boolean): string[] {
  if (!verdict || verdict.result === "same") return [];
  const { findings = [] } = verdict;
  const isExplained = wasCopiedAfresh && findings.length > 0 && findings.every(({ kind }) => kind === "doubled");
  return isExplained ? [] : [`verify says ${describeVerdict(verdict)}`];
}

export function describeVerdict({ result, compared, leftOut = {}, findings = [] }: ChaosVerdict): string {
  const omitted = Object.entries(leftOut).map(([why, count]) => `${count} ${why}`);
  const counts = compared ? `, of ${compared.partitions} partitions and ${compared.positions} positions` : "";
  const summary = `${result}${counts}${omitted.length > 0 ? `; left out ${omitted.join(", ")}` : ""}`;
  return [summary, ...findings.map(({ message }) => message)].join("\n  ");
}
