import { messageOf, printable } from "../../common/text.ts";
import { timeOf } from "../../common/time.ts";
import { command } from "../cli/command.ts";
import { Failure } from "../cli/exit.ts";
import { ALL_NAMESPACES, outputOf } from "../cli/flags.ts";
import { sleep } from "../cli/host.ts";
import { paint } from "../cli/terminal.ts";
import { observe, whereOf } from "../cluster/observe.ts";
import { commandLine, connect, type Session } from "../cluster/session.ts";
import { type Report, reportsOf } from "../model/report.ts";
import { hasReason } from "../model/resources.ts";
import { renderStatus } from "../render/status.ts";

const POLLS_BETWEEN_FRAMES = 4;

export const status = command({
  name: "status",
  argument: "PLAN",
  summary: "Show both sides, the links, the data at risk and whether a failover would work",
  details: ["Without a name, shows every plan, and every link that is in none. Exits with 3 unless all are protected."],
  flags: {
    output: { type: "string", short: "o", value: "json", help: "Print JSON; with --watch, a line for each change" },
    watch: { type: "boolean", short: "w", help: "Keep showing the status as it changes" },
    ...ALL_NAMESPACES,
  },
  async run(name, flags, host) {
    const json = outputOf(flags.output, ["json"]) !== undefined;
    const session = await connect(flags, host);
    const read = (): Promise<Report[]> => readReports(session, name, flags["all-namespaces"]);
    const render = (reports: Report[]): string[] =>
      json
        ? [JSON.stringify({ items: reports }, undefined, flags.watch ? undefined : 2)]
        : reports.flatMap((it, index) => [...(index > 0 ? [""] : []), ...renderStatus(it, nextFor(session, it))]);
    const reports = await read();
    if (!flags.watch) {
      host.terminal.print(...render(reports));
      return reports.every(({ health }) => health === "protected" || health === "restored") ? "ok" : "unhealthy";
    }

    const { redraw, print, closed } = host.terminal;
    // When a read fails, the error replaces the last frame, which would otherwise be taken for the present.
    const failed = (error: unknown): string[] => {
      const message = printable(messageOf(error));
      return [json ? JSON.stringify({ error: message, items: [] }) : `${paint("bad", "UNKNOWN")}: ${message}`];
    };
    let shown: string | undefined;
    for (let frame = render(reports); !host.stop.aborted && !closed(); frame = await read().then(render, failed)) {
      const time = timeOf(session.api.nowMs());
      if (redraw && !json) redraw([time, ...frame]);
      else if (frame.join("\n") !== shown) print(...(json ? frame : [`--- ${time}`, ...frame]));
      shown = frame.join("\n");
      await sleep(host, host.pollMs * POLLS_BETWEEN_FRAMES);
    }
    return "ok";
  },
});

export async function readReports(session: Session, name: string | undefined, everywhere = false): Promise<Report[]> {
  const all = reportsOf(await observe(session, everywhere));
  const reports = all.filter(
    (it) => name === undefined || it.name === name || it.links.some((link) => link.name === name),
  );
  if (reports.length > 0) return reports;
  const hint = all.length > 0 ? `There is: ${all.map((it) => it.name).join(", ")}.` : "Check --context, or try -A.";
  throw new Failure("error", `There is no plan or link ${name ?? ""} ${whereOf(session, everywhere)}. ${hint}`);
}

/** The commands that are worth running now, the most urgent first. */
function nextFor(session: Session, { kind, namespace, name, health, sides, move, ready, active }: Report): string[] {
  const flags = namespace === session.namespace ? session.flags : { ...session.flags, namespace };
  if (health === "watching") return [`If the install in charge is lost: ${commandLine({ flags }, "takeover")}`];
  if (kind !== "FailoverPlan" || health === "protected" || health === "released") return [];
  const silent = sides.find(({ ready }) => ready?.status === "False");
  const survivor = sides.find(({ ready }) => ready?.status === "True");
  const lines = move ? [] : [`Every check, with its cure: ${commandLine({ flags }, "check", name)}`];
  if (hasReason(ready, "MoveTimedOut", "MoveUndone")) {
    const edit = (to: string): string => commandLine({ flags }, "failover", name, "--to", to);
    lines.push(...sides.map((it) => `To ${it.name === active ? "stay" : "try again"}: ${edit(it.name)}`));
  }
  if (!silent || !survivor) return lines;
  // A lost standby calls for no move, unless a move is under way and waits for it.
  if (silent.role !== "active" && !move) return lines;
  const forced = commandLine({ flags }, "failover", name, "--to", survivor.name, "--force");
  return [`If ${silent.name} is lost: ${forced}`, ...lines];
}
