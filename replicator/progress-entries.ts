import type { Entry } from "../brokers/api/journal.ts";
import { changesSince, progressBaseKey, progressEntry, type Snapshot } from "../pod-contract/progress.ts";

/** A pod with fewer partitions journals them all in every heartbeat. */
const BASE_FROM_PARTITIONS = 256;

/**
 * Turns a pod's snapshots into journal entries. A pod with many partitions writes a whole snapshot, its base, only now
 * and then, and its heartbeats have just what has changed since.
 */
export class ProgressEntries {
  /** `repeated` counts the partitions in all the heartbeats that have referred to this base. */
  #base: { snapshot: Snapshot; version: number; repeated: number } | undefined;

  /**
   * The entries to write, in order, with versions above `previousVersion`. `journalledBase` is the version of this pod's
   * base as it was last read from the journal, where another process may have replaced it.
   */
  of(link: string, snapshot: Snapshot, previousVersion: number, journalledBase: number | undefined): Entry[] {
    const partitions = Object.keys(snapshot.partitions).length;
    if (partitions < BASE_FROM_PARTITIONS) return [progressEntry(link, snapshot, previousVersion)];
    const base = this.#base;
    const changes = base && base.version === journalledBase ? changesSince(base.snapshot, snapshot) : undefined;
    if (base && changes) {
      const changed = Object.keys(changes.partitions).length;
      base.repeated += changed;
      // A new base is worth its cost once the heartbeats have cost as much. A move does not wait for that.
      if (base.repeated < 2 * partitions || snapshot.drained !== undefined)
        return [progressEntry(link, { ...changes, base: base.version }, previousVersion)];
    }
    const whole = { ...progressEntry(link, snapshot, previousVersion), key: progressBaseKey(link, snapshot.ordinal) };
    // A driver may go on changing the objects within its state.
    const kept = { ...snapshot, driverState: structuredClone(snapshot.driverState) };
    this.#base = { snapshot: kept, version: whole.version, repeated: 0 };
    return [
      whole,
      progressEntry(link, { ...changesSince(snapshot, snapshot), base: whole.version } as Snapshot, whole.version),
    ];
  }
}
