import type { Resource } from "../../crds/schema/common.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import type { Remote } from "../../crds/schema/remote.ts";
import { command } from "../cli/command.ts";
import { Failure } from "../cli/exit.ts";
import { DRY_RUN, TIMEOUT, timeoutOf, YES } from "../cli/flags.ts";
import { confirm } from "../cli/host.ts";
import { paint } from "../cli/terminal.ts";
import type { UnderstudyKind } from "../cluster/api.ts";
import { edit } from "../cluster/edit.ts";
import { listAll, whereOf } from "../cluster/observe.ts";
import { commandLine, connect, type Session } from "../cluster/session.ts";
import { onChange, poll, until } from "../cluster/wait.ts";
import { conditionOf, holds, linksOf, pick } from "../model/resources.ts";
import { section } from "../render/status.ts";

interface Doomed {
  kind: UnderstudyKind;
  resource: Resource;
}

export const release = command({
  name: "release",
  argument: "PLAN",
  summary: "End the protection: lift the fence, remove Understudy's users and delete the resources",
  details: [
    "For before an uninstall. Deletes the plan, its links and, unless other links use it, their Remote.",
    "Topics, their copies and the Clusters stay. Both sides then take writes.",
  ],
  flags: { ...DRY_RUN, ...YES, ...TIMEOUT },
  async run(given, flags, host) {
    const timeoutMs = timeoutOf(flags);
    const session = await connect(flags, host);
    const { print } = host.terminal;
    const around = (): Promise<[Plan[], Link[], Remote[]]> =>
      Promise.all([listAll(session, "FailoverPlan"), listAll(session, "ReplicationLink"), listAll(session, "Remote")]);
    const before = await around();
    const plan = pick("FailoverPlan", before[0], given, whereOf(session));
    const { namespace, name } = plan.metadata;
    if (plan.status?.move) {
      const cure = "Let it finish or, if a cluster is gone for good, delete the plan with kubectl.";
      throw new Failure("refused", `The move of epoch ${plan.status.move.epoch} is not over. ${cure}`);
    }
    if (plan.status?.active === undefined) {
      const cure = `To give it up: kubectl delete drplan ${name} --namespace ${namespace}`;
      throw new Failure("refused", `The plan has not started. ${conditionOf(plan, "Ready")?.message ?? ""} ${cure}`);
    }
    const shown = doomedWith(plan, ...before);
    print(
      paint("strong", `Release: plan ${namespace}/${name} in ${session.context}`),
      `  ${paint("warn", "Nothing will be copied any more, and both sides will take writes.")}`,
      ...section("To be deleted", shown.map(labelOf)),
      "",
    );
    if (flags["dry-run"]) {
      print("Dry run: nothing was changed.");
      return "ok";
    }
    await confirm(host, flags.yes, "End the protection?", name);

    await liftFence(session, plan, timeoutMs);
    // Looked at again, as another link may have come to use the Remote meanwhile.
    const uids = doomedWith(plan, ...(await around())).map(({ resource }) => resource.metadata.uid);
    const doomed = shown.filter(({ resource }) => uids.includes(resource.metadata.uid));
    await deleteAll(session, doomed, timeoutMs);
    print("Take them out of Git too, or they will be applied again.");
    return "ok";
  },
});

/** In the order of deletion. What anything else still uses is kept. */
function doomedWith(plan: Plan, plans: Plan[], allLinks: Link[], remotes: Remote[]): Doomed[] {
  const shared = plans.filter((it) => it.metadata.uid !== plan.metadata.uid).flatMap((it) => linksOf(it, allLinks));
  const links = linksOf(plan, allLinks).filter((link) => !shared.includes(link));
  const isOnlyOurs = ({ metadata }: Remote): boolean => {
    const users = allLinks.filter(({ spec }) => spec.remote === metadata.name);
    return users.length > 0 && users.every((link) => links.includes(link));
  };
  return [
    { kind: "FailoverPlan", resource: plan },
    ...links.map((resource): Doomed => ({ kind: "ReplicationLink", resource })),
    ...remotes.filter(isOnlyOurs).map((resource): Doomed => ({ kind: "Remote", resource })),
  ];
}

function labelOf({ kind, resource }: Doomed): string {
  return `${kind} ${resource.metadata.name}`;
}

async function liftFence(session: Session, plan: Plan, timeoutMs: number): Promise<void> {
  const edited = await edit(session, "FailoverPlan", plan, { spec: { released: true } });
  const tell = onChange(session.terminal.print);
  const otherwise = `Nothing is deleted yet. To go on: ${commandLine(session, "release", plan.metadata.name)}`;
  const last = await until(session, "FailoverPlan", edited, { timeoutMs, otherwise }, (now) => {
    if (!now.spec.released) throw new Failure("unhealthy", "Something has removed spec.released. Nothing was deleted.");
    if (holds(now, "Stalled")) return true;
    const ready = conditionOf(now, "Ready");
    tell(ready?.message);
    return ready?.reason === "Released";
  });
  if (!holds(last, "Stalled")) return;
  // Left in, it would lift the fence later with nobody watching.
  if (!plan.spec.released) await edit(session, "FailoverPlan", last, { spec: { released: null } });
  throw new Failure("unhealthy", `The plan was not released. ${conditionOf(last, "Stalled")?.message}`);
}

async function deleteAll(session: Session, doomed: Doomed[], timeoutMs: number): Promise<void> {
  const { api, terminal } = session;
  // All are asked for before any is waited for: with the plan gone, this command could not find the rest again.
  for (const [index, { kind, resource }] of doomed.entries()) {
    await api.delete(kind, resource.metadata).catch((error: Error) => {
      const rest = doomed.slice(index).map(labelOf).join(", ");
      throw new Failure(session.stop.aborted ? "interrupted" : "error", `${error.message} Still to delete: ${rest}.`);
    });
  }
  for (const it of doomed) {
    const { metadata } = it.resource;
    const patience = {
      timeoutMs,
      otherwise: `${labelOf(it)} is still being deleted. Keep the operator until it is gone.`,
    };
    await poll(session, patience, async () =>
      (await api.get(it.kind, metadata))?.metadata.uid === metadata.uid ? undefined : true,
    );
    // Its last Event names whatever it could not remove.
    const selector = `involvedObject.uid=${metadata.uid},reason=Deleted`;
    const [deletionMessage] = await api.list("Event", metadata.namespace, selector).catch(() => []);
    terminal.print(`${labelOf(it)} is deleted. ${deletionMessage?.message ?? ""}`.trimEnd());
  }
}
