import { required } from "../../common/required.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import { type Remote, TAKEOVER_ANNOTATION } from "../../crds/schema/remote.ts";
import { keyOf } from "../../kube/paths.ts";
import { command } from "../cli/command.ts";
import { Failure } from "../cli/exit.ts";
import { ALL_NAMESPACES, DRY_RUN, TIMEOUT, timeoutOf, YES } from "../cli/flags.ts";
import { confirm } from "../cli/host.ts";
import { paint } from "../cli/terminal.ts";
import { edit } from "../cluster/edit.ts";
import { listAll, observe, whereOf } from "../cluster/observe.ts";
import { commandLine, connect, type Session } from "../cluster/session.ts";
import { poll } from "../cluster/wait.ts";
import { conditionOf, isWatched, linksOf, pick } from "../model/resources.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { section } from "../render/status.ts";

export const takeover = command({
  name: "takeover",
  argument: "REMOTE",
  summary: "Put this install in charge, in place of one that is lost",
  details: [
    "Takes over every Remote that it only watches, or the one named, with their links and plans. One broker of each",
    "pair must answer. It moves no traffic, unless a plan here already asks for that. The other install stands down.",
  ],
  flags: { ...ALL_NAMESPACES, ...DRY_RUN, ...YES, ...TIMEOUT },
  async run(given, flags, host) {
    const timeoutMs = timeoutOf(flags);
    const session = await connect(flags, host);
    const { print } = host.terminal;
    const everywhere = flags["all-namespaces"];
    const snapshot = await observe(session, everywhere);
    const all = await listAll(session, "Remote", everywhere);
    const named =
      given === undefined && all.length > 0 ? all : [pick("Remote", all, given, whereOf(session, everywhere))];
    if (snapshot.operator.state === "stopped")
      throw new Failure("refused", `${snapshot.operator.message} Start it first. Nothing was changed.`);
    const remotes = named.filter((remote) => !isOurs(remote));
    if (remotes.length === 0) {
      print("This install is in charge already. Nothing was changed.");
      return "ok";
    }
    // A Remote whose owner is not known is left out: its request would be met later, with nobody watching.
    const able = remotes.filter(({ status }) => status?.owner);
    const leftOut = remotes
      .filter((it) => !able.includes(it))
      .map(
        (it) =>
          `Remote ${keyOf(it)}: no journal that can be read says which install is in charge. ${conditionOf(it, "Ready")?.message ?? ""}`,
      );
    if (able.length === 0) throw new Failure("refused", `${leftOut.join(" ")} Nothing was changed.`);

    const plans = plansOf(snapshot, able);
    print(
      paint("strong", `Takeover by the install in ${session.context}`),
      ...able.map((it) => `  Remote ${keyOf(it)}, ${ownerText(it)}`),
      ...section("Plans", plans.map(prospect)),
      ...section("Left out", leftOut),
      "",
    );
    if (flags["dry-run"]) {
      print("Dry run: nothing was changed.");
      return "ok";
    }
    await confirm(host, flags.yes, "Take over?", "takeover");
    await Promise.all(able.map((remote) => request(session, remote)));

    const otherwise = "It takes over once it can write to one of the brokers.";
    const now = await poll(session, { timeoutMs, otherwise }, async () => {
      const remotesNow = await Promise.all(able.map(({ metadata }) => session.api.get("Remote", metadata)));
      const plansNow = (
        await Promise.all(plans.map(({ metadata }) => session.api.get("FailoverPlan", metadata)))
      ).flatMap((it) => it ?? []);
      return remotesNow.every((it) => !it || isOurs(it)) && !plansNow.some(isWatched) ? plansNow : undefined;
    });
    print("This install is in charge.", ...now.map((it) => `  ${keyOf(it)}: ${conditionOf(it, "Ready")?.message}`));
    print(`Next: ${commandLine(session, "status", ...(everywhere ? ["-A"] : []))}`);
    return leftOut.length > 0 ? "unhealthy" : "ok";
  },
});

function isOurs(remote: Remote): boolean {
  const { owner, install } = remote.status ?? {};
  return owner !== undefined && owner.install === install && !isWatched(remote);
}

/** The annotation names this install and the next ownership term, so it asks for one takeover and never for another. */
function request(session: Session, remote: Remote): Promise<Remote> {
  const { term } = required(remote.status?.owner, "the owner of a Remote to take over");
  const annotations = { [TAKEOVER_ANNOTATION]: `${remote.status?.install}/${term + 1}` };
  const stillRight = (now: Remote): boolean => now.status?.owner?.term === term || isOurs(now);
  return edit(session, "Remote", remote, { metadata: { annotations } }, { stillRight, evenIfWatched: true });
}

function ownerText({ status: { owner } = {} }: Remote): string {
  return `from install ${owner?.install}${owner?.region ? ` in ${owner.region}` : ""}, in charge since ${owner?.sinceTime}`;
}

function plansOf({ plans, links }: Snapshot, remotes: Remote[]): Plan[] {
  const keys = remotes.map(keyOf);
  return plans.filter((plan) =>
    linksOf(plan, links).some(({ metadata, spec }) => keys.includes(`${metadata.namespace}/${spec.remote}`)),
  );
}

/** What this install's copy of the plan will do once the install is in charge and acts on it. */
function prospect(plan: Plan): string {
  const { spec, status: { active, epoch } = {} } = plan;
  if (epoch === undefined) return `${keyOf(plan)}: ${conditionOf(plan, "Ready")?.message ?? "it has no status yet."}`;
  const facts = `${keyOf(plan)}: ${active} is serving, at epoch ${epoch}.`;
  if (spec.epoch < epoch)
    return `${facts} ${paint("warn", `The manifest here is at epoch ${spec.epoch}, and will stall.`)}`;
  if (spec.epoch === epoch || spec.active === active || spec.dryRun) return facts;
  const kind = spec.presumeLost === undefined ? "planned" : "FORCED";
  return `${facts} ${paint("warn", `The manifest here asks for a ${kind} move to ${spec.active}, which will begin.`)}`;
}
