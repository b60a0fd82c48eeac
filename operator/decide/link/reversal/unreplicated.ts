import { type PartitionId, type Span, splitPartitionId } from "../../../../brokers/api/model/offsets.ts";
import { groupBy } from "../../../../common/collections.ts";
import { memoize, memoizePair } from "../../../../common/memoize.ts";
import type { Flow, LinkRecord, Stranded } from "../../../../pod-contract/link-record.ts";
import type { FlowProgress } from "../../../../pod-contract/progress.ts";
import { startOffset } from "../lifecycle/flow.ts";
import { unlistedWrites, unrecoveredRanges } from "../stranded/ranges.ts";
import type { ReversalInput } from "./input.ts";

/** Offsets of one partition on the standby whose records the serving side may lack. */
export type StandbySpan = Span & Pick<Stranded, "partition" | "resumes" | "predecessors" | "diverters" | "since">;

const byPartition = <T extends { partition: PartitionId }>(
  list: (record: LinkRecord, progress: FlowProgress) => T[],
) => {
  const grouped = memoizePair((record: LinkRecord, progress: FlowProgress) =>
    groupBy(list(record, progress), ({ partition }) => partition),
  );
  return ({ record, progress }: ReversalInput, id: PartitionId): T[] => grouped(record, progress).get(id) ?? [];
};

/** What is still to be recovered of the old flow's ranges in a partition of its target. */
export const unrecoveredIn = byPartition(unrecoveredRanges);
const unlistedIn = byPartition(unlistedWrites);

/** The unreplicated writes that the journals know of in a partition of the old flow's target. */
export function knownUnreplicated(input: ReversalInput, id: PartitionId): Span[] {
  return [...unrecoveredIn(input, id), ...unlistedIn(input, id)];
}

const auditedByTopic = memoize(({ topics }: Flow) => new Map(topics.map(({ name, audited }) => [name, audited])));

/** The offset on the old flow's target from which the pods have not looked for unreplicated writes. */
export function uncheckedFrom({ record, progress }: ReversalInput, id: PartitionId): number {
  const reported = progress.partitions[id]?.standby.checked;
  if (reported !== undefined) return reported;
  const { topic, index } = splitPartitionId(id);
  return auditedByTopic(record.flow).get(topic)?.[index]?.checked ?? startOffset(record.flow.targetStartOffsets, id);
}

/** All that a partition of the old flow's target may contain, up to `end`, that the flow neither wrote nor listed. */
export function unlistedSpans(input: ReversalInput, id: PartitionId, end: number): StandbySpan[] {
  return [...unlistedIn(input, id), { partition: id, from: uncheckedFrom(input, id), to: end }];
}
