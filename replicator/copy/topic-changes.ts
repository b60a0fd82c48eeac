import { sameJson } from "../../common/json.ts";
import type { FlowTopic } from "../../pod-contract/link-record.ts";

export interface TopicChanges {
  /** The topics that are new, or have new partitions. */
  joined: string[];
  left: string[];
  /** The topics whose running copies were set up for something that is no longer so. */
  altered: string[];
}

/** How a flow's topics differ between two link records. */
export function topicChanges(before: readonly FlowTopic[], after: readonly FlowTopic[]): TopicChanges {
  const changes: TopicChanges = { joined: [], left: [], altered: [] };
  if (before === after) return changes;
  const unmatched = new Map(before.map((topic) => [topic.name, topic]));
  for (const topic of after) {
    const known = unmatched.get(topic.name);
    unmatched.delete(topic.name);
    if (known && !sameJson(essenceOf(known), essenceOf(topic))) changes.altered.push(topic.name);
    else if (known?.partitions !== topic.partitions) changes.joined.push(topic.name);
  }
  changes.left = [...unmatched.keys()];
  return changes;
}

function essenceOf(topic: FlowTopic): unknown {
  return { ...topic, partitions: undefined, deferredSettings: undefined };
}
