import { unique } from "../../common/collections.ts";
import { WATCHING } from "../../crds/schema/common.ts";
import { paint, table } from "../cli/terminal.ts";
import { type Health, hasNoLag, type LinkReport, type Report, type Verdict } from "../model/report.ts";

const HEADLINES: Record<Health, string> = {
  protected: paint("good", "PROTECTED"),
  notProtected: paint("bad", "NOT PROTECTED"),
  restored: paint("good", "RESTORED"),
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

/** `next` is the commands worth running now. */
export function renderStatus(report: Report, next: string[] = []): string[] {
  const { kind, active, epoch, move, sides, links, health } = report;
  const answer = (verdict: Verdict | undefined): string => {
    if (verdict?.status === "False") return paint("bad", "no");
    if (verdict?.status !== "True") return paint("warn", "unknown");
    return health === "stale" ? paint("warn", "was") : paint("good", "yes");
  };
  const explained = (verdict: Verdict | undefined): string =>
    verdict ? `${answer(verdict)}: ${verdict.message}` : answer(verdict);
  const { ready, failoverReady } = report;
  const saidElsewhere = failoverReady?.reason === "StepsOwed" || ready?.message.includes(failoverReady?.message ?? "");
  const canMove = saidElsewhere ? answer(failoverReady) : explained(failoverReady);
  const serving = sides.filter(({ role }) => role === "active").map(({ name }) => name);
  const summary = [
    ["Active", `${serving.join(" and ") || (active ?? "unknown")}${epoch === undefined ? "" : `, at epoch ${epoch}`}`],
    ["Ready", explained(ready)],
    ["Planned move", kind === "FailoverPlan" ? canMove : "no: the link is in no FailoverPlan."],
    ...(move
      ? [["Move", `${move.kind}, ${move.from} -> ${move.to}: ${move.steps.map((it) => it.name).join(" > ")}`]]
      : []),
  ];
  const sideRows = sides.map(({ name, role, region, driver, ready }) => [
    ...[name, role, region ?? "-", driver ?? "-", answer(ready)],
  ]);
  return [
    ...headline(report),
    ...table(summary, "  "),
    ...grid(["CLUSTER", "ROLE", "REGION", "DRIVER", "READY"], sideRows),
    ...grid(["LINK", "DIRECTION", "STATE", "LAG", "HEADROOM", "RATE", "CAPACITY"], links.map(linkRow)),
    ...section("Data at risk", dataAtRiskLines(report)),
    ...riskSections(report),
    ...section("Needs attention", unique([...problems(report), ...conflictLines(report)])),
    ...section("Still owed by the last move", report.owed ?? []),
    ...section("Not known", report.unknown),
    ...section("Next", next),
  ];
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
  // A link's last figure stands for some seconds after its source has gone silent.
  const silent = sides.find(({ role, ready }) => role === "active" && ready?.status === "False");
  return links.map(({ name, state, dataAtRisk = state === "restored" ? "none" : "unknown", lagRecords }) => {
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

function problems({ sides, remotes, links }: Report): string[] {
  const failing = (subject: string, verdict: Verdict | undefined): string[] =>
    verdict?.status === "False" && verdict.reason !== WATCHING
      ? [verdict.message.startsWith(subject) ? verdict.message : `${subject}: ${verdict.message}`]
      : [];
  return [
    ...sides.flatMap(({ name, ready }) => failing(`Cluster ${name}`, ready)),
    ...remotes.flatMap(({ name, ready }) => failing(`Remote ${name}`, ready)),
    ...links.flatMap(({ name, conditions, blocked = [], diverted = [], records }) => [
      ...conditions.flatMap((it) => failing(`Link ${name}`, it)),
      ...blocked.map((it) => `Link ${name}: ${it.topic}/${it.partition}/${it.offset} is blocked: ${it.reason}`),
      ...(records?.waiting ? [`Link ${name}: ${records.waiting} stranded records are still to be delivered.`] : []),
      ...diverted.map(
        (it) =>
          `Link ${name}: ${it.records ?? "some"} stranded records of ${it.topic} were diverted to ${it.heldIn} on ${it.cluster}. See kubectl understudy stranded.`,
      ),
    ]),
  ];
}
