import { isDefined, unique } from "../../common/collections.ts";
import type { ConditionType } from "../../crds/reasons.ts";
import { ZONE_RESILIENT } from "../../crds/schema/cluster.ts";
import type { Condition, Resource } from "../../crds/schema/common.ts";
import type { Link } from "../../crds/schema/link.ts";
import { decodeDirection, type LinkMode, type LinkStatus } from "../../crds/schema/link-status.ts";
import { linkNamesOf, type Move, type Plan, type PlanStatus } from "../../crds/schema/plan.ts";
import { staleness } from "./liveness.ts";
import { hasReason, lastCondition, linksOf, moveUnderWay } from "./resources.ts";
import type { Snapshot } from "./snapshot.ts";

export type Health =
  "protected" | "notProtected" | "restored" | "notRestored" | "moving" | "released" | "watching" | "stale";
export type ConditionReport = Pick<Condition, "type" | "status" | "reason" | "message">;

export interface SideReport {
  name: string;
  role: "active" | "standby" | "replica" | "archive" | "target" | "unknown";
  driver?: string;
  region?: string;
  ready?: ConditionReport;
  zoneResilient?: ConditionReport;
  siteLoginFresh?: ConditionReport;
}

export type LinkReport = Omit<LinkStatus, "drills" | "enforced"> & { name: string; conditions: ConditionReport[] };

/**
 * A plan with all that it depends on, or a link that is in no plan. Every command that describes a plan renders one.
 * `status -o json` prints it as it is, so its field names are part of the plugin's interface.
 */
export interface Report
  extends Pick<PlanStatus, "active" | "epoch" | "owed" | "checks" | "risks" | "unfenceable" | "conflicts"> {
  kind: "FailoverPlan" | "ReplicationLink";
  namespace: string;
  name: string;
  health: Health;
  /** Why the other fields may be out of date. Empty if they can be believed. */
  stale: string[];
  /** What could not be learned. */
  unknown: string[];
  ready?: ConditionReport;
  failoverReady?: ConditionReport;
  /** What to know before a move. No caveat blocks one. */
  caveats: string[];
  /** Set for a link that is a restore. */
  restore?: Link["spec"]["restore"];
  /** A move whose destination does not serve yet. */
  move?: Move;
  sides: SideReport[];
  remotes: { name: string; ready?: ConditionReport }[];
  links: LinkReport[];
}

/** The part of a report that comes from the links, Remotes and Clusters that its subject depends on. */
type Dependencies = Pick<Report, "stale" | "unknown" | "sides" | "remotes" | "links">;

const TARGET_ROLES: Record<LinkMode, SideReport["role"]> = {
  standby: "standby",
  metadataOnly: "standby",
  readReplica: "replica",
  activeActive: "active",
};

/** A report for each plan, and then for each link that is in no plan. */
export function reportsOf(snapshot: Snapshot): Report[] {
  const planned = snapshot.plans.flatMap((plan) => linksOf(plan, snapshot.links));
  return [
    ...snapshot.plans.map((plan) => planReport(snapshot, plan)),
    ...snapshot.links.filter((link) => !planned.includes(link)).map((link) => loneLinkReport(snapshot, link)),
  ];
}

export function planReport(snapshot: Snapshot, plan: Plan): Report {
  const { namespace, name } = plan.metadata;
  const { active, epoch, clusters, owed, checks, risks, caveats = [], unfenceable, conflicts } = plan.status ?? {};
  const links = linksOf(plan, snapshot.links);
  const dependencies = dependenciesOf(snapshot, ["FailoverPlan", plan], links, clusters, active);
  const missingLinks = linkNamesOf(plan).filter((it) => !links.some(({ metadata }) => metadata.name === it));
  return {
    kind: "FailoverPlan",
    namespace,
    name,
    health: planHealth(plan, dependencies, missingLinks),
    active,
    epoch,
    ready: conditionReport(plan, "Ready"),
    failoverReady: conditionReport(plan, "FailoverReady"),
    move: moveUnderWay(plan),
    owed,
    ...dependencies,
    unknown: [...dependencies.unknown, ...missingLinks.map((it) => `ReplicationLink ${it} was not found.`)],
    checks,
    risks,
    caveats,
    unfenceable,
    conflicts,
  };
}

function planHealth(plan: Plan, { stale, sides, links }: Dependencies, missingLinks: string[]): Health {
  const ready = lastCondition(plan, "Ready");
  if (stale.length > 0) return "stale";
  if (hasReason(ready, "Watching")) return "watching";
  if (moveUnderWay(plan)) return "moving";
  if (hasReason(ready, "Released")) return "released";
  // Each resource's status is written on its own, so a Cluster or a link may know of a fault before the plan does.
  const isRecovering = links.some(({ records }) => records?.waiting);
  if (missingLinks.length > 0 || sides.some(isDown) || isRecovering) return "notProtected";
  return wereAllTrue(plan, "Ready", "FailoverReady") ? "protected" : "notProtected";
}

function loneLinkReport(snapshot: Snapshot, link: Link): Report {
  const { namespace, name } = link.metadata;
  const active = decodeDirection(link.status?.direction)?.from;
  const dependencies = dependenciesOf(snapshot, ["ReplicationLink", link], [link], undefined, active);
  const health = loneLinkHealth(link, dependencies);
  const ready = conditionReport(link, "Ready");
  const { restore } = link.spec;
  return { kind: "ReplicationLink", namespace, name, health, active, ready, restore, caveats: [], ...dependencies };
}

function loneLinkHealth(link: Link, { stale, sides }: Dependencies): Health {
  if (stale.length > 0) return "stale";
  if (hasReason(lastCondition(link, "Ready"), "Watching")) return "watching";
  if (link.spec.restore) return link.status?.state === "restored" ? "restored" : "notRestored";
  if (sides.some(isDown) || link.status?.records?.waiting) return "notProtected";
  return wereAllTrue(link, "Ready", "RecoveryPointMet") ? "protected" : "notProtected";
}

function wereAllTrue(resource: Resource, ...types: ConditionType[]): boolean {
  return types.every((type) => lastCondition(resource, type)?.status === "True");
}

/** Whether a link is meant to copy no records, so that an absent lag is not a failure to measure it. */
export function hasNoLag(status: Pick<LinkStatus, "state"> | undefined): boolean {
  return status?.state === "metadataOnly" || status?.state === "restored";
}

/** A side whose Cluster could not be read is unknown, and not down. */
export function isDown(side: SideReport | undefined): boolean {
  return side?.ready?.status === "False";
}

/** `clusterNames` is absent for a lone link, and for a plan that has not started. The Remote's are then used. */
function dependenciesOf(
  snapshot: Snapshot,
  [kind, subject]: [Report["kind"], Resource],
  links: Link[],
  clusterNames: string[] | undefined,
  active: string | undefined,
): Dependencies {
  const lookUp = <R extends Resource>(all: R[], name: string): { name: string; found: R | undefined } => ({
    name,
    found: all.find(({ metadata }) => metadata.namespace === subject.metadata.namespace && metadata.name === name),
  });
  const remotes = unique(links.map(({ spec }) => spec.remote)).map((name) => lookUp(snapshot.remotes, name));
  const sideNames = clusterNames ?? remotes[0]?.found?.spec.clusters ?? [];
  const sides = sideNames.map((name) => lookUp(snapshot.clusters, name));
  const stale = [
    snapshot.operator.message,
    staleness(kind, subject, snapshot.nowMs),
    ...links.map((link) => staleness("ReplicationLink", link, snapshot.nowMs)),
    ...sides.map(({ found }) => found && staleness("Cluster", found, snapshot.nowMs)),
    ...remotes.map(({ found }) => found && staleness("Remote", found, snapshot.nowMs)),
  ];
  const unmeasured = links.filter(
    ({ spec, status }) => status?.lagRecords === undefined && !hasNoLag(status) && !spec.restore,
  );
  return {
    stale: unique(stale.filter(isDefined)),
    unknown: [
      ...snapshot.unread,
      ...sides.filter(({ found }) => !found).map(({ name }) => `Cluster ${name} was not found.`),
      ...remotes.filter(({ found }) => !found).map(({ name }) => `Remote ${name} was not found.`),
      ...unmeasured.map(({ metadata }) => `The lag of ${metadata.name} cannot be measured now.`),
    ],
    sides: sides.map(({ name, found }) => ({
      name,
      role: roleOf(name, active, links[0]),
      driver: found?.spec.driver,
      region: found?.spec.region,
      ready: found && conditionReport(found, "Ready"),
      zoneResilient: found && conditionReport(found, ZONE_RESILIENT),
      siteLoginFresh: found && conditionReport(found, "SiteLoginFresh"),
    })),
    remotes: remotes.map(({ name, found }) => ({ name, ready: found && conditionReport(found, "Ready") })),
    links: links.map(linkReport),
  };
}

function roleOf(side: string, active: string | undefined, link: Link | undefined): SideReport["role"] {
  if (link?.spec.restore) return side === link.spec.source ? "archive" : "target";
  if (active === undefined) return "unknown";
  return side === active ? "active" : TARGET_ROLES[link?.status?.mode ?? "standby"];
}

function linkReport({ metadata, status }: Link): LinkReport {
  const {
    drills: _drills,
    enforced: _enforced,
    observedGeneration: _generation,
    conditions = [],
    ...figures
  } = status ?? {};
  // Reconciling and Stalled are for GitOps tools, and only repeat Ready.
  const shown = conditions.filter(({ type }) => type !== "Reconciling" && type !== "Stalled");
  return { name: metadata.name, ...figures, conditions: shown.map(withoutTimes) };
}

function conditionReport(resource: Resource, type: ConditionType): ConditionReport | undefined {
  const condition = lastCondition(resource, type);
  return condition && withoutTimes(condition);
}

function withoutTimes({ type, status, reason, message }: Condition): ConditionReport {
  return { type, status, reason, message };
}
