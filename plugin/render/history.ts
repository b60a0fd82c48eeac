import { formatDuration } from "../../common/duration.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { Drill } from "../../crds/schema/link-status.ts";
import type { Move, PastMove, Plan } from "../../crds/schema/plan.ts";
import { table } from "../cli/terminal.ts";
import { moveUnderWay } from "../model/resources.ts";

/** A move or a pause drill. A figure that is not known is absent. */
export interface HistoryRow extends Partial<Omit<Move, "kind" | "countsBefore"> & Drill & PastMove["records"]> {
  namespace: string;
  name: string;
  type: "planned" | "forced" | "pause";
  drill: boolean;
  /** Whether the move made `to` the serving side, even if a later move then superseded it. */
  tookOver?: boolean;
  outcome: string;
  startTime: string;
}

const CSV_COLUMNS: (keyof HistoryRow)[] = [
  "namespace",
  "name",
  "type",
  "drill",
  "epoch",
  "from",
  "to",
  "reason",
  "outcome",
  "tookOver",
  "startTime",
  "endTime",
  "writePause",
  "stranded",
  "recovered",
  "lost",
  "dataAtRisk",
  "steps",
  "resumeTime",
  "resumedBecause",
  "lagRecords",
  "leastHeadroom",
  "produceRate",
  "capacity",
  "predictedCatchUp",
  "catchUp",
];

/** The plans' moves and the links' pause drills, newest first. */
export function historyOf(plans: Plan[], links: Link[]): HistoryRow[] {
  const moves = plans.flatMap((plan) => {
    const { move, history = [] } = plan.status ?? {};
    const current = move ? [{ ...move, outcome: moveUnderWay(plan) ? "underWay" : "stepsOwed" }] : [];
    return [...current, ...history].map((it) => moveRow(plan, it));
  });
  const drills = links.flatMap(({ metadata: { namespace, name }, status }) =>
    (status?.drills ?? []).map((drill): HistoryRow => {
      const ended = drill.resumedBecause === "due" && drill.catchUp !== undefined ? "completed" : "cutShort";
      return { namespace, name, type: "pause", drill: true, outcome: drill.endTime ? ended : "underWay", ...drill };
    }),
  );
  return [...moves, ...drills].sort((left, right) => Date.parse(right.startTime) - Date.parse(left.startTime));
}

function moveRow({ metadata }: Plan, move: Move & Pick<PastMove, "records"> & { outcome: string }): HistoryRow {
  const { kind, records, countsBefore: _before, ...rest } = move;
  // A move is a drill if the user's own reason says so, as the one that `drill round-trip` writes does.
  const drill = kind === "planned" && /^drill\b/i.test(move.reason ?? "");
  const tookOver = !move.stays && move.steps.some(({ name }) => name === "Promote");
  return { namespace: metadata.namespace, name: metadata.name, type: kind, drill, tookOver, ...rest, ...records };
}

export function renderHistory(history: HistoryRow[], withNamespace = false): string[] {
  const rows = history.map((it) => {
    const isMove = it.type !== "pause";
    const pausedFor = it.resumeTime ? ` ${formatDuration(Date.parse(it.resumeTime) - Date.parse(it.startTime))}` : "";
    return [
      it.startTime.replace(/\.\d+/, ""),
      withNamespace ? `${it.namespace}/${it.name}` : it.name,
      isMove ? `${it.type} ${it.stays ? `stay on ${it.to}` : `${it.from} -> ${it.to}`}` : `pause${pausedFor}`,
      String(it.epoch ?? "-"),
      it.outcome === "superseded" && it.tookOver ? "tookOver, superseded" : it.outcome,
      isMove ? `${it.type === "forced" && !it.stays ? "outage + " : ""}${it.writePause ?? "?"}` : "-",
      isMove ? "-" : `${it.catchUp ?? "?"} (predicted ${it.predictedCatchUp ?? "?"})`,
      isMove ? String(it.stranded ?? "?") : "-",
      String(it.lost ?? "?"),
      it.reason ?? "",
    ];
  });
  const header = "STARTED NAME WHAT EPOCH OUTCOME WRITE-PAUSE CATCH-UP STRANDED LOST REASON";
  return table([header.split(" "), ...rows]);
}

export function renderCsv(history: HistoryRow[]): string[] {
  const cellOf = (row: HistoryRow, column: keyof HistoryRow): string =>
    column === "steps"
      ? (row.steps ?? []).map(({ name, time }) => `${name}=${time}`).join(" ")
      : String(row[column] ?? "");
  return [
    CSV_COLUMNS.join(","),
    ...history.map((it) => CSV_COLUMNS.map((name) => csvCell(cellOf(it, name))).join(",")),
  ];
}

/** A spreadsheet runs a cell that begins like a formula, and in some locales a semicolon begins a cell. */
export function csvCell(text: string): string {
  const inert = text.replace(/(^|[;\t\r\n])([\s"]*[=+\-@＝＋－＠])/g, "$1'$2");
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}
