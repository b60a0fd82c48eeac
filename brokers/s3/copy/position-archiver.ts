import pLimit from "p-limit";
import { allOf } from "../../../common/all-of.ts";
import { asBrokerError, type BrokerError } from "../../api/model/errors.ts";
import type { PartitionId } from "../../api/model/offsets.ts";
import type { PositionSyncer, StandbyPosition } from "../../api/pipe/position-sync.ts";
import type { Consumed, GroupReading } from "../../api/pipe/source.ts";
import type { Partition } from "../partition.ts";
import { archivedOffset, type Positions, storePositions } from "../positions.ts";

const PARTITIONS_AT_ONCE = 8;

export interface PositionArchiverIo {
  own: readonly PartitionId[];
  /** The least time between two writes of a partition's positions. */
  everyMs: number;
  nowMs(): number;
  find(id: PartitionId): Promise<Partition>;
  onTrouble(id: PartitionId, error: BrokerError | undefined): void;
}

/**
 * Stores the groups' positions beside each partition's records, whenever they have changed. As on a standby, a position
 * is stored only once every record that the origin had by then is, so none passes a record whose results are missing.
 */
export class PositionArchiver implements PositionSyncer {
  readonly #io: PositionArchiverIo;
  /** By partition, the origin's positions that were last stored, and when by `performance.now()`. */
  readonly #last = new Map<PartitionId, { offsets: Map<string, number>; atMs: number }>();

  constructor(io: PositionArchiverIo) {
    this.#io = io;
  }

  position(consumed: Consumed | undefined): StandbyPosition {
    const readAtMs = this.#io.nowMs();
    return {
      apply: async () => {
        const groups = consumed?.groups;
        if (groups) await allOf(pLimit(PARTITIONS_AT_ONCE), this.#io.own, (id) => this.#store(id, groups, readAtMs));
        return true;
      },
    };
  }

  // Only links write to a bucket, so there are no other writers' records to look for or to remember.
  async survey(): Promise<boolean> {
    return false;
  }

  release(): void {}

  state(): undefined {}

  driverState(): undefined {}

  async #store(id: PartitionId, groups: GroupReading["groups"], readAtMs: number): Promise<void> {
    const last = this.#last.get(id);
    if (last && performance.now() - last.atMs < this.#io.everyMs) return;
    const onOrigin = [...groups].flatMap(([name, commits]) => {
      const committed = commits[id];
      return committed ? [{ name, ...committed }] : [];
    });
    // Deleting a topic deletes its groups' positions, which a restore then needs. So a loss alone is not stored.
    if (onOrigin.every(({ name, offset }) => last?.offsets.get(name) === offset)) return;
    try {
      const partition = await this.#io.find(id);
      const { value: manifest } = await partition.manifest(0);
      const positions: Positions = new Map();
      for (const { name, offset, metadata } of onOrigin)
        positions.set(name, { offset: await archivedOffset(partition, manifest, offset), metadata });
      await storePositions(partition, readAtMs, positions);
      const offsets = new Map(onOrigin.map(({ name, offset }) => [name, offset]));
      this.#last.set(id, { offsets, atMs: performance.now() });
      this.#io.onTrouble(id, undefined);
    } catch (error) {
      this.#io.onTrouble(id, asBrokerError(error));
      throw error;
    }
  }
}
