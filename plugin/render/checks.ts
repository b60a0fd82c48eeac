import { counted } from "../../common/text.ts";
import { paint, table } from "../cli/terminal.ts";
import type { Report, Verdict } from "../model/report.ts";
import { conflictLines, headline, riskSections, section } from "./status.ts";

type Result = NonNullable<Report["checks"]>[number];

const MARKS = { pass: paint("good", "pass"), fail: paint("bad", "FAIL"), unknown: paint("warn", "unknown") };
const RESULTS = { True: "pass", False: "fail", Unknown: "unknown" } as const;

/** The links' conditions are advice: those that hold a move back are among the plan's checks as well. */
export function wouldMove({ health, checks = [] }: Report): boolean {
  return health === "protected" && checks.every(({ result }) => result === "pass");
}

export function renderChecks(report: Report): string[] {
  const { checks = [], links, unknown } = report;
  const rows = (results: Result[]): string[] =>
    table(results.map(({ name, result, message = "" }) => [MARKS[result], name, message]));
  const asResult = ({ type, status, message }: Verdict): Result => ({
    name: type,
    result: RESULTS[status],
    message: status === "True" ? undefined : message,
  });
  return [
    ...headline(report),
    ...section("Preflight", rows(checks)),
    ...riskSections(report),
    ...links.flatMap(({ name, conditions }) => section(`Link ${name}`, rows(conditions.map(asResult)))),
    ...section("Zone resilience (does not hold a move back)", zoneLines(report)),
    ...section("Caveats", report.caveats),
    ...section("Conflicts", conflictLines(report)),
    ...section("Not known", unknown),
    "",
    conclusion(report),
  ];
}

/** A pass keeps its message, which says how much capacity to keep spare. */
function zoneLines({ sides, health }: Report): string[] {
  const marks = { ...MARKS, fail: paint("warn", "warn") };
  return table(
    sides.map(({ name, zoneResilient }) => {
      const { status = "Unknown", message = "No audit has been reported." } = zoneResilient ?? {};
      const isOld = health === "stale" && status === "True";
      return [marks[isOld ? "unknown" : RESULTS[status]], name, isOld ? `As last reported: ${message}` : message];
    }),
  );
}

function conclusion(report: Report): string {
  const { kind, health, checks = [], ready, failoverReady, sides } = report;
  if (kind !== "FailoverPlan") return "The link is in no FailoverPlan, so nothing can move it.";
  if (health === "stale") return paint("bad", "Whether a planned move would work is not known.");
  if (wouldMove(report)) return paint("good", "A planned move would work now.");
  const failing = checks.filter(({ result }) => result !== "pass").length;
  const objection =
    [failoverReady, ready, ...sides.map((it) => it.ready)].find((it) => it?.status === "False")?.message ?? "";
  const why = failing > 0 ? `${counted(failing, "check")} did not pass.` : objection;
  return `${paint("bad", "A planned move would not work now.")} ${why}`.trimEnd();
}
