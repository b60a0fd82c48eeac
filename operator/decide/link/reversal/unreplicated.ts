import { type PartitionId, type Span, splitPartitionId } from "../../../../brokers/api/model/offsets.ts";
import { groupBy } from "../../../../common/collections.ts";
import { memoize } from "../../../../common/memoize.ts";
import type { Flow, LinkRecord, Stranded } from "../../../../pod-contract/link-record.ts";
import type { FlowProgress } from "../../../../pod-contract/progress.ts";
import { startOffset } from "../lifecycle/flow.ts";
import { unlistedWrites, unrecoveredRanges } from "../stranded/ranges.ts";
import type { ReversalInput } from "./input.ts";

/** Offsets of one partition on the standby whose records the serving side may lack. */
export type StandbySpan = Span & Pick<Stranded, "partition" | "resumes">;

const knownByPartition = memoize((record: LinkRecord) =>
  memoize((progress: FlowProgress) =>
    groupBy(
      [...unrecoveredRanges(record, progress), ...unlistedWrites(record, progress)],
      ({ partition }) => partition,
    ),
  ),
);

/** The unreplicated writes that the journals know of in a partition of the old flow's target. */
export function knownUnreplicated({ record, progress }: ReversalInput, id: PartitionId): Span[] {
  return knownByPartition(record)(progress).get(id) ?? [];
}

const auditedByTopic = memoize(({ topics }: Flow) => new Map(topics.map(({ name, audited }) => [name, audited])));

/** The offset on the old flow's target from which the pods have not looked for unreplicated writes. */
export function uncheckedFrom({ record, progress }: ReversalInput, id: PartitionId): number {
  const reported = progress.partitions[id]?.standby.checked;
  if (reported !== undefined) return reported;
  const { topic, index } = splitPartitionId(id);
  return auditedByTopic(record.flow).get(topic)?.[index]?.checked ?? startOffset(record.flow.targetStartOffsets, id);
}

/** All that a partition of the old flow's target may contain, up to `end`, that the flow did not write. */
export function unreplicatedSpans(input: ReversalInput, id: PartitionId, end: number): StandbySpan[] {
  const unchecked = { from: uncheckedFrom(input, id), to: end };
  return [...knownUnreplicated(input, id), unchecked].map(({ from, to }) => ({ partition: id, from, to }));
}
