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
import { conditionOf, hasReason, isTrue, linksOf, pick } from "../model/resources.ts";
import { section } from "../render/status.ts";

interface Deletion {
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
    const readAll = (): Promise<[Plan[], Link[], Remote[]]> =>
      Promise.all([listAll(session, "FailoverPlan"), listAll(session, "ReplicationLink"), listAll(session, "Remote")]);
    const before = await readAll();
    const plan = pick("FailoverPlan", before[0], given, whereOf(session));
    const { namespace, name } = plan.metadata;
    if (plan.status?.move) {
      const cure =
        "Let it finish or, if a cluster is gone for good, force a move to the survivor if it takes no writes, and then delete the plan with kubectl.";
      throw new Failure("refused", `The move of epoch ${plan.status.move.epoch} is not over. ${cure}`);
    }
    if (plan.status?.active === undefined) {
      const cure = `To give it up: kubectl delete drplan ${name} --namespace ${namespace}`;
      throw new Failure("refused", `The plan has not started. ${conditionOf(plan, "Ready")?.message ?? ""} ${cure}`);
    }
    const shown = deletionsFor(plan, ...before);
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
    // The resources are read again, because another link may have begun to use the Remote meanwhile.
    const uids = deletionsFor(plan, ...(await readAll())).map(({ resource }) => resource.metadata.uid);
    const deletions = shown.filter(({ resource }) => uids.includes(resource.metadata.uid));
    await deleteAll(session, deletions, timeoutMs);
    print("Take them out of Git too, or they will be applied again.");
    return "ok";
  },
});

/** The plan, its links and their Remotes, in the order of deletion. A link or Remote that others still use is kept. */
function deletionsFor(plan: Plan, plans: Plan[], allLinks: Link[], remotes: Remote[]): Deletion[] {
  const shared = plans.filter((it) => it.metadata.uid !== plan.metadata.uid).flatMap((it) => linksOf(it, allLinks));
  const links = linksOf(plan, allLinks).filter((link) => !shared.includes(link));
  const isOnlyOurs = ({ metadata }: Remote): boolean => {
    const users = allLinks.filter(({ spec }) => spec.remote === metadata.name);
    return users.length > 0 && users.every((link) => links.includes(link));
  };
  return [
    { kind: "FailoverPlan", resource: plan },
    ...links.map((resource): Deletion => ({ kind: "ReplicationLink", resource })),
    ...remotes.filter(isOnlyOurs).map((resource): Deletion => ({ kind: "Remote", resource })),
  ];
}

function labelOf({ kind, resource }: Deletion): string {
  return `${kind} ${resource.metadata.name}`;
}

async function liftFence(session: Session, plan: Plan, timeoutMs: number): Promise<void> {
  const edited = await edit(session, "FailoverPlan", plan, { spec: { released: true } });
  const tell = onChange(session.terminal.print);
  const otherwise = `Nothing is deleted yet. To go on: ${commandLine(session, "release", plan.metadata.name)}`;
  const last = await until(session, "FailoverPlan", edited, { timeoutMs, otherwise }, (now) => {
    if (!now.spec.released) throw new Failure("unhealthy", "Something has removed spec.released. Nothing was deleted.");
    if (isTrue(now, "Stalled")) return true;
    const ready = conditionOf(now, "Ready");
    tell(ready?.message);
    return hasReason(ready, "Released");
  });
  if (!isTrue(last, "Stalled")) return;
  // If spec.released stayed, the operator would lift the fence later, with nobody watching.
  if (!plan.spec.released) await edit(session, "FailoverPlan", last, { spec: { released: null } });
  throw new Failure("unhealthy", `The plan was not released. ${conditionOf(last, "Stalled")?.message}`);
}

async function deleteAll(session: Session, deletions: Deletion[], timeoutMs: number): Promise<void> {
  const { api, terminal } = session;
  // Every deletion is requested before any is awaited: once the plan is gone, a second run could not find the rest.
  for (const [index, { kind, resource }] of deletions.entries()) {
    await api.delete(kind, resource.metadata).catch((error: Error) => {
      const rest = deletions.slice(index).map(labelOf).join(", ");
      throw new Failure(session.stop.aborted ? "interrupted" : "error", `${error.message} Still to delete: ${rest}.`);
    });
  }
  for (const it of deletions) {
    const { metadata } = it.resource;
    const limit = {
      timeoutMs,
      otherwise: `${labelOf(it)} is still being deleted. Keep the operator until it is gone.`,
    };
    await poll(session, limit, async () =>
      (await api.get(it.kind, metadata))?.metadata.uid === metadata.uid ? undefined : true,
    );
    // The operator's Deleted Event names whatever it could not remove from the brokers and sites.
    const selector = `involvedObject.uid=${metadata.uid},reason=Deleted`;
    const [deletionMessage] = await api.list("Event", metadata.namespace, selector).catch(() => []);
    terminal.print(`${labelOf(it)} is deleted. ${deletionMessage?.message ?? ""}`.trimEnd());
  }
}
