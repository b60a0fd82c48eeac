import type { LinkStatus } from "../../crds/schema/link-status.ts";
import type { Move, PastMove, Plan, StepName } from "../../crds/schema/plan.ts";
import { Failure } from "../cli/exit.ts";
import { paint } from "../cli/terminal.ts";
import { conditionOf, holds, isObserved, moveUnderWay } from "../model/resources.ts";
import type { Session } from "./session.ts";
import { onChange, type Patience, until } from "./wait.ts";

/** Most steps are over sooner, and what they waited for would only be noise. */
const POLLS_BEFORE_EXPLAINING = 4;

const DOING: Record<StepName, (move: Pick<Move, "from" | "to">) => string> = {
  Check: () => "checking that the move can be made",
  Fence: ({ from }) => `stopping the application on ${from}`,
  Drain: ({ from }) => `copying the last records from ${from}`,
  Positions: ({ to }) => `setting the consumers' positions on ${to}`,
  Seal: ({ to }) => `shutting the replicator out of ${to}`,
  Promote: ({ to }) => `letting the application into ${to}`,
  Redirect: () => "switching the alias and the workloads",
  Protect: ({ from, to }) => `turning the links to copy from ${to} to ${from}`,
};

const DOING_WITHOUT_RECORDS: typeof DOING = {
  ...DOING,
  Drain: ({ from }) => `leaving the records on ${from}`,
  Positions: ({ from }) => `leaving the consumers' positions on ${from}`,
  Seal: () => "stopping the links",
  Protect: ({ from, to }) => `turning the links to keep ${from}'s topics in step with ${to}'s`,
};

/** `links` are the plan's. */
export interface Following extends Patience {
  links: Pick<LinkStatus, "mode">[];
}

export interface Progress {
  move: Move | PastMove | undefined;
  state: "going" | "serving" | "failed";
  message: string;
}

/** How far the operator has got with what the spec of `asked` asks for. */
export function progressOf(plan: Plan, asked: Plan): Progress {
  const { active, epoch } = asked.spec;
  const { status = {} } = plan;
  const move = [status.move, ...(status.history ?? [])].find((it) => it?.epoch === epoch);
  if (plan.spec.epoch !== epoch || plan.spec.active !== active) {
    const message = `The plan has been edited again: it now asks for ${plan.spec.active}, at epoch ${plan.spec.epoch}.`;
    return { move, state: "failed", message };
  }
  if (!isObserved(plan)) return { move, state: "going", message: "Waiting for the operator to see the edit." };
  const message = conditionOf(plan, "Ready")?.message ?? "";
  const arrived = status.active === active && (status.epoch ?? 0) >= epoch && !moveUnderWay(plan);
  if (arrived && holds(plan, "Ready")) return { move, state: "serving", message };
  // A move under way may get past what stalls it, and ends by itself if it does not.
  return { move, state: holds(plan, "Stalled") && !moveUnderWay(plan) ? "failed" : "going", message };
}

function stepLines(move: Move | PastMove, { links }: Following): string[] {
  const copiesNone = links.length > 0 && links.every(({ mode }) => mode === "metadataOnly");
  return move.steps.map(({ name, time }) => {
    const at = secondsInto(move, time);
    return `${at.padStart(8)}  ${paint("strong", name.padEnd(9))}  ${(copiesNone ? DOING_WITHOUT_RECORDS : DOING)[name](move)}`;
  });
}

/** Prints each step as it begins, and returns once the side that was asked for serves. */
export async function followMove(session: Session, asked: Plan, following: Following): Promise<Plan> {
  const { print } = session.terminal;
  const explain = onChange((text) => print(`${" ".repeat(21)}${paint("warn", text)}`));
  let printed = 0;
  let quietPolls = 0;
  const plan = await until(session, "FailoverPlan", asked, following, (now) => {
    const { move, state, message } = progressOf(now, asked);
    const fresh = move ? stepLines(move, following).slice(printed) : [];
    print(...fresh);
    printed += fresh.length;
    quietPolls = fresh.length > 0 ? 0 : quietPolls + 1;
    if (state === "failed") throw new Failure("unhealthy", message);
    if (state === "going" && quietPolls >= POLLS_BEFORE_EXPLAINING) explain(message);
    return state === "serving";
  });
  print(paint("good", `${asked.spec.active} is serving.`) + costOf(progressOf(plan, asked).move));
  return plan;
}

/** Before a forced move, writes had been down for as long as the outage, which nothing here measures. */
function costOf(move: Progress["move"]): string {
  if (move?.kind === "forced") return ` The move took ${secondsInto(move, move.steps.at(-1)?.time ?? move.startTime)}.`;
  return move?.writePause ? ` Writes paused for ${move.writePause}.` : "";
}

function secondsInto({ steps, startTime }: Move | PastMove, time: string): string {
  return `${((Date.parse(time) - Date.parse(steps[0]?.time ?? startTime)) / 1000).toFixed(1)}s`;
}
