import { command } from "../cli/command.ts";
import { Failure } from "../cli/exit.ts";
import { ALL_NAMESPACES, outputOf } from "../cli/flags.ts";
import { listAll, whereOf } from "../cluster/observe.ts";
import { connect } from "../cluster/session.ts";
import { linksOf } from "../model/resources.ts";
import { historyOf, renderCsv, renderHistory } from "../render/history.ts";

export const history = command({
  name: "history",
  argument: "PLAN",
  summary: "List the moves and drills, newest first, or export them",
  details: ["A plan keeps its last twenty moves and a link its last ten drills. The exports have each step's time."],
  flags: {
    output: { type: "string", short: "o", value: "json|csv", help: "Export in this format, as for an audit" },
    ...ALL_NAMESPACES,
  },
  async run(name, flags, host) {
    const format = outputOf(flags.output, ["json", "csv"]);
    const everywhere = flags["all-namespaces"];
    const session = await connect(flags, host);
    const [allPlans, allLinks] = await Promise.all([
      listAll(session, "FailoverPlan", everywhere),
      listAll(session, "ReplicationLink", everywhere),
    ]);
    const plans = allPlans.filter(({ metadata }) => name === undefined || metadata.name === name);
    const planned = plans.flatMap((plan) => linksOf(plan, allLinks));
    const links = allLinks.filter((it) => name === undefined || it.metadata.name === name || planned.includes(it));
    if (plans.length + links.length === 0)
      throw new Failure("error", `There is no plan or link ${name ?? ""} ${whereOf(session, everywhere)}.`);

    const items = historyOf(plans, links);
    const { print, warn } = host.terminal;
    if (format === "json") print(JSON.stringify({ items }, undefined, 2));
    else if (format === "csv") print(...renderCsv(items));
    else if (items.length > 0) print(...renderHistory(items, everywhere));
    else warn("There has been no move or drill.");
    return "ok";
  },
});
