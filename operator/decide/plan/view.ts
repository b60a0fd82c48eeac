import type { Grant, Login } from "../../../brokers/api/broker.ts";
import { unique } from "../../../common/collections.ts";
import type { Known } from "../../../common/known.ts";
import { memoize, memoizePair } from "../../../common/memoize.ts";
import type { Plan, Workload } from "../../../crds/schema/plan.ts";
import { linkedTopicNames } from "../../../pod-contract/link-record.ts";
import type { Assessment } from "../link/assess.ts";
import type { LinkInput } from "../link/input.ts";
import { modeOf } from "../link/modes/modes.ts";
import { ownTopics, type StandbyLocalTopic } from "../link/topics/unlinked.ts";
import type { Now } from "../model/decision.ts";
import { isOnTopics, readsOrWrites, writes } from "../model/grants.ts";
import type { Install } from "../model/ownership.ts";
import { otherSide, type Pair, type Side, sideNamed } from "../model/side.ts";
import { objectKey, type SiteObject } from "../model/site-objects.ts";
import { type ApplicationRights, applicationRights, reachesTopics, reservedTopics } from "./acls/rights.ts";
import { planScope } from "./acls/scope.ts";
import type { Members } from "./members.ts";
import type { PlanRecord } from "./record.ts";

/** Everything that a decision about a plan depends on. */
export interface PlanInput {
  plan: Plan;
  /** Absent until one of its links has a Remote. */
  pair: Pair | undefined;
  /** By name; undefined for one that does not exist. */
  links: Map<string, LinkInput | undefined>;
  clients: { user: string; login: Known<Login> }[];
  install: Install;
  now: Now;
  deletingForMs: number | undefined;
}

/** A plan with a record, and what follows from it. */
export interface PlanView extends Pick<PlanInput, "plan" | "clients" | "now">, Members {
  pair: Pair;
  record: PlanRecord;
  /** The sides observed since the record was written there. Only these can confirm a step, or be changed. */
  current: Set<string>;
}

export const servingSide = ({ pair, record }: PlanView): Side => sideNamed(pair, record.serving);
export const standbySide = ({ pair, record }: PlanView): Side => otherSide(pair, record.serving);

/** Leaves out a link that has not started, or that runs the other way: its standby is someone's production. */
export function joinedLinks({ links, record }: PlanView): Assessment[] {
  return links.filter(
    ({ journal }) => journal.record?.sealedBy !== undefined || journal.record?.serving === record.serving,
  );
}

export function joinedTopics(view: PlanView): string[] {
  return joinedLinks(view).flatMap(({ seen }) => seen.link.spec.topics);
}

/** The names and patterns to ask a broker for. `planScope` says which of the topics that match are the plan's. */
export const planTopics = memoize((view: PlanView): string[] => unique([...view.record.topics, ...joinedTopics(view)]));

/** Goes by what each link is about to journal, so that a new topic's users are not locked out meanwhile. */
function ownTopicsOn(view: PlanView, side: Side): StandbyLocalTopic[] {
  const records = joinedLinks(view).flatMap(({ advance }) => advance.tooLarge ?? advance.next ?? []);
  const pinned = new Set(records.flatMap(linkedTopicNames));
  return records.flatMap((record) => ownTopics(record, side.name)).filter(({ name }) => !pinned.has(name));
}

/** A side's topics that may match the plan's patterns and are not the plan's. */
export function sparedTopics(view: PlanView, side: Side): string[] {
  return [...reservedTopics(side), ...ownTopicsOn(view, side).map(({ name }) => name)];
}

/** The standby's own topics that a move would let the application into. */
export function exposedTopics(view: PlanView): string[] {
  const prefixes = view.record.mirroredGrants.filter((it) => it.resource.endsWith("*") && readsOrWrites(it));
  return ownTopicsOn(view, standbySide(view))
    .map(({ name }) => name)
    .filter((name) => prefixes.some((grant) => reachesTopics([name], grant)));
}

export const rightsOn = memoizePair((view: PlanView, side: Side): ApplicationRights | undefined => {
  const { facts } = side;
  return facts && applicationRights({ ...side, facts }, planScope(view), ownTopicsOn(view, side));
});

/** The topics whose records are not copied. What is left of them on a held side can still be read. */
export const drainableTopics = memoize((view: PlanView): string[] =>
  joinedLinks(view).flatMap(({ seen: { link } }) => (modeOf(link).copies ? [] : link.spec.topics)),
);

/** What holding a side takes from the application there. */
export function rightsToTake(view: PlanView, side: Side): Grant[] {
  const isTaken = (grant: Grant): boolean => writes(grant) || !isOnTopics(drainableTopics(view), grant);
  return view.plan.spec.fence === "rights" ? (rightsOn(view, side)?.fenceable.filter(isTaken) ?? []) : [];
}

export function isFenced(view: PlanView, side: Side): boolean {
  return side.facts !== undefined && rightsToTake(view, side).length === 0;
}

export interface Placed<T extends Workload> {
  workload: T;
  /** Null if it does not exist, undefined if that is not known. */
  object: SiteObject | null | undefined;
}

export function workloadsAt<T extends Workload>(workloads: T[] | undefined, { name, site }: Side): Placed<T>[] {
  return (workloads ?? [])
    .filter(({ cluster }) => cluster === undefined || cluster === name)
    .map((workload) => ({ workload, object: site.value?.objects.get(objectKey(workload)) }));
}

/** A consumer that is one object at both sites. Holding it at zero would stop production. */
export function sharedConsumer({ plan, pair }: Pick<PlanView, "plan" | "pair">): Workload | undefined {
  const [first = [], second = []] = pair.map((side) => workloadsAt(plan.spec.consumers, side));
  return first.find(({ object }) => object && second.some((it) => it.object?.metadata.uid === object.metadata.uid))
    ?.workload;
}

/** The consumers at a site that are running, or may be. */
export function runningConsumers({ plan }: Pick<PlanView, "plan">, side: Side): Placed<Workload>[] {
  return workloadsAt(plan.spec.consumers, side).filter(
    ({ object }) => object === undefined || (object && object.spec?.replicas !== 0),
  );
}

export function describeWorkload({ kind, name }: Workload): string {
  return `${kind} ${name}`;
}
