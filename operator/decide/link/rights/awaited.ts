import { type LinkRecord, linkedTopicNames } from "../../../../pod-contract/link-record.ts";
import { copiesNatively } from "../../model/side.ts";
import type { PairedLink } from "../input.ts";
import { replicatorRights } from "./replicator.ts";

/**
 * Marks the topics that join a running flow until the replicator is seen to have its rights on them. A right is given
 * only once its topic is journalled, and a pod that was refused one topic would stop measuring and following them all.
 */
export function withRightsAwaited(input: PairedLink, before: LinkRecord, next: LinkRecord): LinkRecord {
  if (input.pair.some(copiesNatively)) return next;
  const running = new Set(before.flow.topics.filter((topic) => !topic.awaitsRights).map(({ name }) => name));
  if (next.flow.topics.every(({ name }) => running.has(name))) return next;
  const isGranted = input.pair.every((side) => replicatorRights(input, next, side, linkedTopicNames(next)).complete);
  const topics = next.flow.topics.map((topic) =>
    running.has(topic.name) ? topic : { ...topic, awaitsRights: isGranted ? undefined : (true as const) },
  );
  return { ...next, flow: { ...next.flow, topics } };
}
