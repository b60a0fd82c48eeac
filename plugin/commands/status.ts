import { messageOf, printable } from "../../common/text.ts";
import { timeOf } from "../../common/time.ts";
import { command } from "../cli/command.ts";
import { Failure } from "../cli/exit.ts";
import { ALL_NAMESPACES, outputOf } from "../cli/flags.ts";
import { sleep } from "../cli/host.ts";
import { paint } from "../cli/terminal.ts";
import type { Ref } from "../cluster/api.ts";
import { observe, whereOf } from "../cluster/observe.ts";
import { commandLine, connect, type Session } from "../cluster/session.ts";
import { readTopicReports } from "../cluster/topic-reports.ts";
import { type Report, reportsOf } from "../model/report.ts";
import { hasReason } from "../model/resources.ts";
import { renderStatus } from "../render/status.ts";
import { renderTopics } from "../render/topics.ts";

const POLLS_BETWEEN_FRAMES = 4;

export const status = command({
  name: "status",
  argument: "PLAN",
  summary: "Show both sides, the links, the data at risk and whether a failover would work",
  details: ["Without a name, shows every plan, and every link that is in none. Exits with 3 unless all are protected."],
  flags: {
    output: { type: "string", short: "o", value: "json", help: "Print JSON; with --watch, a line for each change" },
    watch: { type: "boolean", short: "w", help: "Keep showing the status as it changes" },
    topics: { type: "boolean", help: "Also show the lag, the data at risk and each group's position by topic" },
    topic: { type: "string", multiple: true, value: "NAME", help: "With --topics, only these; * stands for any text" },
    group: { type: "string", multiple: true, value: "NAME", help: "With --topics, only these groups" },
    ...ALL_NAMESPACES,
  },
  async run(name, flags, host) {
    const json = outputOf(flags.output, ["json"]) !== undefined;
    if (flags.topics && flags.watch)
      throw new Failure("usage", "--topics asks the operator once, so it takes no --watch.");
    if (!flags.topics && (flags.topic || flags.group)) throw new Failure("usage", "--topic and --group need --topics.");
    const session = await connect(flags, host);
    const read = (): Promise<Report[]> => readReports(session, name, flags["all-namespaces"]);
    const render = (reports: Report[]): string[] =>
      json
        ? [JSON.stringify({ items: reports }, undefined, flags.watch ? undefined : 2)]
        : reports.flatMap((it, index) => [...(index > 0 ? [""] : []), ...renderStatus(it, nextFor(session, it))]);
    const reports = await read();
    const exit = reports.every(({ health }) => health === "protected" || health === "restored") ? "ok" : "unhealthy";
    if (flags.topics) {
      if (!json) host.terminal.print(...render(reports));
      const links = await readTopicReports(session, linksIn(reports, name), {
        topics: flags.topic,
        groups: flags.group,
      });
      const lines = json ? [JSON.stringify({ items: reports, links }, undefined, 2)] : links.flatMap(renderTopics);
      host.terminal.print(lines.join("\n"));
      return exit === "ok" && links.some(({ unknown }) => unknown?.length) ? "unknown" : exit;
    }
    if (!flags.watch) {
      host.terminal.print(...render(reports));
      return exit;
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

/** The links of these reports or, if `name` is a link's and no plan's, only that link. */
function linksIn(reports: Report[], name: string | undefined): Ref[] {
  return reports.flatMap(({ namespace, name: subject, links }) =>
    links.filter((it) => [undefined, subject, it.name].includes(name)).map((it) => ({ namespace, name: it.name })),
  );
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
