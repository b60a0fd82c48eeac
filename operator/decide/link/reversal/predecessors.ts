// What the writers of a new flow inherit from those of the old one. A writer's driver state says what is left to find of
// its own predecessors' copies, so those are listed only for a writer that has journalled no state.
import type { PartitionId } from "../../../../brokers/api/model/offsets.ts";
import { unlessEmpty } from "../../../../common/collections.ts";
import type { FlowTopic, Predecessor, Stranded } from "../../../../pod-contract/link-record.ts";
import { flowPredecessors, rangePredecessors } from "../../../../pod-contract/predecessors.ts";
import { isDrained } from "../../../../pod-contract/progress.ts";
import { mayDivert, topicOfRange } from "../../../../pod-contract/stranded-ranges.ts";
import { startOffset } from "../lifecycle/flow.ts";
import type { ReversalInput } from "./input.ts";

/** The writers before the old flow's own, for whichever writer goes on from that flow's checkpoint. */
export function beforeOldFlow(
  { record, progress }: ReversalInput,
  topic: FlowTopic,
  id: PartitionId,
): Predecessor[] | undefined {
  const hasState = progress.partitions[id]?.driverState !== undefined;
  return hasState ? undefined : unlessEmpty(flowPredecessors(record.flow, topic, id));
}

/** The writers that may have delivered some of `range`, which is the unrecovered part of one of the old flow's ranges. */
export function deliverersOf({ record, progress }: ReversalInput, topic: FlowTopic, range: Stranded): Predecessor[] {
  const { driverState } = progress.recoveries[range.id] ?? {};
  const older = driverState === undefined ? rangePredecessors(record.flow, topic, range) : [];
  return [...older, writerOf(topic, range, range.after ?? 0, driverState)];
}

/** What a range of the new flow needs in order to go on with the unrecovered part of one of the old flow's. */
export function continuing(
  input: ReversalInput,
  topic: FlowTopic,
  range: Stranded,
): Pick<Stranded, "predecessors" | "diverters" | "since"> {
  const { diversion } = input.progress.recoveries[range.id] ?? {};
  const older = diversion?.driverState === undefined ? (range.diverters ?? []) : [];
  const own = { ...writerOf(topic, range, 0, diversion?.driverState), topicId: diversion?.topicId };
  return {
    predecessors: deliverersOf(input, topic, range),
    diverters: unlessEmpty(mayDivert(range) ? [...older, own] : older),
    since: range.since ?? startOffset(input.record.flow.sourceStartOffsets, range.partition),
  };
}

function writerOf(
  { generation }: FlowTopic,
  { id, from, to }: Stranded,
  after: number,
  driverState: unknown,
): Predecessor {
  return { generation, range: { id, from, to }, after, driverState };
}

/**
 * The topic's generations before the old flow's, as long as the new flow or its recovery could meet their writes. A
 * flow that has drained has passed all of them.
 */
export function olderGenerations(
  { record, progress }: ReversalInput,
  { name, earlier }: FlowTopic,
): number[] | undefined {
  const isClean =
    isDrained(progress.snapshots, record.epoch, record.settings.replicas) &&
    !record.stranded.some((range) => topicOfRange(range) === name);
  return earlier && !isClean ? [...(earlier.older ?? []), earlier.generation] : undefined;
}
