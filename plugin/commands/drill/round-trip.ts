import type { Plan } from "../../../crds/schema/plan.ts";
import { command } from "../../cli/command.ts";
import { Failure } from "../../cli/exit.ts";
import { durationFlag, REASON, reasonOf, TIMEOUT, timeoutOf, YES } from "../../cli/flags.ts";
import { confirm, sleep } from "../../cli/host.ts";
import { paint } from "../../cli/terminal.ts";
import { edit, manifestLines } from "../../cluster/edit.ts";
import { type FollowOptions, followMove } from "../../cluster/follow-move.ts";
import { observe, whereOf } from "../../cluster/observe.ts";
import { commandLine, connect, type Session } from "../../cluster/session.ts";
import { onChange, until, type WaitLimit } from "../../cluster/wait.ts";
import { decideMove } from "../../model/decide-move.ts";
import { planReport } from "../../model/report.ts";
import { conditionOf, isTrue, pick } from "../../model/resources.ts";
import { historyOf, renderHistory } from "../../render/history.ts";
import { section } from "../../render/status.ts";

export const drillRoundTrip = command({
  name: "drill round-trip",
  argument: "PLAN",
  summary: "Rehearse a failover: a planned move to the standby, and another back",
  details: ["These are real moves, so writes pause twice. If it is interrupted, it says how to get back."],
  flags: {
    hold: { type: "string", value: "TIME", help: "Stay on the standby this much longer" },
    ...REASON,
    ...YES,
    ...TIMEOUT,
  },
  async run(given, flags, host) {
    const reason = reasonOf(flags, "drill: ") ?? "drill: round trip";
    const [holdMs, timeoutMs] = [durationFlag("hold", flags.hold ?? "0"), timeoutOf(flags)];
    const session = await connect(flags, host);
    const { print } = host.terminal;
    const snapshot = await observe(session);
    let plan = pick("FailoverPlan", snapshot.plans, given, whereOf(session));
    const report = planReport(snapshot, plan);
    const { name, active: home } = report;
    const away = plan.status?.clusters?.find((it) => it !== home);
    if (plan.spec.dryRun) throw new Failure("refused", "The plan has dryRun set, and a drill makes real moves.");
    if (report.health !== "protected" || !home || !away) {
      const why = report.stale[0] ?? `See ${commandLine(session, "check", name)}`;
      throw new Failure("refused", `A drill needs a plan that is ready to fail over. ${why}`);
    }
    print(
      paint(
        "strong",
        `Round trip from ${home} to ${away} and back: plan ${report.namespace}/${name} in ${session.context}`,
      ),
      "  Writes pause twice, and the application is restarted twice.",
      ...section("Caveats", report.caveats),
    );
    await confirm(host, flags.yes, "Start it?");

    const back = `To be sure of being on ${home}: ${commandLine(session, "failback", name, "--to", home)}`;
    const limit = { timeoutMs, otherwise: "", links: report.links };
    const firstEpoch = plan.spec.epoch + 1;
    // The first edit is outside the try: if it is refused, nothing has moved, and the user needs no way back.
    plan = await ask(session, plan, away, reason);
    try {
      plan = await arrive(session, plan, limit);
      if (holdMs > 0) {
        print(`Staying on ${away} for ${flags.hold}.`);
        await sleep(host, holdMs);
        plan = await untilProtected(session, plan, limit);
      }
      plan = await arrive(session, await ask(session, plan, home, reason), limit);
    } catch (error) {
      const unfinished = `The drill is not finished. ${back}`;
      if (host.stop.aborted) throw new Failure("interrupted", `Interrupted. ${unfinished}`);
      const exit = error instanceof Failure ? error.exit : "error";
      // The exit code for a refusal promises that nothing was changed, which is no longer so.
      throw new Failure(exit === "refused" ? "unhealthy" : exit, `${(error as Error).message} ${unfinished}`);
    }

    const moves = historyOf([plan], []).filter(({ epoch = 0 }) => epoch >= firstEpoch);
    const position = manifestLines({ active: home, epoch: plan.spec.epoch });
    print("", ...renderHistory(moves), "", "The epoch has risen. Commit this to Git:", ...position);
    return moves.some(({ lost }) => lost) ? "unhealthy" : "ok";
  },
});

async function ask(session: Session, plan: Plan, to: string, reason: string): Promise<Plan> {
  const decision = decideMove(plan, [], { verb: "failover", to, reason });
  if (decision.do !== "move")
    throw new Failure("refused", decision.do === "refuse" ? decision.why : `The plan asks for ${to} already.`);
  const stillRight = (now: Plan): boolean => isTrue(now, "FailoverReady");
  const edited = await edit(session, "FailoverPlan", plan, { spec: decision.edit }, { stillRight });
  session.terminal.print("", paint("strong", `From ${decision.from} to ${to}, at epoch ${edited.spec.epoch}`));
  return edited;
}

async function arrive(session: Session, asked: Plan, limit: FollowOptions): Promise<Plan> {
  await followMove(session, asked, limit);
  return untilProtected(session, asked, limit);
}

function untilProtected(session: Session, asked: Plan, limit: WaitLimit): Promise<Plan> {
  const tell = onChange((text) => session.terminal.print(`  Waiting to be ready to fail over: ${text}`));
  return until(session, "FailoverPlan", asked, limit, (now) => {
    // Someone else's move may be a real one, and the drill must not undo it.
    if (now.spec.epoch !== asked.spec.epoch || now.spec.presumeLost)
      throw new Failure("unhealthy", `Someone else has asked for ${now.spec.active}, at epoch ${now.spec.epoch}.`);
    const ready = isTrue(now, "FailoverReady") && !now.status?.move;
    if (!ready) tell(conditionOf(now, "FailoverReady")?.reason);
    return ready;
  });
}
