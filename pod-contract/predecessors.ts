// A writer that a move stops may have stored more than it journalled. Whichever writer next copies the same records in
// the same direction looks for those copies first. These functions list a writer's predecessors, oldest first.
import type { PartitionId } from "../brokers/api/model/offsets.ts";
import type { Flow, FlowTopic, Predecessor, Stranded } from "./link-flow.ts";

/** The writer of the flow before this one, as a list that is empty unless that flow's direction is as asked. */
function earlierFlow(flow: Flow, { earlier }: FlowTopic, id: PartitionId, reversed: boolean): Predecessor[] {
  const { targetStartOffset = 0, driverState } = flow.earlier?.[id] ?? {};
  return earlier?.reversed === reversed
    ? [{ generation: earlier.generation, after: targetStartOffset, driverState }]
    : [];
}

export function flowPredecessors(flow: Flow, topic: FlowTopic, id: PartitionId): Predecessor[] {
  return [...(flow.earlier?.[id]?.predecessors ?? []), ...earlierFlow(flow, topic, id, false)];
}

/** A range is copied against its flow, and so in the same direction as an earlier flow that was reversed. */
export function rangePredecessors(flow: Flow, topic: FlowTopic, range: Stranded): Predecessor[] {
  return [...(range.predecessors ?? []), ...(range.resumes ? earlierFlow(flow, topic, range.partition, true) : [])];
}
