import { type Outcome, stalled, waiting } from "../../model/conditions.ts";
import type { UnreadJournal } from "../model/unread-progress.ts";

export const LOOKING = waiting("Starting", "Looking for its topics.");

export function progressBehind(unread: UnreadJournal | undefined): Outcome | undefined {
  if (!unread) return undefined;
  const { topic, on, refusal, throttle } = unread;
  if (refusal) return waiting("ProgressBehind", `${topic} cannot be created on ${on}. ${refusal}`);
  const cure = throttle ?? "If this lasts, look for a slow broker, or a user that floods the topic.";
  return waiting("ProgressBehind", `${topic} on ${on} cannot be read to its end. ${cure}`);
}

export function overlap(conflictingLink: string): Outcome {
  return stalled(
    "TopicsOverlap",
    `ReplicationLink ${conflictingLink} already copies some of these topics on these clusters. Take them out of spec.topics, or put them in spec.exclude. Only one link may write a topic on a cluster, no chain of links may bring a record back to where it came from, and Remotes that share a topic cannot share a given user. Where brokers copy by themselves, a topic belongs to one link.`,
  );
}
