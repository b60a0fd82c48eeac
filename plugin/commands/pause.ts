import type { Link } from "../../crds/schema/link.ts";
import { command } from "../cli/command.ts";
import { Failure } from "../cli/exit.ts";
import { durationFlag, NO_WAIT, REASON, reasonOf, TIMEOUT, timeoutOf } from "../cli/flags.ts";
import { paint } from "../cli/terminal.ts";
import { edit } from "../cluster/edit.ts";
import { find } from "../cluster/observe.ts";
import { commandLine, connect, type Session } from "../cluster/session.ts";
import { until } from "../cluster/wait.ts";
import { pauseInForce, pauseRisk, untilAfter } from "../model/pausing.ts";
import { hasReason, isObserved, lastCondition } from "../model/resources.ts";

export const pause = command({
  name: "pause",
  argument: "LINK",
  summary: "Stop copying on a link",
  details: ["The data at risk grows meanwhile, and no planned move can begin."],
  flags: {
    for: { type: "string", value: "TIME", help: "Resume by itself after this long" },
    ...REASON,
    ...NO_WAIT,
    ...TIMEOUT,
  },
  async run(given, flags, host) {
    const forMs = flags.for === undefined ? undefined : durationFlag("for", flags.for);
    if (forMs === 0) throw new Failure("usage", "--for must be longer than zero.");
    const [reason, timeoutMs] = [reasonOf(flags), timeoutOf(flags)];
    const session = await connect(flags, host);
    const { print, warn } = host.terminal;
    const link = await find(session, "ReplicationLink", given);
    const { name } = link.metadata;
    const nowMs = session.api.nowMs();
    const paused = {
      reason: reason ?? pauseInForce(link, nowMs)?.reason ?? "by hand, with no reason given",
      until: forMs === undefined ? null : untilAfter(nowMs, forMs),
      drill: null,
    };
    const edited = await edit(session, "ReplicationLink", link, { spec: { paused } });
    const risk = pauseRisk(link, forMs);
    if (risk) warn(`${paint("warn", "warning:")} ${risk}`);
    const stall = flags["no-wait"]
      ? undefined
      : lastCondition(await untilObserved(session, edited, timeoutMs), "Stalled");
    if (stall && hasReason(stall, "InvalidSpec"))
      throw new Failure(
        "error",
        `The link is not paused. ${stall.message} Run: ${commandLine(session, "resume", name)}`,
      );
    const end = paused.until ? ` until ${paused.until}` : "";
    print(`ReplicationLink ${name} is paused${end}. To resume: ${commandLine(session, "resume", name)}`);
    return "ok";
  },
});

export const resume = command({
  name: "resume",
  argument: "LINK",
  summary: "Start copying again on a paused link",
  details: ["Resuming also ends a pause drill early."],
  flags: { ...NO_WAIT, ...TIMEOUT },
  async run(given, flags, host) {
    const timeoutMs = timeoutOf(flags);
    const session = await connect(flags, host);
    const link = await find(session, "ReplicationLink", given);
    const subject = `ReplicationLink ${link.metadata.name}`;
    if (!link.spec.paused) {
      host.terminal.print(`${subject} is not paused. Nothing was changed.`);
      return "ok";
    }
    const edited = await edit(session, "ReplicationLink", link, { spec: { paused: null } });
    const { status } = flags["no-wait"] ? { status: undefined } : await untilObserved(session, edited, timeoutMs);
    const state = status ? ` Its state is ${status.state}. Data at risk: ${status.dataAtRisk ?? "unknown"}.` : "";
    host.terminal.print(`${subject} is resumed.${state}`);
    return "ok";
  },
});

function untilObserved(session: Session, link: Link, timeoutMs: number): Promise<Link> {
  const otherwise = "The link is edited, and the operator has not seen that yet.";
  return until(session, "ReplicationLink", link, { timeoutMs, otherwise }, isObserved);
}
