import { unique } from "../../common/collections.ts";
import { paint, table } from "../cli/terminal.ts";
import { type ConditionReport, type Health, hasNoLag, type LinkReport, type Report } from "../model/report.ts";
import { hasReason } from "../model/resources.ts";

const HEADLINES: Record<Health, string> = {
  protected: paint("good", "PROTECTED"),
  notProtected: paint("bad", "NOT PROTECTED"),
  restored: paint("good", "RESTORED"),
  notRestored: paint("warn", "NOT RESTORED YET"),
  moving: paint("warn", "MOVING"),
  released: paint("warn", "RELEASED"),
  watching: paint("warn", "WATCHING"),
  stale: paint("bad", "STALE"),
};

export function headline({ kind, namespace, name, health, stale }: Report): string[] {
  const caution = stale.length > 0 ? [...stale, "What follows is the last that was written, not the present."] : [];
  return [
    `${paint("strong", `${kind} ${namespace}/${name}`)}: ${HEADLINES[health]}`,
    ...caution.map((line) => `  ${paint("bad", line)}`),
  ];
}

export function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ["", paint("strong", title), ...lines.map((line) => `  ${line}`)] : [];
}

/** The output of `status` for one report. `next` is the commands that are worth running now. */
export function renderStatus(report: Report, next: string[] = []): string[] {
  const sideRows = report.sides.map(({ name, role, region = "-", driver = "-", ready }) => [
    name,
    role,
    region,
    driver,
    answer(report, ready),
  ]);
  return [
    ...headline(report),
    ...table(report.restore ? restoreRows(report) : summaryRows(report), "  "),
    ...grid(["CLUSTER", "ROLE", "REGION", "DRIVER", "READY"], sideRows),
    ...grid(["LINK", "DIRECTION", "STATE", "LAG", "HEADROOM", "RATE", "CAPACITY"], report.links.map(linkRow)),
    ...section("Data at risk", report.restore ? [] : dataAtRiskLines(report)),
    ...riskSections(report),
    ...section("Needs attention", unique([...problems(report), ...conflictLines(report)])),
    ...section("Still pending from the last move", report.owed ?? []),
    ...section("Not known", report.unknown),
    ...section("Next", next),
  ];
}

/** A restore gives neither side a role in a move, and its target may well be the live cluster. */
function restoreRows(report: Report): string[][] {
  const { prefix, until } = report.restore ?? {};
  const place = prefix ? `beside the live topics, under the prefix ${prefix}` : "in place";
  return [
    ["Restore", until ? `until ${until}, ${place}` : place],
    ["Ready", answer(report, report.ready, report.ready?.message)],
  ];
}

function summaryRows(report: Report): string[][] {
  const { active = "unknown", epoch, move, sides, ready } = report;
  const serving = sides.filter(({ role }) => role === "active").map(({ name }) => name);
  // The operator's message for Serving goes on to repeat FailoverReady's, which has a row of its own.
  const readyMessage = hasReason(ready, "Serving") ? `${active} is serving.` : ready?.message;
  const rows = [
    ["Active", `${serving.join(" and ") || active}${epoch === undefined ? "" : `, at epoch ${epoch}`}`],
    ["Ready", answer(report, ready, readyMessage)],
    ["Planned move", plannedMoveAnswer(report)],
  ];
  if (move)
    rows.push(["Move", `${move.kind}, ${move.from} -> ${move.to}: ${move.steps.map((it) => it.name).join(" > ")}`]);
  return rows;
}

/** Points to the place where a cause is given, and does not repeat the cause. */
function plannedMoveAnswer(report: Report): string {
  const { kind, ready, failoverReady } = report;
  if (kind !== "FailoverPlan") return "no: the link is in no FailoverPlan.";
  if (failoverReady?.status === "False" && failoverReady.reason === ready?.reason) return answer(report, failoverReady);
  if (hasReason(failoverReady, "StepsOwed"))
    return answer(report, failoverReady, "The last move has steps pending, which are listed below.");
  if (quotesLink(report)) return answer(report, failoverReady, "A link is not ready. See below.");
  return answer(report, failoverReady, failoverReady?.message);
}

/** A condition's status as a word. A stale report never says yes. */
function answer({ health }: Report, condition: ConditionReport | undefined, explanation?: string): string {
  let word = paint("warn", "unknown");
  if (condition?.status === "False") word = paint("bad", "no");
  if (condition?.status === "True") word = health === "stale" ? paint("warn", "was") : paint("good", "yes");
  return explanation === undefined ? word : `${word}: ${explanation}`;
}

/** Whether the plan's objection to a move only quotes a link's Ready condition, which is shown with that link. */
export function quotesLink({ failoverReady, links }: Report): boolean {
  const conditions = links.flatMap((link) => link.conditions);
  return hasReason(failoverReady, "LinkNotReady") && conditions.some((it) => it.type === "Ready" && needsAttention(it));
}

/** An earlier condition in `all` that fails for the same reason. One fault often fails several of a link's conditions. */
export function sameFaultAs(condition: ConditionReport, all: ConditionReport[]): ConditionReport | undefined {
  const first = all.find(({ status, reason }) => status === "False" && reason === condition.reason);
  return first === condition ? undefined : first;
}

export function riskSections({ risks = [] }: Report): string[] {
  const lines = (waived: boolean): string[] =>
    risks
      .filter((it) => it.waived === waived)
      .map(({ reason, subject, message }) => `${reason} ${subject}: ${message}`);
  return [...section("A move would get this wrong", lines(false)), ...section("Waived", lines(true))];
}

export function dataAtRiskLines({ links, stale, sides }: Report): string[] {
  if (links.length === 0) return ["unknown"];
  // A link's status keeps its last figure for some seconds after its source has stopped answering.
  const silent = sides.find(({ role, ready }) => role === "active" && ready?.status === "False");
  return links.map(({ name, dataAtRisk = "unknown", lagRecords }) => {
    const line = `${name}: ${dataAtRisk}`;
    if (stale.length > 0) return `${line} (stale: it may be more now)`;
    return silent && lagRecords !== undefined
      ? `${line} when last measured, and all that ${silent.name} took since`
      : line;
  });
}

export function conflictLines({ conflicts = [] }: Report): string[] {
  return conflicts.map(({ message, time }) => (time ? `${message} (last seen ${time})` : message));
}

function grid(header: string[], rows: string[][]): string[] {
  return rows.length > 0 ? ["", ...table([header, ...rows])] : [];
}

function linkRow(link: LinkReport): string[] {
  const { name, direction = "-", state = "unknown", lagRecords, lagSeconds, retentionHeadroom = "unknown" } = link;
  if (hasNoLag(link)) return [name, direction, state, "-", "-", "-", "-"];
  const rate = (value: number | undefined): string => (value === undefined ? "unknown" : `${value}/s`);
  return [
    name,
    direction,
    state === "running" ? state : paint("warn", state),
    lagRecords === undefined ? "unknown" : `${lagRecords}${lagSeconds === undefined ? "" : ` (${lagSeconds}s)`}`,
    retentionHeadroom,
    rate(link.produceRate),
    rate(link.capacity) + (link.capacityBasis === "estimated" ? " (estimated)" : ""),
  ];
}

/** Watching is left out, because the headline says so. */
function needsAttention(condition: ConditionReport | undefined): condition is ConditionReport {
  return condition?.status === "False" && !hasReason(condition, "Watching");
}

function problems({ sides, remotes, links }: Report): string[] {
  return [
    ...sides.flatMap(({ name, ready, siteLoginFresh }) =>
      [ready, siteLoginFresh].filter(needsAttention).map(({ message }) => `Cluster ${name}: ${message}`),
    ),
    ...remotes.flatMap(({ name, ready }) => (needsAttention(ready) ? `Remote ${name}: ${ready.message}` : [])),
    ...links.flatMap((link) => linkProblems(link).map((problem) => `Link ${link.name}: ${problem}`)),
  ];
}

function linkProblems(link: LinkReport): string[] {
  const { conditions, blocked = [], diverted = [], unmatchedTopics = [], records } = link;
  const faults = conditions.filter((it) => needsAttention(it) && !sameFaultAs(it, conditions));
  return [
    ...faults.map(({ message }) => message),
    ...unmatchedTopics.map((pattern) => `No topic matches ${pattern} yet. If one should, correct spec.topics.`),
    ...blocked.map((it) => `${it.topic}/${it.partition}/${it.offset} is blocked: ${it.reason}`),
    ...(records?.waiting ? [`${records.waiting} stranded records have not been confirmed as recovered yet.`] : []),
    ...diverted.map(
      (it) =>
        `${it.records ?? "some"} stranded records of ${it.topic} were diverted to ${it.heldIn} on ${it.cluster}. See kubectl understudy stranded.`,
    ),
  ];
}
