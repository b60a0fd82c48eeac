import type { PartitionId } from "../../brokers/api/model/offsets.ts";
import { type SyncerState, standbyStateOf } from "../../brokers/api/pipe/position-sync.ts";
import { sameJson } from "../../common/json.ts";
import { Rota } from "../../common/rota.ts";
import type { PartitionProgress } from "../../pod-contract/progress.ts";
import type { FlowCopy } from "./flow-copies.ts";

/** What the jobs beside a partition's copy know of it. */
export interface CheckpointIo {
  standby(id: PartitionId): SyncerState | undefined;
  repairs(id: PartitionId): Pick<PartitionProgress, "repair" | "repaired"> | undefined;
  isKeylessUnread(id: PartitionId, copy: FlowCopy["copy"]): boolean;
  /** Set if the driver states must be current even where no checkpoint has moved. */
  isExact: boolean;
}

/**
 * Makes the checkpoints of a pod's snapshots. A checkpoint that has not changed stays the same object. Asking a sink for
 * its driver state is the costly part, so the partitions in which nothing else has changed take turns at that.
 */
export class Checkpoints {
  readonly #rota = new Rota();
  readonly #last = new WeakMap<FlowCopy, { progress: PartitionProgress; repairs: unknown }>();

  of(copies: ReadonlyMap<PartitionId, FlowCopy>, io: CheckpointIo): Record<PartitionId, PartitionProgress> {
    const hasTurn = this.#rota.next(copies.size);
    const checkpoints: Record<PartitionId, PartitionProgress> = {};
    for (const [id, flowCopy] of copies) {
      const { copy, first, stopReport } = flowCopy;
      const [last, standby, repairs] = [this.#last.get(flowCopy), standbyStateOf(io.standby(id)), io.repairs(id)];
      const isStill = last?.progress.next === copy.next && !last.progress.blocked && !copy.blocked && !copy.keyless;
      if (
        isStill &&
        !io.isExact &&
        !hasTurn(id) &&
        sameJson(last.progress.standby, standby) &&
        sameJson(last.repairs, repairs)
      ) {
        checkpoints[id] = last.progress;
        continue;
      }
      const progress: PartitionProgress = {
        ...copy.cursor(),
        // A topic that is no longer compacted keeps its count of repairs.
        ...(repairs ?? { repaired: first.repaired }),
        keylessUnread: io.isKeylessUnread(id, copy) || undefined,
        topicIds: first.topicIds,
        standby,
        ended: copy.ended || undefined,
        ...stopReport,
      };
      checkpoints[id] = last && sameJson(last.progress, progress) ? last.progress : structuredClone(progress);
      this.#last.set(flowCopy, { progress: checkpoints[id], repairs });
    }
    return checkpoints;
  }
}
