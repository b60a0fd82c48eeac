import type { Ledger, TimeRange } from "../sandbox/apps/ledger.ts";
import type { Diversions } from "./diverted.ts";

export interface Move {
  kind: "planned" | "forced";
  to: string;
  /** When the disturbance began: the region's loss for a forced move, else the edit. */
  beganAt: number;
  editedAt: number;
  /** When the plan said that it was done. Only bounds where the ledger is searched. */
  doneAt: number;
}

export interface Outage {
  broker: string;
  lostAt: number;
  returnedAt: number;
}

/** When a run did what. */
export interface Timeline {
  steady: Required<TimeRange>;
  outages: Outage[];
  moves: Move[];
}

export interface MoveReport {
  kind: Move["kind"];
  /** The longest time in which no producer had a record acknowledged. */
  writePauseSeconds: number;
  /** From the edit until a record written to the new side was consumed there. */
  totalSeconds: number;
  /** From this move until the next. */
  repeated: number;
  repeatedSecondsOfTraffic: number;
}

export interface DemoReport {
  broker: string;
  /** Kubernetes ran under emulation, which lengthens the moves. */
  emulated: boolean;
  recordsPerSecond: number;
  acknowledged: number;
  lost: number;
  repeated: number;
  stranded: number;
  moves: MoveReport[];
}

export interface JudgedReport extends DemoReport, Partial<Diversions> {
  /** Empty if the run passed. */
  failures: string[];
}

const rounded = (value: number) => Math.round(value * 100) / 100;

export function measure(ledger: Ledger, { steady, outages, moves }: Timeline): Omit<DemoReport, "broker" | "emulated"> {
  const rate = ledger.acknowledged(steady).length / ((steady.to - steady.from) / 1000);

  function measureMove(move: Move, index: number): MoveReport {
    const servedAt = ledger.firstServedAt(move.to, move.editedAt);
    if (!servedAt) throw new Error(`After the ${move.kind} move, no record went through ${move.to}.`);
    const pauseMs = ledger.longestGapMs({ from: move.beganAt, to: Math.max(servedAt, move.doneAt) });
    const repeated = ledger.repeated({ from: move.beganAt, to: moves[index + 1]?.beganAt }).length;
    return {
      kind: move.kind,
      writePauseSeconds: rounded(pauseMs / 1000),
      totalSeconds: rounded((servedAt - move.editedAt) / 1000),
      repeated,
      repeatedSecondsOfTraffic: rounded(repeated / rate),
    };
  }

  const stranded = outages.flatMap(({ broker, lostAt, returnedAt }) => ledger.stranded(broker, lostAt, returnedAt));
  return {
    recordsPerSecond: rounded(rate),
    acknowledged: ledger.acknowledged().length,
    lost: ledger.lost().length,
    repeated: ledger.repeated().length,
    stranded: new Set(stranded.map(({ id }) => id)).size,
    moves: moves.map(measureMove),
  };
}

function moveRows({ moves }: DemoReport): string[][] {
  return moves.map((move) => [
    move.kind === "forced" ? "Forced move" : "Planned move",
    `took ${move.totalSeconds} s, paused writes for ${move.writePauseSeconds} s, ` +
      `repeated ${move.repeated} (${move.repeatedSecondsOfTraffic} s of traffic)`,
  ]);
}

/** `details` are the rows, each a label and a value, that follow the ledger's counts. */
export function formatReport(report: JudgedReport, details = moveRows(report)): string {
  const rows = [
    ["Broker", report.broker],
    ["Acknowledged", `${report.acknowledged} records, ${Math.round(report.recordsPerSecond)} a second when steady`],
    ["Stranded", `${report.stranded} while a region was away`],
    ...(report.diverted
      ? [
          [
            "Diverted",
            `${report.diverted}, and then delivered by hand; ${report.divertedWithOwnKey} had a key of their own`,
          ],
        ]
      : []),
    ["Lost", `${report.lost}`],
    ["Repeated", `${report.repeated}`],
    ...details,
  ];
  const lines = rows.map(([label = "", value]) => `  ${label.padEnd(14)}${value}`);
  const caveat = report.emulated ? ["Kubernetes ran under emulation, which lengthens the moves."] : [];
  return ["The ledger, as kept by the shop's own clients:", ...lines, ...caveat].join("\n");
}

export function losses({ lost }: Pick<DemoReport, "lost">): string[] {
  return lost > 0 ? [`${lost} acknowledged records were never consumed.`] : [];
}
