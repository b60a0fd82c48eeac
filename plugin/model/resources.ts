import { listed } from "../../common/text.ts";
import { type Condition, DISPUTED, type Resource, WATCHING } from "../../crds/schema/common.ts";
import type { Link } from "../../crds/schema/link.ts";
import { linkNamesOf, type Move, type Plan } from "../../crds/schema/plan.ts";
import { Failure } from "../cli/exit.ts";

export function isObserved({ metadata, status }: Resource): boolean {
  return (status?.observedGeneration ?? -1) >= (metadata.generation ?? 0);
}

/** As last written, whichever generation it describes. */
export function lastCondition({ status }: Resource, type: string): Condition | undefined {
  return status?.conditions?.find((it) => it.type === type);
}

/** Only if it describes the present spec. */
export function conditionOf(resource: Resource, type: string): Condition | undefined {
  return isObserved(resource) ? lastCondition(resource, type) : undefined;
}

export function holds(resource: Resource, type: string): boolean {
  return conditionOf(resource, type)?.status === "True";
}

/** Whether the install that wrote its status may not act on it. */
export function isWatched(resource: Resource): boolean {
  return [WATCHING, DISPUTED].includes(lastCondition(resource, "Ready")?.reason ?? "");
}

/** A move stays in the status while steps are owed, but from Protect on the new side serves. */
export function moveUnderWay({ status }: Plan): Move | undefined {
  return status?.move?.steps.some(({ name }) => name === "Protect") ? undefined : status?.move;
}

export function linksOf(plan: Plan, links: Link[]): Link[] {
  const names = linkNamesOf(plan);
  return links.filter(
    ({ metadata }) => metadata.namespace === plan.metadata.namespace && names.includes(metadata.name),
  );
}

/** The one named, or the only one. `where` is like "in namespace dr". */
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
