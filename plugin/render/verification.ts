import { formatDuration } from "../../common/duration.ts";
import { counted, listed } from "../../common/text.ts";
import type { LeftOut, PartitionResult, Verdict, Verification } from "../../crds/schema/verification.ts";
import { paint, type Tone, table } from "../cli/terminal.ts";

/** What `verify -o json` prints, so its field names are part of the plugin's interface. */
export interface VerificationReport
  extends Omit<Verification, "request" | "message" | "flow" | "heardTime" | "heardVersion" | "needsCleanup"> {
  namespace: string;
  name: string;
  result: Verdict;
  /** The patterns that the verification was limited to. */
  topics?: string[] | undefined;
}

const TONES: Record<Verdict, Tone> = { same: "good", different: "bad", unknown: "warn" };
const MOST_FINDINGS = 20;

const LEFT_OUT: Record<keyof LeftOut, (count: number) => string> = {
  outsideSample: (count) => `${counted(count, "offset")} older than the sample`,
  positionsOutsideSample: (count) => `${counted(count, "position")} older than the sample`,
  beforeLink: (count) => `${counted(count, "offset")} from before the link`,
  expired: (count) => `${counted(count, "offset")} that the other side has expired or purged`,
  diverted: (count) => `${counted(count, "stranded record")}, found among the diverted records`,
  dealtWith: (count) => `${counted(count, "stranded record")}, taken for diverted and since delivered or discarded`,
  repeated: (count) => `${counted(count, "record")} that a move repeated`,
  keyless: (count) => `${counted(count, "record")} without a key in a compacted topic`,
};

export function renderProgress({ message, compared }: Verification): string | undefined {
  if (!compared?.records) return message;
  return `${message} ${compared.percent}%: ${counted(compared.partitions, "partition")} done, ${counted(compared.records, "record")} read.`;
}

export function renderVerification(report: VerificationReport, withPartitions = false): string[] {
  const { namespace, name, result, direction, topics, sample, startTime, endTime = startTime, compared } = report;
  const { findings = [], moreFindings = 0, leftOut = {}, notes = [], partitions = [] } = report;
  const extent = [topics && `only ${listed(topics)}`, sample && `the newest ${sample} of each partition`].filter(
    Boolean,
  );
  const counts =
    compared && `${counted(compared.partitions, "partition")} and ${counted(compared.positions, "position")}`;
  const took = formatDuration(Date.parse(endTime) - Date.parse(startTime));
  const shown = findings.slice(0, MOST_FINDINGS);
  const unlisted = moreFindings + findings.length - shown.length;
  const omitted = Object.entries(leftOut).map(([why, count]) => `${LEFT_OUT[why as keyof LeftOut](count ?? 0)}.`);
  return [
    `ReplicationLink ${namespace}/${name}: ${paint(TONES[result], result.toUpperCase())}${extent.length > 0 ? ` (${extent.join("; ")})` : ""}`,
    ...(counts
      ? [`  Compared ${counts}, ${direction}, and read ${counted(compared.records, "record")} in ${took}.`]
      : []),
    ...section(
      "Differences",
      shown.filter((it) => it.result === "different").map(({ message }) => message),
    ),
    ...section(
      "Not known",
      shown.filter((it) => it.result === "unknown").map(({ message }) => message),
    ),
    ...(unlisted > 0
      ? [`  There ${unlisted === 1 ? "is" : "are"} ${counted(unlisted, "more finding")}. Use --topic, or -o json.`]
      : []),
    ...section("Left out", [...omitted, ...notes]),
    ...section("Partitions", withPartitions && partitions.length > 0 ? partitionTable(direction, partitions) : []),
  ];
}

function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ["", paint("strong", title), ...lines.map((line) => `  ${line}`)] : [];
}

function partitionTable(direction: string | undefined, partitions: PartitionResult[]): string[] {
  const [from = "source", , to = "target"] = direction?.split(" ") ?? [];
  const cells = (side: PartitionResult["source"]): string[] => [
    `${side?.records ?? "?"}`,
    side ? (side.hash ?? "by key") : "?",
  ];
  return table([
    ["PARTITION", "RESULT", `RECORDS ON ${from}`, "HASH", `RECORDS ON ${to}`, "HASH"],
    ...partitions.map((it) => [
      `${it.topic}/${it.partition}`,
      paint(TONES[it.result], it.result),
      ...cells(it.source),
      ...cells(it.target),
    ]),
  ]);
}
