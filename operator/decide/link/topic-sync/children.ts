import { splitPartitionId } from "../../../../brokers/api/model/offsets.ts";
import type { Topic, TopicSpec } from "../../../../brokers/api/model/topics.ts";
import { unlessEmpty } from "../../../../common/collections.ts";
import { memoize } from "../../../../common/memoize.ts";
import { selects } from "../../../../common/topic-selection.ts";
import type { CarriedChild, Flow, FlowTopic } from "../../../../pod-contract/link-record.ts";
import { type Outcome, stalled, waiting } from "../../model/conditions.ts";
import { readsOrWrites } from "../../model/rights/grants.ts";
import { replicatorsOn } from "../../model/rights/replicator-users.ts";
import { carriedNow, wantedChildren } from "../topics/children.ts";
import { hasRecords, specOf } from "../topics/identity.ts";
import type { TopicStep, TopicsInput } from "../topics/input.ts";

const childrenOfFlow = memoize(
  ({ topics }: Flow) => new Set(topics.flatMap(({ children = [] }) => children.map(({ name }) => name))),
);

function isCarried({ flow }: TopicsInput, name: string): boolean {
  return childrenOfFlow(flow).has(name);
}

/** What the target's topic should be, and whether it is that already. */
export type Mirror = (source: Topic, target: Topic | undefined) => { wanted: TopicSpec; isInStep: boolean };

/**
 * The step for a child of a linked topic, or undefined for any other topic. A child never joins the flow: it is attached
 * to its parent on the target, where the broker feeds it from the parent's copies. Copying it too would double it.
 */
export function childStep(
  input: TopicsInput,
  name: string,
  linked: FlowTopic | undefined,
  mirror: Mirror,
): TopicStep | undefined {
  if (!input.carriesChildren) return undefined;
  const { spec, flow } = input;
  const [source, target] = [input.source.topics.get(name)?.value, input.target.topics.get(name)?.value];
  const parent = source?.parent?.name;
  if (!source?.parent || parent === undefined) return isCarried(input, name) ? {} : undefined;
  if (!selects(spec, parent)) {
    if (isCarried(input, name)) return {};
    const message = `${name} is a child of ${parent} on both sides, so a copy of it would come on top of what ${flow.to} feeds it. Leave it out of this link: the link that has ${parent} carries it. If there is none, detach it on ${flow.to}.`;
    return target?.parent?.name === parent ? { leaves: true, problem: stalled("ChildNotCarried", message) } : undefined;
  }
  // The topic was linked before it became a child. It is attached once it has left the flow, with nothing stranded.
  if (linked) return hasUnrecovered(input, name) ? undefined : { leaves: true };

  const unreadable = input.target.topics.get(name)?.unknown;
  if (unreadable) return { problem: waiting("TopicUnavailable", unreadable) };
  if (!input.target.topics.has(parent)) return {};
  const objection = target && attachProblem(input, target, parent);
  if (objection) return { problem: objection };
  const { wanted, isInStep } = mirror(source, target);
  if (isInStep && carriedNow(parent, name, input.source, input.target)) return {};
  return {
    ensure: { ...wanted, attachTo: { name: parent, delayMs: source.parent.delayMs } },
    problem: waiting("UpdatingTopics", `Setting up ${name} on ${flow.to} as a child of ${parent}.`),
  };
}

/** What a child already has on the target is marked consumed, so it must be known to be copies. */
function attachProblem(input: TopicsInput, target: Topic, parent: string): Outcome | undefined {
  const { spec, flow, unlinkedTopics } = input;
  const { name } = target;
  if (target.parent) {
    const message = `${name} is a child of ${parent} on ${flow.from}, and of ${target.parent.name} on ${flow.to}. Detach it on ${flow.to}.`;
    return target.parent.name === parent ? undefined : stalled("ChildNotCarried", message);
  }
  const wasCopied = isCarried(input, name) || unlinkedTopics?.some((it) => it.name === name && it.kind === "leftover");
  if (!hasRecords(target) || wasCopied || spec.adopt) return undefined;
  const message = `${name} is a child of ${parent}, and on ${flow.to} it has records that this link did not write. Delete it there or, if no consumer needs them, set spec.adopt to true.`;
  return stalled("TargetNotEmpty", message);
}

function hasUnrecovered({ stranded, unreplicated = [] }: TopicsInput, name: string): boolean {
  return [...stranded, ...unreplicated].some(({ partition }) => splitPartitionId(partition).topic === name);
}

/**
 * Adds a topic's children to its step. A child gets only what arrives while it is fed, so whenever the target's feed is
 * new, or may have had a break, the topic joins again and all that is unconsumed is copied again.
 */
export function withChildren(
  input: TopicsInput,
  name: string,
  linked: FlowTopic | undefined,
  step: TopicStep,
): TopicStep {
  const [source, target] = [input.source.topics.get(name)?.value, input.target.topics.get(name)?.value];
  const before = linked?.children;
  if (!input.carriesChildren || !source || !target || !(source.children || before)) return step;

  const wanted = wantedChildren(input.spec, source);
  const fed = wanted.flatMap((child) => carriedNow(name, child, input.source, input.target) ?? []);
  const known = (before ?? []).flatMap((child): CarriedChild[] => {
    if (wanted.includes(child.name)) return [child];
    return isLetGo(input, name, child.name) ? [] : [{ ...child, leaving: true }];
  });
  const isKnown = (child: CarriedChild): boolean =>
    known.some((it) => it.name === child.name && it.feed === child.feed && !it.leaving);
  const afresh = [...fed, ...known.filter((it) => !fed.some((child) => child.name === it.name))];
  const detach = known.flatMap((it) => (it.leaving ? (detaching(input, name, it.name) ?? []) : []))[0];
  const changed = { ...step, ensure: step.ensure ?? detach };
  if (step.joins) return { ...changed, joins: { ...step.joins, children: afresh } };
  if (!step.stays) return step;

  const stays = { ...step.stays, children: unlessEmpty(known) };
  if (fed.every(isKnown)) return { ...changed, stays };
  // Joining again would give up the records that only the target has.
  if (!hasUnrecovered(input, name))
    return { ...changed, stays: undefined, leaves: true, joins: { source, target, children: afresh, isAgain: true } };
  const message = `${name} will be copied again for its children, once the records that only ${input.flow.to} has are delivered. That takes a FailoverPlan.`;
  return { ...changed, stays, problem: step.problem ?? waiting("ChildNotCarried", message) };
}

/** The change that stops the target from feeding a child, if it still does. The child's records stay. */
function detaching({ target }: TopicsInput, parent: string, name: string): TopicSpec | undefined {
  const child = target.topics.get(name)?.value;
  return child?.parent?.name === parent ? { ...specOf(child), attachTo: null } : undefined;
}

/** A child is forgotten only once it is detached and the replicator's grants are gone, or nobody would see to either. */
function isLetGo(input: TopicsInput, parent: string, name: string): boolean {
  const hasGrants = [input.source, input.target].some((facts) => {
    const isReplicator = replicatorsOn(facts);
    return facts.rights.grants.some((it) => it.resource === name && readsOrWrites(it) && isReplicator(it.user));
  });
  return !hasGrants && !input.target.topics.get(name)?.unknown && !detaching(input, parent, name);
}
