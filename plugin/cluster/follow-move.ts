import type { LinkStatus } from "../../crds/schema/link-status.ts";
import type { Move, PastMove, Plan, StepName } from "../../crds/schema/plan.ts";
import { Failure } from "../cli/exit.ts";
import { paint } from "../cli/terminal.ts";
import { conditionOf, isObserved, isTrue, moveUnderWay } from "../model/resources.ts";
import type { Session } from "./session.ts";
import { onChange, until, type WaitLimit } from "./wait.ts";

/** What a step waits for is printed only after this many polls. Most steps end sooner, and it would only be noise. */
const POLLS_BEFORE_EXPLAINING = 4;

const DOING: Record<StepName, (move: Pick<Move, "from" | "to">) => string> = {
  Check: () => "checking that the move can be made",
  Fence: ({ from }) => `stopping the application on ${from}`,
  Drain: ({ from }) => `copying the last records from ${from}`,
  Positions: ({ to }) => `setting the consumers' positions on ${to}`,
  Seal: ({ to }) => `shutting the replicator out of ${to}`,
  Promote: ({ to }) => `letting the application into ${to}`,
  Redirect: () => "starting the workloads",
  Protect: ({ from, to }) => `reversing the links to copy from ${to} to ${from}`,
};

/** For a plan whose links are all metadataOnly. */
const DOING_WITHOUT_RECORDS: typeof DOING = {
  ...DOING,
  Drain: ({ from }) => `leaving the records on ${from}`,
  Positions: ({ from }) => `leaving the consumers' positions on ${from}`,
  Seal: () => "stopping the links",
  Protect: ({ from, to }) => `reversing the links to keep ${from}'s topics in step with ${to}'s`,
};

export interface FollowOptions extends WaitLimit {
  /** The plan's links. */
  links: Pick<LinkStatus, "mode">[];
}

export interface Progress {
  move: Move | PastMove | undefined;
  state: "going" | "serving" | "failed";
  message: string;
}

/** How far the operator has got with a move. `asked` is the plan just after the edit, and `plan` is the plan now. */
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
  const hasEpoch = status.epoch !== undefined && status.epoch >= epoch;
  const arrived = hasEpoch && status.active === active && !moveUnderWay(plan);
  if (arrived && isTrue(plan, "Ready")) return { move, state: "serving", message };
  // Stalled is not yet failure for a move under way: the move either gets past the cause or times out by itself.
  return { move, state: isTrue(plan, "Stalled") && !moveUnderWay(plan) ? "failed" : "going", message };
}

function stepLines(move: Move | PastMove, { links }: FollowOptions): string[] {
  const copiesNone = links.length > 0 && links.every(({ mode }) => mode === "metadataOnly");
  return move.steps.map(({ name, time }) => {
    const at = secondsInto(move, time);
    return `${at.padStart(8)}  ${paint("strong", name.padEnd(9))}  ${(copiesNone ? DOING_WITHOUT_RECORDS : DOING)[name](move)}`;
  });
}

/** Prints each step as it begins, and returns once the side that was asked for serves. */
export async function followMove(session: Session, asked: Plan, following: FollowOptions): Promise<Plan> {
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

/** A forced move shows its own duration. Its write pause would mislead, since writes were down for the whole outage. */
function costOf(move: Progress["move"]): string {
  if (move?.kind === "forced") return ` The move took ${secondsInto(move, move.steps.at(-1)?.time ?? move.startTime)}.`;
  return move?.writePause ? ` Writes paused for ${move.writePause}.` : "";
}

function secondsInto({ steps, startTime }: Move | PastMove, time: string): string {
  return `${((Date.parse(time) - Date.parse(steps[0]?.time ?? startTime)) / 1000).toFixed(1)}s`;
}
