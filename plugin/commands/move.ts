import { sameJson } from "../../common/json.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import { type Command, command } from "../cli/command.ts";
import { type Exit, Failure } from "../cli/exit.ts";
import { DRY_RUN, NO_WAIT, REASON, reasonOf, TIMEOUT, timeoutOf, YES } from "../cli/flags.ts";
import { confirm } from "../cli/host.ts";
import { edit, manifestLines, refuseIfWatched } from "../cluster/edit.ts";
import { followMove } from "../cluster/follow-move.ts";
import { observe, whereOf } from "../cluster/observe.ts";
import { commandLine, connect, type Session } from "../cluster/session.ts";
import { decideMove, isForced, type MoveRequest } from "../model/decide-move.ts";
import { forcedMoveRefusal, isLost, plannedMoveRefusal } from "../model/move-refusals.ts";
import { planReport, type Report } from "../model/report.ts";
import { linksOf, pick } from "../model/resources.ts";
import { briefing } from "../render/briefing.ts";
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
      const snapshot = await observe(session);
      let plan = pick("FailoverPlan", snapshot.plans, given, whereOf(session));
      refuseIfWatched(session, "FailoverPlan", plan);
      const { name } = plan.metadata;
      const links = linksOf(plan, snapshot.links);
      const report = planReport(snapshot, plan);
      const decision = decideMove(plan, links, request);
      if (decision.do === "refuse") throw new Failure("refused", decision.why);
      const { from, to } = decision;
      const again = (...more: string[]): string =>
        commandLine(session, verb, name, ...(flags.to ? ["--to", to] : []), ...more);
      const dryRun = flags["dry-run"];

      if (decision.do === "nothing") return sayAlreadyServing(session, report, to, from);
      if ("edit" in decision) {
        const alternatives = { forced: again("--force"), forcedBack: moveTo(session, report, from, "--force") };
        const refusal = isForced(decision)
          ? forcedMoveRefusal(report, decision, flags.to !== undefined, alternatives)
          : plannedMoveRefusal(report, decision, snapshot.operator.state === "stopped", alternatives);
        if (refusal) throw new Failure("refused", refusal);
        print(...briefing(plan, report, decision, session.context), "");
        await confirm(host, flags.yes || dryRun, `Make ${to} the active side?`, flags.force ? to : undefined);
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
      if (dryRun || flags["no-wait"]) return "ok";

      print("");
      const forcing = commandLine(session, "failover", name, "--to", "SURVIVOR", "--force");
      const forceHint = plan.spec.presumeLost === from ? "" : ` If either side is lost, run ${forcing}.`;
      const otherwise = `The move goes on.${forceHint} To follow it: ${again()}`;
      const { status } = await followMove(session, plan, { timeoutMs, otherwise, links: report.links });
      if (status?.move?.kind === "planned") print("It is protected again once the links have reversed.");
      else print(...section("Still pending, and done automatically when possible", status?.owed ?? []));
      return "ok";
    },
  });
}

function moveTo(session: Session, { name }: Report, side: string, ...more: string[]): string {
  return commandLine(session, "failover", name, "--to", side, ...more);
}

function sayAlreadyServing(session: Session, report: Report, serving: string, standby: string): Exit {
  const { print } = session.terminal;
  const isStale = report.stale.length > 0;
  if (isStale) print(...headline(report));
  print(`${serving} is already the active side. Nothing was changed.`);
  if (isLost(report, serving)) print(`If ${serving} is lost: ${moveTo(session, report, standby, "--force")}`);
  else if (isLost(report, standby)) print(`${standby} is not ready, so nothing can move there until it is back.`);
  else print(`To move to ${standby}: ${moveTo(session, report, standby)}`);
  const isReady = report.ready?.status === "True";
  if (!isReady) print(`The plan is not ready: ${report.ready?.message}`);
  return isReady && !isStale ? "ok" : "unhealthy";
}
