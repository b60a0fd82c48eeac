import { listed } from "../../common/text.ts";
import type { ConditionType, Reason } from "../../crds/reasons.ts";
import type { Condition, Resource } from "../../crds/schema/common.ts";
import type { Link } from "../../crds/schema/link.ts";
import { linkNamesOf, type Move, type Plan } from "../../crds/schema/plan.ts";
import { Failure } from "../cli/exit.ts";

/** Whether the status describes the present spec. A resource that the operator has never seen has no such status. */
export function isObserved({ metadata, status }: Resource): boolean {
  return (status?.observedGeneration ?? -1) >= (metadata.generation ?? 0);
}

/** A condition as it was last written, even if the spec has changed since. */
export function lastCondition({ status }: Resource, type: ConditionType): Condition | undefined {
  return status?.conditions?.find((it) => it.type === type);
}

/** A condition, unless the spec has changed since it was written. */
export function conditionOf(resource: Resource, type: ConditionType): Condition | undefined {
  return isObserved(resource) ? lastCondition(resource, type) : undefined;
}

export function isTrue(resource: Resource, type: ConditionType): boolean {
  return conditionOf(resource, type)?.status === "True";
}

/** A stored reason is any string. Comparing it here has the compiler check the spelling of `reasons`. */
export function hasReason(condition: { reason: string } | undefined, ...reasons: Reason[]): boolean {
  return reasons.some((reason) => reason === condition?.reason);
}

/** Whether this install only watches the resource, because another install is in charge or claims to be. */
export function isWatched(resource: Resource): boolean {
  return hasReason(lastCondition(resource, "Ready"), "Watching", "OwnersDisagree");
}

/** A move stays in the status while any step is pending. For its user it is over once it reaches Protect. */
export function moveUnderWay({ status }: Plan): Move | undefined {
  return status?.move?.steps.some(({ name }) => name === "Protect") ? undefined : status?.move;
}

export function linksOf(plan: Plan, links: Link[]): Link[] {
  const names = linkNamesOf(plan);
  return links.filter(
    ({ metadata }) => metadata.namespace === plan.metadata.namespace && names.includes(metadata.name),
  );
}

/** The resource with this name or, without a name, the only one. `where` is for messages, like "in namespace dr". */
export function pick<R extends Resource>(kind: string, all: R[], name: string | undefined, where: string): R {
  const [found, ...more] = all.filter(({ metadata }) => name === undefined || metadata.name === name);
  const names = listed(
    all.map(({ metadata }) => metadata.name),
    20,
  );
  if (found && more.length === 0) return found;
  if (found) throw new Failure("usage", `Name the ${kind}. There are several ${where}: ${names}.`);
  const others = all.length > 0 ? `There is: ${names}.` : "Check --namespace and --context.";
  throw new Failure("error", `There is no ${kind}${name === undefined ? "" : ` ${name}`} ${where}. ${others}`);
}
