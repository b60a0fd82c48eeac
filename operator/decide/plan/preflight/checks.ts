import { listed } from "../../../../common/text.ts";
import type { PlanStatus } from "../../../../crds/schema/plan.ts";
import { directionWorks } from "../../credentials/generations.ts";
import { modeOf } from "../../link/modes/modes.ts";
import { rebuiltWhileServing } from "../../link/reversal/rebuilt.ts";
import { type Outcome, stalled, waiting } from "../../model/conditions.ts";
import { clientObjection, someoneCouldWrite } from "../acls/clients.ts";
import { aliasAt, aliasIsAdopted, aliasIsFree } from "../alias/alias.ts";
import { aliasReachesStandby } from "../alias/reach.ts";
import { unknownCluster, unknownSide } from "../members.ts";
import { abandonedMove, startsBehind } from "../succession/superseded.ts";
import {
  describeWorkload,
  isFenced,
  type PlanView,
  runningConsumers,
  servingSide,
  sharedConsumer,
  standbySide,
  workloadsAt,
} from "../view.ts";
import { autoscalersAreUnlisted, autoscalersCanBeHeld, heldWorkloads, pausesFor } from "../workloads/autoscalers.ts";
import { listedWorkloads, unusableAt, workloadsAreUsable } from "../workloads/workloads.ts";
import { unfenceableUser } from "./fenceable.ts";
import { openRisk } from "./risks.ts";
import { superuserNote } from "./unfenceable.ts";

/** Copying the lag is part of the write pause. */
const MAX_DRAIN_SECONDS = 5;
/** So is setting the positions. */
const SLOW_POSITIONS = ["FollowingBehind", "PositionsFailing"];

/** The first objection, if there is one. It says what is wrong and what to do. */
type Check = (view: PlanView) => Outcome | undefined;

function firstOf<T>(items: readonly T[], check: (item: T) => Outcome | undefined): Outcome | undefined {
  return items.map(check).find(Boolean);
}

const standbyAnswers: Check = (view) => {
  const { problem } = standbySide(view);
  return problem && waiting("StandbyUnreachable", problem.message);
};

const servingSideAnswers: Check = (view) => {
  const { name, problem } = servingSide(view);
  const forced = `If ${name} is lost, set active: ${standbySide(view).name}, epoch: ${Math.max(view.record.epoch, view.plan.spec.epoch) + 1}, presumeLost: ${name}.`;
  return problem ? waiting("ActiveUnreachable", `${problem.message} ${forced}`) : servingSideIsWhole(view);
};

const servingSideIsWhole: Check = ({ links, pair }) =>
  firstOf(links, ({ journal: { record } }) => record && rebuiltWhileServing(record, pair));

const sitesAnswer: Check = (view) =>
  firstOf(view.pair, (side) => {
    const known =
      aliasAt(view, side).known &&
      workloadsAt(listedWorkloads(view.plan), side).every(
        ({ workload, object }) => object !== undefined || unusableAt([workload], side),
      );
    return known
      ? undefined
      : waiting("SiteUnreachable", side.site.unknown ?? `The site of ${side.name} is being read.`);
  });

const namesAreKnown: Check = ({ pair, plan }) =>
  unknownSide(pair, plan.spec) ??
  firstOf(listedWorkloads(plan), (it) => unknownCluster(pair, `The cluster of ${describeWorkload(it)}`, it.cluster));

const linksHaveJoined: Check = (view) =>
  view.absent[0]?.problem ??
  firstOf(view.links, ({ seen: { link }, journal: { record }, outcome }) => {
    const name = `ReplicationLink ${link.metadata.name}`;
    if (!record) return { ...outcome, reason: "LinkNotReady", message: `${name} has not started. ${outcome.message}` };
    if (view.record.links.includes(link.metadata.name) || record.serving === view.record.serving) return undefined;
    return stalled(
      "ActiveIsNotSource",
      `${name} copies from ${record.serving}, so a new plan must start with active: ${record.serving}.`,
    );
  });

const workloadsAreDistinct: Check = (view) => {
  const shared = sharedConsumer(view);
  const cure = "Give each Cluster its own site, or list one consumer for each side with `cluster`.";
  return shared && stalled("WorkloadOnBothSides", `${describeWorkload(shared)} would be both sides' consumer. ${cure}`);
};

const workloadsExist: Check = ({ plan: { spec }, pair }) => {
  const missing = [
    ...pair.flatMap((side) =>
      workloadsAt(spec.consumers, side)
        .filter(({ object }) => object === null)
        .map(({ workload }) => `${describeWorkload(workload)} at the site of ${side.name}`),
    ),
    ...(spec.producers ?? [])
      .filter((workload) => pair.every((side) => workloadsAt([workload], side).every(({ object }) => object === null)))
      .map((workload) => `${describeWorkload(workload)} at either site`),
  ];
  return missing.length > 0
    ? waiting(
        "WorkloadMissing",
        `There is no ${listed(missing)}. Deploy it, with zero replicas if it is the standby's consumer.`,
      )
    : undefined;
};

const linksAreHealthy: Check = (view) =>
  firstOf(view.links, ({ seen, outcome, findings, status }) => {
    const name = `ReplicationLink ${seen.link.metadata.name}`;
    if (outcome.state !== "ready") return waiting("LinkNotReady", `${name}: ${outcome.message}`);
    if (!modeOf(seen.link).copies) return undefined;
    const lag = findings.find(({ type }) => type === "RecoveryPointMet");
    if (!lag?.holds) return waiting("StandbyBehind", `${name}: ${lag?.message}`);
    const { lagRecords = 0, lagSeconds = 0, capacity } = status;
    if ((capacity ? lagRecords / capacity : lagSeconds) > MAX_DRAIN_SECONDS) {
      const message = `${name} is ${lagRecords} records behind, and writes would pause until they were copied. Let it catch up.`;
      return waiting("StandbyBehind", message);
    }
    const retention = findings.find(({ reason }) => reason === "TargetRetentionShort");
    if (retention) return waiting(retention.reason, `${name}: ${retention.message}`);
    const following = findings.find(({ type, reason }) => type === "FollowingAcks" && SLOW_POSITIONS.includes(reason));
    if (following) return waiting(following.reason, `${name}: ${following.message}`);
    if (status.records?.waiting)
      return waiting("RecordsStranded", `${name} is still delivering ${status.records.waiting} stranded records.`);
    const back = standbySide(view).name;
    return directionWorks(view.pair, seen.credentials, back)
      ? undefined
      : waiting(
          "ReverseCredentialFailing",
          `Remote ${seen.link.spec.remote} has no working user to copy from ${back}.`,
        );
  });

const standbyIsFenced: Check = (view) => {
  const standby = standbySide(view);
  const loose = [...runningConsumers(view, standby), ...pausesFor(view, standby, heldWorkloads(view, standby))];
  if (isFenced(view, standby) && loose.length === 0) return undefined;
  return waiting("StandbyNotHeld", `The application is not yet kept off ${standby.name}.`);
};

const clientsCanMove: Check = (view) => firstOf(view.clients, (client) => clientObjection(view, client));

const fenceIsPossible: Check = ({ plan, pair }) =>
  firstOf(plan.spec.fence === "rights" ? pair : [], ({ name, facts }) => {
    const why = facts?.info.cannotManage?.rights;
    const cure = "To have a move stop the producers instead, list them and set fence: workloads.";
    return why === undefined ? undefined : stalled("CannotFence", `No rights can be taken on ${name}. ${why} ${cure}`);
  });

const standbyIsQuiet: Check = (view) => {
  const standby = standbySide(view);
  const running = runningConsumers(view, standby).map(({ workload }) => describeWorkload(workload));
  if (running.length === 0 || view.plan.spec.adopt) return undefined;
  const message = `${listed(running)} is running at the site of ${standby.name}, the standby. Scale it to zero, or set spec.adopt to true to have that done.`;
  return stalled("StandbyHasConsumers", message);
};

const linksCanMove: Check = ({ absent }) => absent.find(({ problem }) => problem.state === "stalled")?.problem;

const bothAnswer: Check = ({ pair }) => pair.find(({ problem }) => problem)?.problem;

/** A first apply never harms production. */
export function firstApplyObjection(view: PlanView): Outcome | undefined {
  const checks = [
    linksCanMove,
    namesAreKnown,
    bothAnswer,
    fenceIsPossible,
    startsBehind,
    linksHaveJoined,
    abandonedMove,
    sitesAnswer,
    workloadsAreUsable,
    workloadsAreDistinct,
    aliasIsFree,
    standbyIsQuiet,
  ];
  return firstOf(checks, (check) => check(view));
}

/** What needs a person, whether or not a move is wanted. */
export function misconfiguration(view: PlanView): Outcome | undefined {
  return [servingSideIsWhole, namesAreKnown, linksHaveJoined, workloadsAreDistinct, aliasIsFree]
    .map((check) => check(view))
    .find((it) => it?.state === "stalled");
}

type Checks = NonNullable<PlanStatus["checks"]>;

interface PreflightCheck {
  name: string;
  check: Check;
  needs?: Check[];
  /** Whether the check could not see everything. It is then listed only if it fails. */
  isPartial?(view: PlanView): boolean;
  /** What is still worth knowing when the check passes. */
  note?(view: PlanView): string | undefined;
}

const brokersAnswer = [standbyAnswers, servingSideAnswers];

/**
 * In the order in which they should be cured. One whose `needs`, which come before it, fail has nothing to judge by.
 */
const PREFLIGHT: PreflightCheck[] = [
  { name: "The standby answers", check: standbyAnswers },
  { name: "The serving side answers", check: servingSideAnswers },
  { name: "Both sites answer", check: sitesAnswer },
  { name: "The workloads can be scaled", check: workloadsAreUsable, needs: [sitesAnswer] },
  { name: "The plan names known clusters", check: namesAreKnown },
  {
    name: "Writers can be fenced",
    check: (view) => fenceIsPossible(view) ?? unfenceableUser(view),
    needs: brokersAnswer,
    note: superuserNote,
  },
  { name: "Every link has joined", check: linksHaveJoined },
  { name: "Each side has its own consumers", check: workloadsAreDistinct, needs: [sitesAnswer] },
  { name: "The alias is the plan's", check: (view) => aliasIsFree(view) ?? aliasIsAdopted(view), needs: [sitesAnswer] },
  { name: "The workloads exist", check: workloadsExist, needs: [sitesAnswer] },
  {
    name: "The autoscalers can be held",
    check: autoscalersCanBeHeld,
    needs: [sitesAnswer],
    isPartial: autoscalersAreUnlisted,
  },
  { name: "The alias would reach the standby", check: aliasReachesStandby, needs: [...brokersAnswer, sitesAnswer] },
  { name: "The clients can log in on the standby", check: clientsCanMove, needs: [standbyAnswers] },
  { name: "Someone could write after a move", check: someoneCouldWrite, needs: brokersAnswer },
  { name: "The standby is held", check: standbyIsFenced, needs: [standbyAnswers, sitesAnswer] },
  { name: "The links are healthy and caught up", check: linksAreHealthy, needs: brokersAnswer },
  { name: "A move would give a right result", check: openRisk, needs: brokersAnswer },
];

/** `objection` is why a planned move would not work now. */
export function preflight(view: PlanView): { checks: Checks; objection: Outcome | undefined } {
  const failed = new Map<Check, Outcome>();
  const checks = PREFLIGHT.flatMap(({ name, check, needs = [], isPartial, note }): Checks => {
    if (needs.some((needed) => failed.has(needed))) return [{ name, result: "unknown" }];
    const objection = check(view);
    if (!objection) return isPartial?.(view) ? [] : [{ name, result: "pass", message: note?.(view) }];
    failed.set(check, objection);
    return [{ name, result: "fail", message: objection.message }];
  });
  const [objection] = failed.values();
  return { checks, objection };
}
