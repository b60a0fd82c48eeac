import { command } from "../cli/command.ts";
import { ALL_NAMESPACES, outputOf } from "../cli/flags.ts";
import { connect } from "../cluster/session.ts";
import { renderChecks, wouldMove } from "../render/checks.ts";
import { readReports } from "./status.ts";

export const check = command({
  name: "check",
  argument: "PLAN",
  summary: "List every preflight check of a planned move, with its cure",
  details: [
    "Exits with 3 unless a planned move would work now. A forced move needs only the standby's broker.",
    "Each cluster's zone resilience is shown as advice, and does not change the exit code.",
  ],
  flags: { output: { type: "string", short: "o", value: "json", help: "Print JSON, for programs" }, ...ALL_NAMESPACES },
  async run(name, flags, host) {
    const json = outputOf(flags.output, ["json"]);
    const reports = await readReports(await connect(flags, host), name, flags["all-namespaces"]);
    const items = reports.map((it) => ({ ...it, wouldMove: it.kind === "FailoverPlan" && wouldMove(it) }));
    if (json) host.terminal.print(JSON.stringify({ items }, undefined, 2));
    else host.terminal.print(...reports.flatMap((it, index) => [...(index > 0 ? [""] : []), ...renderChecks(it)]));
    return items.every((it) => it.wouldMove) ? "ok" : "unhealthy";
  },
});
