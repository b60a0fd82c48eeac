import type { Topic, TopicSpec } from "../../../../brokers/api/model/topics.ts";
import { sameJson } from "../../../../common/json.ts";
import type { FlowTopic } from "../../../../pod-contract/link-record.ts";
import type { TopicStep, TopicsInput } from "../topics/input.ts";
import { fillsArchive, readsArchive } from "../topics/input.ts";
import {
  refilledSpec,
  replicaIncarnationStep,
  restoredSource,
  restoreNameStep,
  restoreRetentionStep,
} from "./from-archive.ts";
import { archivedSpec, archiveIncarnationStep } from "./into-archive.ts";

/** A restore may read an earlier incarnation of a topic, which then stands in for it. */
export function withRestoredIncarnations(input: TopicsInput): TopicsInput {
  return input.spec.restore ? { ...input, source: restoredSource(input) } : input;
}

/** The step for a topic, if an archive at either end of the link has a rule for it. Otherwise the usual rules apply. */
export function archiveStep(input: TopicsInput, name: string, linked: FlowTopic | undefined): TopicStep | undefined {
  if (fillsArchive(input)) return archiveIncarnationStep(input, name, linked);
  if (input.spec.restore)
    return (linked ? undefined : restoreNameStep(input, name)) ?? restoreRetentionStep(input, name);
  return linked && readsArchive(input) ? replicaIncarnationStep(input, linked) : undefined;
}

/** `wanted`, with what an archive at either end adds to it. */
export function withArchiveRules(
  input: TopicsInput,
  wanted: TopicSpec,
  source: Topic,
  target: Topic | undefined,
): TopicSpec {
  if (fillsArchive(input)) return archivedSpec(input, wanted, source, target);
  return readsArchive(input) ? refilledSpec(input, wanted, source, target) : wanted;
}

export function meetsArchiveRules({ wantedMinInSync, origin }: TopicSpec, actual: Topic): boolean {
  return (wantedMinInSync ?? actual.minInSync) === actual.minInSync && sameJson(origin ?? actual.origin, actual.origin);
}
