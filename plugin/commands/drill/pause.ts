import { formatDuration } from "../../../common/duration.ts";
import { required } from "../../../common/required.ts";
import type { Link } from "../../../crds/schema/link.ts";
import type { Drill } from "../../../crds/schema/link-status.ts";
import { command } from "../../cli/command.ts";
import { Failure } from "../../cli/exit.ts";
import { durationFlag, REASON, reasonOf, TIMEOUT, timeoutOf, YES } from "../../cli/flags.ts";
import { confirm } from "../../cli/host.ts";
import { paint, table } from "../../cli/terminal.ts";
import { edit } from "../../cluster/edit.ts";
import { find } from "../../cluster/observe.ts";
import { commandLine, connect, type Session } from "../../cluster/session.ts";
import { onChange, until } from "../../cluster/wait.ts";
import { staleness } from "../../model/liveness.ts";
import { isDrillUntil, pauseInForce, pauseRisk, untilAfter } from "../../model/pausing.ts";
import { conditionOf, isTrue } from "../../model/resources.ts";

/** A drill that is not in the status this long after its end never began: no status write is delayed that much. */
const NEVER_BEGAN_MS = 30_000;

const RESUMED: Record<NonNullable<Drill["resumedBecause"]>, string> = {
  due: "on time",
  headroom: "early, as records could have aged out",
  edit: "early, by an edit of the link",
  move: "early, by a move",
};

export const drillPause = command({
  name: "drill pause",
  argument: "LINK",
  summary: "Rehearse an outage of a link, and measure the catch-up against its prediction",
  details: [
    "The operator resumes the link by itself, early if a record could age out, so this command need not stay running.",
    "Running it again follows a drill that is under way. Exits with 3 if the drill was cut short or lost a record.",
  ],
  flags: {
    for: { type: "string", value: "TIME", help: "How long to pause (default: 1m)" },
    ...REASON,
    ...YES,
    ...TIMEOUT,
  },
  async run(given, flags, host) {
    const forMs = durationFlag("for", flags.for ?? "1m");
    if (forMs === 0) throw new Failure("usage", "--for must be longer than zero.");
    const [reason = "drill", timeoutMs] = [reasonOf(flags), timeoutOf(flags)];
    const session = await connect(flags, host);
    const { print } = host.terminal;
    let link = await find(session, "ReplicationLink", given);
    const { name } = link.metadata;

    if (isDrilling(link, session.api.nowMs())) print(`A drill is under way on ${name}. Following it.`);
    else {
      const objection = drillObjection(link, forMs, session.api.nowMs());
      if (objection) throw new Failure("refused", objection);
      print(
        paint(
          "strong",
          `Pause drill of ${formatDuration(forMs)}: link ${session.namespace}/${name} in ${session.context}`,
        ),
        "  The application is not touched. The data at risk grows meanwhile, and no planned move can begin.",
      );
      await confirm(host, flags.yes, "Start it?");
      const paused = { reason, until: untilAfter(session.api.nowMs(), forMs), drill: true };
      link = await edit(session, "ReplicationLink", link, { spec: { paused } });
    }

    const drill = await followDrill(session, link, timeoutMs);
    print("", ...drillLines(drill));
    return drill.resumedBecause === "due" && drill.catchUp !== undefined && !drill.lost ? "ok" : "unhealthy";
  },
});

function drillOf({ status }: Link, end: string | undefined): Drill | undefined {
  return status?.drills?.find((it) => isDrillUntil(it, end));
}

function isDrilling(link: Link, nowMs: number): boolean {
  if (!link.spec.paused?.drill) return false;
  const drill = drillOf(link, link.spec.paused.until);
  return drill ? !drill.endTime : pauseInForce(link, nowMs) !== undefined;
}

export function drillObjection(link: Link, forMs: number, nowMs: number): string | undefined {
  const paused = pauseInForce(link, nowMs);
  if (paused) return `The link is paused already: ${paused.reason}`;
  const stale = staleness("ReplicationLink", link, nowMs);
  if (stale) return stale;
  if (!isTrue(link, "Ready")) return `A drill needs a link that is copying. ${conditionOf(link, "Ready")?.message}`;
  return pauseRisk(link, forMs);
}

/** Waits for the drill's end, then takes its pause out of the spec. */
async function followDrill(session: Session, link: Link, timeoutMs: number): Promise<Drill> {
  const end = required(link.spec.paused?.until, "the end of a drill's pause");
  const isOurs = ({ spec }: Link): boolean => spec.paused?.until === end;
  const tell = onChange((text) => session.terminal.print(`  ${text}`));
  const limit = {
    timeoutMs: timeoutMs + Math.max(0, Date.parse(end) - session.api.nowMs()),
    otherwise: `Copying resumes by ${end}. To resume now: ${commandLine(session, "resume", link.metadata.name)}`,
  };
  const last = await until(session, "ReplicationLink", link, limit, (now) => {
    const drill = drillOf(now, end);
    if (!drill && !isOurs(now) && conditionOf(now, "Ready"))
      throw new Failure("unhealthy", "The pause was taken out of the link before the drill began.");
    if (!drill && session.api.nowMs() > Date.parse(end) + NEVER_BEGAN_MS)
      throw new Failure("unhealthy", "The operator did not begin the drill before it was over. Copying goes on.");
    const { lagRecords = "unknown", retentionHeadroom = "unknown" } = now.status ?? {};
    if (drill && !drill.endTime)
      tell(`${drill.resumeTime ? "catching up" : "paused     "}  lag ${lagRecords}, headroom ${retentionHeadroom}`);
    return drill?.endTime !== undefined;
  });
  if (isOurs(last)) await edit(session, "ReplicationLink", last, { spec: { paused: null } });
  return required(drillOf(last, end), "the drill that has ended");
}

export function drillLines(drill: Drill): string[] {
  const { startTime, resumeTime, resumedBecause } = drill;
  const shown = (value: string | number | undefined, unit = ""): string =>
    value === undefined ? "unknown" : `${value}${unit}`;
  const pausedFor = resumeTime && formatDuration(Date.parse(resumeTime) - Date.parse(startTime));
  return table([
    ["Paused for, D", shown(pausedFor)],
    ["Resumed", shown(resumedBecause && RESUMED[resumedBecause])],
    ["Lag on resuming", shown(drill.lagRecords, " records")],
    ["Least headroom", shown(drill.leastHeadroom)],
    ["Produce rate, P", shown(drill.produceRate, "/s")],
    ["Capacity, C", shown(drill.capacity, "/s")],
    ["Predicted, D*P/(C-P)", shown(drill.predictedCatchUp)],
    ["Caught up in", shown(drill.catchUp)],
    ["Records lost", shown(drill.lost)],
  ]);
}
