import { formatReport, type JudgedReport, type MoveReport } from "../demo/report.ts";
import { describeFault } from "./catalogue.ts";
import type { ElectionReport } from "./elections.ts";
import { livesOf, type Sample } from "./growth.ts";
import type { Round } from "./schedule.ts";
import { type ChaosVerdict, describeVerdict } from "./verdict.ts";

export interface PlayedFault extends Round {
  round: number;
  /** The fault could not be played on this broker. The round's move was still made. */
  skipped: boolean;
  seconds: number;
}

export interface ChaosReport extends JudgedReport {
  faults: PlayedFault[];
  /** Acknowledged by one broker while only the other should have taken writes. */
  outOfTurn: number;
  /** How often a move was forced while the serving side was out. `stranded` counts the orders that these left there. */
  outages: number;
  /** What the brokers themselves lost, which is not counted in `lost`. */
  elections: ElectionReport[];
  /** A topic's name for each time that the link stopped at its truncation, and a person accepted that. */
  accepted: string[];
  samples: Sample[];
  /** What `kubectl understudy verify` found at the end. */
  verified?: ChaosVerdict | undefined;
}

export function formatChaosReport(report: ChaosReport): string {
  const skipped = report.faults.filter((it) => it.skipped).map(({ fault }) => describeFault(fault));
  const skips = skipped.length > 0 ? `; skipped ${skipped.length}: ${[...new Set(skipped)].join(", ")}` : "";
  return formatReport(report, [
    ["Outages", `${report.outages} with a forced move`],
    ...report.elections.map((election) => ["Election", describeElection(election)]),
    ...(report.elections.length > 0
      ? [["Truncations", `${report.accepted.length} named by the link, and accepted`]]
      : []),
    ...(report.verified ? [["Verified", describeVerdict(report.verified)]] : []),
    ["Out of turn", `${report.outOfTurn}`],
    ["Faults", `played ${report.faults.length - skipped.length}${skips}`],
    ["Planned moves", describeMoves(report.moves.filter(({ kind }) => kind === "planned"))],
    ["Forced moves", describeMoves(report.moves.filter(({ kind }) => kind === "forced"))],
    ["Operator", describeLongestLife(report.samples.filter(({ role }) => role === "operator"))],
    ["Replicator", describeLongestLife(report.samples.filter(({ role }) => role === "replicator"))],
  ]);
}

function describeElection({ round, side, records, orders }: ElectionReport): string {
  const counts = Object.entries(records).map(([topic, count]) => `${count} of ${topic}`);
  const gone = `in round ${round}, ${side} lost ${counts.join(", ") || "nothing"}`;
  return `${gone}; ${orders.length} were acknowledged orders that had no copy`;
}

function describeMoves(moves: MoveReport[]): string {
  if (moves.length === 0) return "none";
  const spread = (figure: "totalSeconds" | "writePauseSeconds") => {
    const sorted = moves.map((move) => move[figure]).sort((x, y) => x - y);
    return `${sorted[Math.floor(sorted.length / 2)]} s (at most ${sorted.at(-1)})`;
  };
  return `${moves.length}; the median took ${spread("totalSeconds")} and paused writes for ${spread("writePauseSeconds")}`;
}

function describeLongestLife(samples: Sample[]): string {
  const [life] = livesOf(samples);
  if (!life) return "no process was sampled twice";
  const { first, last } = life;
  return (
    `from round ${first.round} to ${last.round}: heap ${first.heapMiB} to ${last.heapMiB} MiB, ` +
    `RSS ${first.rssMiB} to ${last.rssMiB} MiB, sockets ${first.sockets} to ${last.sockets}`
  );
}
