import { isDefined, unique } from "../../common/collections.ts";
import { ZONE_RESILIENT } from "../../crds/schema/cluster.ts";
import { type Condition, type Resource, WATCHING } from "../../crds/schema/common.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { LinkMode, LinkStatus } from "../../crds/schema/link-status.ts";
import { linkNamesOf, type Move, type Plan, type PlanStatus } from "../../crds/schema/plan.ts";
import type { Seen } from "../cluster/observe.ts";
import { staleness } from "./liveness.ts";
import { lastCondition, linksOf, moveUnderWay } from "./resources.ts";

export type Health = "protected" | "notProtected" | "restored" | "moving" | "released" | "watching" | "stale";
export type Verdict = Pick<Condition, "type" | "status" | "reason" | "message">;

export interface SideReport {
  name: string;
  role: "active" | "standby" | "replica" | "unknown";
  driver?: string;
  region?: string;
  ready?: Verdict;
  zoneResilient?: Verdict;
}

export type LinkReport = Omit<LinkStatus, "drills"> & { name: string; conditions: Verdict[] };

/** A plan with all that it depends on, or a link that is in no plan. This is what `status -o json` prints. */
export interface Report
  extends Pick<PlanStatus, "active" | "epoch" | "owed" | "checks" | "risks" | "unfenceable" | "conflicts"> {
  kind: "FailoverPlan" | "ReplicationLink";
  namespace: string;
  name: string;
  health: Health;
  /** Why the rest may not be the present. */
  stale: string[];
  /** What could not be learned. */
  unknown: string[];
  ready?: Verdict;
  failoverReady?: Verdict;
  /** What to know before a move. */
  caveats: string[];
  move?: Move;
  sides: SideReport[];
  remotes: { name: string; ready?: Verdict }[];
  links: LinkReport[];
}

const TARGET_ROLES: Record<LinkMode, SideReport["role"]> = {
  standby: "standby",
  metadataOnly: "standby",
  readReplica: "replica",
  activeActive: "active",
};

export function reportsOf(seen: Seen): Report[] {
  const planned = seen.plans.flatMap((plan) => linksOf(plan, seen.links));
  return [
    ...seen.plans.map((plan) => planReport(seen, plan)),
    ...seen.links.filter((link) => !planned.includes(link)).map((link) => linkReport(seen, link)),
  ];
}

export function planReport(seen: Seen, plan: Plan): Report {
  const { namespace, name } = plan.metadata;
  const { active, epoch, clusters, owed, checks, risks, caveats = [], unfenceable, conflicts } = plan.status ?? {};
  const links = linksOf(plan, seen.links);
  const around = surroundings(seen, ["FailoverPlan", plan], links, clusters, active);
  const absent = linkNamesOf(plan).filter((it) => !links.some(({ metadata }) => metadata.name === it));
  const ready = verdict(plan, "Ready");
  const failoverReady = verdict(plan, "FailoverReady");
  const move = moveUnderWay(plan);

  const whole = absent.length === 0 && !around.sides.some(isDown);
  let health: Health = "notProtected";
  if (around.stale.length > 0) health = "stale";
  else if (ready?.reason === WATCHING) health = "watching";
  else if (move) health = "moving";
  else if (ready?.reason === "Released") health = "released";
  else if (ready?.status === "True" && failoverReady?.status === "True" && whole) health = "protected";
  return {
    ...{ kind: "FailoverPlan", namespace, name, health, active, epoch, ready, failoverReady, move, owed },
    ...around,
    unknown: [...around.unknown, ...absent.map((it) => `ReplicationLink ${it} was not found.`)],
    checks,
    risks,
    caveats,
    unfenceable,
    conflicts,
  };
}

/** Whether it is meant to be copying nothing. */
export function hasNoLag(status: Pick<LinkStatus, "state"> | undefined): boolean {
  return status?.state === "metadataOnly" || status?.state === "restored";
}

export function isDown(side: SideReport | undefined): boolean {
  return side?.ready?.status === "False";
}

function linkReport(seen: Seen, link: Link): Report {
  const { namespace, name } = link.metadata;
  const active = link.status?.direction?.split(" ")[0];
  const around = surroundings(seen, ["ReplicationLink", link], [link], undefined, active);
  const copying = ["Ready", "RecoveryPointMet"].every((type) => verdict(link, type)?.status === "True");
  let health: Health = copying && !around.sides.some(isDown) ? "protected" : "notProtected";
  if (link.status?.state === "restored") health = "restored";
  if (verdict(link, "Ready")?.reason === WATCHING) health = "watching";
  if (around.stale.length > 0) health = "stale";
  return {
    kind: "ReplicationLink",
    namespace,
    name,
    health,
    active,
    ready: verdict(link, "Ready"),
    caveats: [],
    ...around,
  };
}

function surroundings(
  seen: Seen,
  [kind, subject]: [string, Resource],
  links: Link[],
  pair: string[] | undefined,
  active: string | undefined,
): Pick<Report, "stale" | "unknown" | "sides" | "remotes" | "links"> {
  const lookUp = <R extends Resource>(all: R[], name: string): { name: string; found: R | undefined } => ({
    name,
    found: all.find(({ metadata }) => metadata.namespace === subject.metadata.namespace && metadata.name === name),
  });
  const remotes = unique(links.map(({ spec }) => spec.remote)).map((name) => lookUp(seen.remotes, name));
  const sides = (pair ?? remotes[0]?.found?.spec.clusters ?? []).map((name) => lookUp(seen.clusters, name));
  const stale = [
    seen.operator.message,
    staleness(kind, subject, seen.nowMs),
    ...links.map((link) => staleness("ReplicationLink", link, seen.nowMs)),
    ...sides.map(({ found }) => found && staleness("Cluster", found, seen.nowMs)),
    ...remotes.map(({ found }) => found && staleness("Remote", found, seen.nowMs)),
  ];
  return {
    stale: unique(stale.filter(isDefined)),
    unknown: [
      ...seen.unread,
      ...sides.filter(({ found }) => !found).map(({ name }) => `Cluster ${name} was not found.`),
      ...remotes.filter(({ found }) => !found).map(({ name }) => `Remote ${name} was not found.`),
      ...links
        .filter(({ status }) => status?.lagRecords === undefined && !hasNoLag(status))
        .map(({ metadata }) => `The lag of ${metadata.name} cannot be measured now.`),
    ],
    sides: sides.map(({ name, found }) => ({
      name,
      role:
        active === undefined
          ? "unknown"
          : name === active
            ? "active"
            : TARGET_ROLES[links[0]?.status?.mode ?? "standby"],
      driver: found?.spec.driver,
      region: found?.spec.region,
      ready: found && verdict(found, "Ready"),
      zoneResilient: found && verdict(found, ZONE_RESILIENT),
    })),
    remotes: remotes.map(({ name, found }) => ({ name, ready: found && verdict(found, "Ready") })),
    links: links.map(({ metadata, status }) => {
      const { drills: _drills, observedGeneration: _generation, conditions = [], ...figures } = status ?? {};
      const findings = conditions.filter(({ type }) => type !== "Reconciling" && type !== "Stalled");
      return { name: metadata.name, ...figures, conditions: findings.map(verdictOf) };
    }),
  };
}

function verdict(resource: Resource, type: string): Verdict | undefined {
  const condition = lastCondition(resource, type);
  return condition && verdictOf(condition);
}

function verdictOf({ type, status, reason, message }: Condition): Verdict {
  return { type, status, reason, message };
}
