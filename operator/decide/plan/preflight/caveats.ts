import { unique } from "../../../../common/collections.ts";
import { isPattern } from "../../../../common/patterns.ts";
import { listed, printable } from "../../../../common/text.ts";
import { MAX_LISTED, type PlanStatus } from "../../../../crds/schema/plan.ts";
import { reachesTopics } from "../../model/rights/application.ts";
import { readsOrWrites } from "../../model/rights/grants.ts";
import { rightsOn } from "../acls/fence-grants.ts";
import { leftOutOpenedBy } from "../acls/topic-grants.ts";
import { localTopicsOn } from "../scope.ts";
import { strimziCaveats } from "../strimzi/findings.ts";
import { type PlanView, servingSide, standbySide } from "../view.ts";
import { frozenAutoscalerCaveats } from "../workloads/autoscalers.ts";
import { isScaleFixedByPerson } from "../workloads/scaled-objects.ts";
import { describeWorkload, listedWorkloads, workloadsAt } from "../workloads/workloads.ts";
import { serviceObjection } from "./alias.ts";
import { leftDnsCaveats } from "./dns.ts";
import { idleWaivers } from "./risks.ts";
import { unfenceableApplications } from "./writers.ts";

/** The finders of caveats, in the order shown. The plan's own come first, since its links can have many. */
const CAVEATS: ((view: PlanView) => string[])[] = [
  writerCaveats,
  exposedTopicCaveats,
  spelledOutPrefixCaveats,
  idleWaiverCaveats,
  restartCaveats,
  autoscalerCaveats,
  frozenAutoscalerCaveats,
  aliasCaveats,
  leftDnsCaveats,
  copyingBackCaveats,
  nodeCaveats,
  strimziCaveats,
  ({ links }) => links.flatMap(({ caveats }) => caveats),
];

/** `status.caveats`: what a person should know before a move. Unlike a check or a risk, a caveat blocks nothing. */
export function shownCaveats(view: PlanView): PlanStatus["caveats"] {
  const caveats = unique(CAVEATS.flatMap((find) => find(view)));
  return caveats.length > 0 ? caveats.slice(0, MAX_LISTED).map((text) => printable(text)) : undefined;
}

function writerCaveats(view: PlanView): string[] {
  const writers = unfenceableApplications(view);
  return writers.length > 0 ? [`A move cannot stop ${listed(writers)}.`] : [];
}

/** Names the standby-local topics that a mirrored prefix would let the application into. */
function exposedTopicCaveats(view: PlanView): string[] {
  const prefixes = view.record.mirroredGrants.filter((it) => it.resource.endsWith("*") && readsOrWrites(it));
  const exposed = localTopicsOn(view, standbySide(view))
    .map(({ name }) => name)
    .filter((name) => prefixes.some((grant) => reachesTopics([name], grant)));
  return exposed.length > 0 ? [`A prefix would let the application into the standby's own ${listed(exposed)}.`] : [];
}

/** Names the prefixes that a move would replace with one grant for each topic, which serves no topic that is made later. */
function spelledOutPrefixCaveats(view: PlanView): string[] {
  const standby = standbySide(view);
  const prefixes =
    rightsOn(view, servingSide(view))?.fenceable.filter((it) => isPattern(it.resource) && !it.kind) ?? [];
  return prefixes.filter(readsOrWrites).flatMap((grant) => {
    const opened = leftOutOpenedBy(view, standby, grant);
    if (opened.length === 0) return [];
    return `After a move, ${grant.user} could use no new topic under ${grant.resource}, since that prefix would also open ${listed(opened, 3)} on ${standby.name}, which the plan leaves out. Grant the prefix after the move, or delete those there once you are sure that nothing in them is needed.`;
  });
}

function idleWaiverCaveats(view: PlanView): string[] {
  const idle = idleWaivers(view).map(({ reason, subject }) => `${reason} ${subject}`);
  return idle.length > 0 ? [`In spec.waive, ${listed(idle)} matches no present risk. Correct it, or remove it.`] : [];
}

function restartCaveats({ plan, pair }: PlanView): string[] {
  const withoutTemplate = pair
    .flatMap((side) => workloadsAt(plan.spec.producers, side))
    .filter(({ object }) => object && !object.spec?.template)
    .map(({ workload }) => describeWorkload(workload));
  if (withoutTemplate.length === 0) return [];
  const cure = "Restart it yourself after a move.";
  return [`A move cannot restart ${listed(unique(withoutTemplate))} through a pod template. ${cure}`];
}

function autoscalerCaveats(view: PlanView): string[] {
  if (listedWorkloads(view.plan).length === 0) return [];
  const standby = standbySide(view);
  const paused = workloadsAt(view.plan.spec.consumers, standby)
    .filter(({ workload }) => isScaleFixedByPerson(workload, standby))
    .map(
      ({ workload }) => `A move would not start ${describeWorkload(workload)}, whose ScaledObject someone has paused.`,
    );
  const unchecked = view.pair.flatMap(({ name, site }) =>
    Object.entries(site.value?.autoscalers ?? {}).flatMap(([kind, { unknown }]) =>
      unknown === undefined ? [] : [`The ${kind}s at the site of ${name} are not checked. ${unknown}`],
    ),
  );
  return [...paused, ...unchecked];
}

function aliasCaveats(view: PlanView): string[] {
  const objection = serviceObjection(view);
  if (!objection || objection.reason === "CheckingCertificate") return [];
  return [`Only clients that read the alias's ConfigMap would follow, not those of its Service: ${objection.message}`];
}

function nodeCaveats({ pair }: PlanView): string[] {
  return pair.flatMap(({ name, facts }) =>
    facts?.info.indispensableNode
      ? [`A forced move to ${name} would need one node. ${facts.info.indispensableNode}`]
      : [],
  );
}

function copyingBackCaveats(view: PlanView): string[] {
  const { name, facts } = servingSide(view);
  if (!facts?.writerIdObstacle || !view.links.some(({ copiesRecords }) => copiesRecords)) return [];
  return [
    `Whether records could be copied back to ${name} after a move could not be tested: ${facts.writerIdObstacle}`,
  ];
}
