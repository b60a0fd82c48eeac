import type { Topic, TopicSpec } from "../../../../brokers/api/broker.ts";
import { sameJson } from "../../../../common/json.ts";
import type { FlowTopic } from "../../../../pod-contract/link-record.ts";
import { fillsArchive, readsArchive, type TopicStep, type TopicsInput } from "../topics/decide.ts";
import { refilledSpec, replicaIncarnationStep, restoredSource, restoreRetentionStep } from "./from-archive.ts";
import { archivedSpec, archiveIncarnationStep } from "./into-archive.ts";

/** A restore may read an earlier incarnation of a topic, which then stands in for it. */
export function withRestoredIncarnations(seen: TopicsInput): TopicsInput {
  return seen.spec.restore ? { ...seen, source: restoredSource(seen) } : seen;
}

/** What becomes of a topic where an archive at either end decides that. */
export function archiveStep(seen: TopicsInput, name: string, pinned: FlowTopic | undefined): TopicStep | undefined {
  if (fillsArchive(seen)) return archiveIncarnationStep(seen, name, pinned);
  if (seen.spec.restore) return restoreRetentionStep(seen, name);
  return pinned && readsArchive(seen) ? replicaIncarnationStep(seen, pinned) : undefined;
}

/** `wanted`, with what an archive at either end adds to it. */
export function withArchiveRules(
  seen: TopicsInput,
  wanted: TopicSpec,
  source: Topic,
  target: Topic | undefined,
): TopicSpec {
  if (fillsArchive(seen)) return archivedSpec(seen, wanted, source, target);
  return readsArchive(seen) ? refilledSpec(seen, wanted, source, target) : wanted;
}

export function meetsArchiveRules({ wantedMinInSync, origin }: TopicSpec, actual: Topic): boolean {
  return (wantedMinInSync ?? actual.minInSync) === actual.minInSync && sameJson(origin ?? actual.origin, actual.origin);
}
