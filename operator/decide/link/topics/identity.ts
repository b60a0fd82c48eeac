import type { Topic, TopicSpec } from "../../../../brokers/api/model/topics.ts";
import type { LinkSpec } from "../../../../crds/schema/link.ts";
import type { FlowTopic } from "../../../../pod-contract/link-record.ts";
import type { Outcome } from "../../model/conditions.ts";
import { stalled } from "../../model/conditions.ts";
import type { BrokerFacts } from "../../model/side.ts";

export function hasRecords(topic: Topic): boolean {
  return topic.bounds.some(({ oldest, end }) => end > oldest);
}

/** The part of a topic's description that is needed to create it elsewhere. */
export function specOf({ name, partitions, retentionMs, settings, fixedSettings }: TopicSpec): TopicSpec {
  return { name, partitions, retentionMs, settings, fixedSettings };
}

/**
 * Whether the source's broker is already copying this topic to a cluster of the target's name. Such a broker does not
 * send a rebuilt target what it sent the old one.
 */
export function isAlreadyReplicated(source: Topic, target: BrokerFacts): boolean {
  const targetName = target.info.self?.name;
  return hasRecords(source) && targetName !== undefined && source.replication?.peers.has(targetName) === true;
}

/**
 * How `spec.acceptReplaced` names a linked topic. The name includes the topic's ids and generation, so an entry that
 * is left in the spec does not accept a later replacement.
 */
export function acceptanceOf({ name, sourceId, targetId, generation }: FlowTopic): string {
  return `${name}@${sourceId}-${targetId}-${generation}`;
}

/** Whether a person has accepted that this topic is copied afresh. */
export function isAccepted({ acceptReplaced }: LinkSpec, linked: FlowTopic): boolean {
  return acceptReplaced?.includes(acceptanceOf(linked)) === true;
}

export function howToAccept(linked: FlowTopic): string {
  return `To give up what only it had and copy afresh, add "${acceptanceOf(linked)}" to spec.acceptReplaced. That adds to any copies that exist: if the topic was restored, first delete those.`;
}

/** Why the topic on one side is no longer the one that was linked. An unreadable topic counts as unchanged. */
export function identityProblem(
  linked: FlowTopic,
  role: "Source" | "Target",
  on: string,
  facts: BrokerFacts,
): Outcome | undefined {
  const found = facts.topics.get(linked.name);
  const subject = `Topic ${linked.name} on ${on}`;
  if (!found) return stalled(`${role}Missing`, `${subject} is gone. ${howToAccept(linked)}`);
  const id = role === "Source" ? linked.sourceId : linked.targetId;
  if (!found.value || found.value.id === id) return undefined;
  return stalled(`${role}Replaced`, `${subject} was deleted and created again. ${howToAccept(linked)}`);
}
