import type { Grant } from "../../../../brokers/api/access.ts";
import { type Entries, entryValue } from "../../../../brokers/api/journal.ts";
import { getOrCreate } from "../../../../common/collections.ts";
import { memoize } from "../../../../common/memoize.ts";
import { keyOf } from "../../../../kube/paths.ts";
import { movesWith } from "../../model/rights/application.ts";
import { isOnTopics } from "../../model/rights/grants.ts";
import { itemsOn, type PlanRecord, planRecordSchema, scalesToRestore, withItemsOn } from "../record.ts";
import { planScope } from "../scope.ts";
import type { PlanView } from "../view.ts";

interface NamedPlan {
  /** As `namespace/name`. */
  name: string;
  record: PlanRecord;
}

const plansIn = memoize((control: Entries): NamedPlan[] =>
  [...control.values()].flatMap((entry) => {
    const record = entry.key.startsWith("plan/") ? entryValue(entry, planRecordSchema) : undefined;
    return record ? [{ name: entry.key.slice("plan/".length), record }] : [];
  }),
);

// Every decision asks which plans have its links, and a cluster may have a thousand plans.
const plansByLink = memoize((control: Entries) => {
  const byLink = new Map<string, NamedPlan[]>();
  for (const plan of plansIn(control))
    for (const link of plan.record.links) getOrCreate(byLink, link, (): NamedPlan[] => []).push(plan);
  return byLink;
});

/** The namespace's other plans, deleted or not. With `links`, only those that have one of these. */
function journalledPlans({ pair, plan }: PlanView, links?: string[]): NamedPlan[] {
  const [namespace, own] = [`${plan.metadata.namespace}/`, keyOf(plan)];
  const wantedIn = (control: Entries): NamedPlan[] =>
    links ? links.flatMap((link) => plansByLink(control).get(link) ?? []) : plansIn(control);
  const [first = [], second = []] = pair.map(({ facts }) => facts && wantedIn(facts.control));
  return first.concat(second).filter(({ name }) => name !== own && name.startsWith(namespace));
}

/** The records of `journalledPlans`, with the highest epoch first. */
export function otherPlans(view: PlanView, links?: string[]): PlanRecord[] {
  return journalledPlans(view, links)
    .map(({ record }) => record)
    .sort((left, right) => right.epoch - left.epoch);
}

/** The plans whose links all belong to this plan now, so that no other will lift the pauses that they left. */
export function replacedPlans(view: PlanView): string[] {
  return journalledPlans(view)
    .filter(({ record: { links } }) => links.length > 0 && links.every((name) => view.record.links.includes(name)))
    .map(({ name }) => name);
}

/** The plan that had a new plan's links, or its topics, before. */
export function predecessorOf(view: PlanView): PlanRecord | undefined {
  const topics = planScope(view);
  const names = view.links.map(({ name }) => name);
  return otherPlans(view).find(
    ({ links, suspendedGrants }) =>
      links.some((name) => names.includes(name)) ||
      suspendedGrants.some(({ items }) => items.some((grant) => isOnTopics(topics, grant))),
  );
}

/**
 * The plan's record with what it takes over from a predecessor, as when a plan is renamed. This plan must restore the
 * grants that the predecessor suspended on its topics, and start the workloads that the predecessor stopped. When
 * a rename is reverted, the predecessor is the plan that had replaced this one.
 */
export function inherit(view: PlanView, predecessor: PlanRecord | undefined): PlanRecord {
  const { record, pair } = view;
  if (!predecessor) return record;
  const topics = planScope(view);
  const isOurs = (grant: Grant): boolean => movesWith(topics, grant);
  const suspendedGrants = pair.reduce(
    (all, { name }) =>
      withItemsOn(all, name, [
        ...itemsOn(all, name).filter((grant) => !isOnTopics(predecessor.topics, grant)),
        ...itemsOn(predecessor.suspendedGrants, name).filter(isOurs),
      ]),
    record.suspendedGrants,
  );
  const { created, given, mirroredGrants, scales, serving, stopped, substitutes } = predecessor;
  const scaleUp = serving === record.serving ? scalesToRestore(predecessor) : {};
  return {
    ...record,
    suspendedGrants,
    created,
    given,
    mirroredGrants: mirroredGrants.filter(isOurs),
    scales,
    scaleUp,
    stopped,
    substitutes,
  };
}
