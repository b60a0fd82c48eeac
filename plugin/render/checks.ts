import { counted } from "../../common/text.ts";
import { paint, table } from "../cli/terminal.ts";
import type { LinkReport, Report } from "../model/report.ts";
import { conflictLines, headline, quotesLink, riskSections, sameFaultAs, section } from "./status.ts";

type Result = NonNullable<Report["checks"]>[number];

const MARKS = { pass: paint("good", "pass"), fail: paint("bad", "FAIL"), unknown: paint("warn", "unknown") };
const RESULTS = { True: "pass", False: "fail", Unknown: "unknown" } as const;

/** The links' own conditions are not looked at: those that block a move are among the plan's checks as well. */
export function wouldMove({ health, checks = [] }: Report): boolean {
  return health === "protected" && checks.every(({ result }) => result === "pass");
}

/** The output of `check` for one report. */
export function renderChecks(report: Report): string[] {
  return [
    ...headline(report),
    ...section("Preflight", rows(preflightResults(report))),
    ...riskSections(report),
    ...report.links.flatMap((link) => section(`Link ${link.name}`, rows(linkResults(link)))),
    ...section("Zone resilience (does not block a move)", zoneLines(report)),
    ...section("Caveats", report.caveats),
    ...section("Conflicts", conflictLines(report)),
    ...section("Not known", report.unknown),
    "",
    conclusion(report),
  ];
}

function rows(results: Result[]): string[] {
  return table(results.map(({ name, result, message = "" }) => [MARKS[result], name, message]));
}

/** The plan's FailoverReady condition is the objection of its first failed check. */
function preflightResults(report: Report): Result[] {
  const { checks = [] } = report;
  const quoting = quotesLink(report) ? checks.find(({ result }) => result === "fail") : undefined;
  return checks.map((it) => (it === quoting ? { ...it, message: "A link is not ready. See below." } : it));
}

function linkResults({ conditions }: LinkReport): Result[] {
  return conditions.map((condition) => {
    const { type: name, status, message } = condition;
    if (status === "True") return { name, result: "pass" };
    const earlier = sameFaultAs(condition, conditions);
    return { name, result: RESULTS[status], message: earlier ? `As for ${earlier.type}.` : message };
  });
}

/** Unlike other passes, a passed zone audit shows its message, which says how much capacity to keep spare. */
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
