import { sameJson } from "../../common/json.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import { type Command, command } from "../cli/command.ts";
import { Failure } from "../cli/exit.ts";
import { DRY_RUN, NO_WAIT, REASON, reasonOf, TIMEOUT, timeoutOf, YES } from "../cli/flags.ts";
import { confirm } from "../cli/host.ts";
import { edit, manifestLines, refuseIfWatched } from "../cluster/edit.ts";
import { followMove } from "../cluster/follow-move.ts";
import { observe, whereOf } from "../cluster/observe.ts";
import { commandLine, connect } from "../cluster/session.ts";
import { decideMove, type MoveRequest } from "../model/decide-move.ts";
import { planReport } from "../model/report.ts";
import { linksOf, pick } from "../model/resources.ts";
import { briefing, givesUpSurvivor, hopeless, isLost } from "../render/briefing.ts";
import { headline, section } from "../render/status.ts";

export const failover = moveCommand("failover", "Move the application to the standby, away from the links' source");
export const failback = moveCommand("failback", "Move the application back to the links' source");

function moveCommand(verb: MoveRequest["verb"], summary: string): Command {
  return command({
    name: verb,
    argument: "PLAN",
    summary,
    details: [
      "Shows what is at risk, asks, edits the FailoverPlan and follows the move. Running it again is safe: it follows",
      "a move that is under way, and never moves traffic back. With --force it also finishes a move that is stuck.",
    ],
    flags: {
      force: { type: "boolean", help: "Go on without the other side. What was not copied stays there" },
      to: { type: "string", value: "CLUSTER", help: "The side that should serve" },
      ...REASON,
      ...DRY_RUN,
      ...YES,
      ...NO_WAIT,
      ...TIMEOUT,
    },
    async run(given, flags, host) {
      const request = { verb, to: flags.to, force: flags.force, reason: reasonOf(flags) };
      const timeoutMs = timeoutOf(flags);
      const session = await connect(flags, host);
      const { print } = host.terminal;
      const seen = await observe(session);
      let plan = pick("FailoverPlan", seen.plans, given, whereOf(session));
      refuseIfWatched(session, "FailoverPlan", plan);
      const { name } = plan.metadata;
      const links = linksOf(plan, seen.links);
      const report = planReport(seen, plan);
      const decision = decideMove(plan, links, request);
      if (decision.do === "refuse") throw new Failure("refused", decision.why);
      const { from, to } = decision;
      const again = (...more: string[]): string =>
        commandLine(session, verb, name, ...(flags.to ? ["--to", to] : []), ...more);
      const back = (...more: string[]): string => commandLine(session, "failover", name, "--to", from, ...more);

      if (decision.do === "nothing") {
        const fine = report.stale.length === 0 && report.ready?.status === "True";
        if (report.stale.length > 0) print(...headline(report));
        const hint = isLost(report, to) ? `If ${to} is lost: ${back("--force")}` : `To move to ${from}: ${back()}`;
        print(`${to} is already the active side. Nothing was changed.`, hint);
        if (report.ready?.status !== "True") print(`It is not ready: ${report.ready?.message}`);
        return fine ? "ok" : "unhealthy";
      }
      if ("edit" in decision) {
        if (givesUpSurvivor(report, decision) && !(flags.to && report.stale.length > 0)) {
          const why = `This would go on without ${from}, but it is ${to} that is not ready.`;
          throw new Failure("refused", `${why} If ${to} is lost, run: ${back("--force")}`);
        }
        const objection = hopeless(report, decision, seen.operator.state === "stopped", again("--force"));
        if (objection) throw new Failure("refused", objection);
        print(...briefing(plan, report, decision, session.context), "");
        const dryRun = flags["dry-run"];
        const question = `Make ${to} the active side?`;
        await confirm(host, flags.yes || dryRun, question, flags.force ? to : undefined);
        const stillRight = (now: Plan): boolean => sameJson(decideMove(now, links, request), decision);
        plan = await edit(session, "FailoverPlan", plan, { spec: decision.edit }, { dryRun, stillRight });
        const lead = dryRun
          ? "Dry run: nothing was changed. The API server would accept this edit:"
          : `FailoverPlan ${name} is edited. Commit the same to Git:`;
        print(lead, ...manifestLines({ active: to, epoch: plan.spec.epoch, ...decision.edit }));
      } else {
        if (report.stale.length > 0) print(...headline(report));
        print(`The move to ${to} has been asked for already, at epoch ${plan.spec.epoch}.`);
      }
      if (flags["dry-run"] || flags["no-wait"]) return "ok";

      print("");
      const force = plan.spec.presumeLost === from ? "" : ` Add --force if ${from} is lost.`;
      const otherwise = `The move goes on.${force} To follow it: ${again()}`;
      const { status } = await followMove(session, plan, { timeoutMs, otherwise, links: report.links });
      if (status?.move?.kind === "planned") print("It is protected again once the links have turned round.");
      else print(...section("Still owed, and done unasked when possible", status?.owed ?? []));
      return "ok";
    },
  });
}
