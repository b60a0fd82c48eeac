import { retryDelayMs } from "../../brokers/api/model/backoff.ts";
import type { Chunk } from "../../brokers/api/model/chunk.ts";
import { asBrokerError, BrokerError } from "../../brokers/api/model/errors.ts";
import type { PartitionId, Span } from "../../brokers/api/model/offsets.ts";
import type { Repairer } from "../../brokers/api/pipe/repairing.ts";
import type { Source } from "../../brokers/api/pipe/source.ts";
import { filterChunk, type KeyedRecord, recordsIn } from "../../brokers/records/chunks.ts";
import { drainEpochOf } from "../../pod-contract/link-phase.ts";
import type { FlowTopic } from "../../pod-contract/link-record.ts";
import type { PartitionProgress, Trouble } from "../../pod-contract/progress.ts";
import { isRepairPending, type RepairState } from "../../pod-contract/repair-state.ts";
import type { PartitionCopy } from "../copy/copy.ts";
import type { Run } from "../run/run.ts";
import { type Chosen, chooseRepairs } from "./choose.ts";
import { KeyTable, MAX_SLOTS, POSITIONS } from "./key-table.ts";
import { Scanner } from "./scan.ts";

const CATCH_UP_POLL_MS = 250;
/** A flow that makes no progress for this long is stuck, and the comparison gives way to other partitions. */
const STUCK_MS = 30_000;
/** A passing failure should not cost a long scan, and a lasting one should not keep other partitions waiting. */
const ATTEMPTS = 5;
/** Slots for the keys that the flow copies during a comparison, beyond those that are there at its start. */
const SPARE_SLOTS = 4096;

export interface PartitionIo {
  run: Run;
  id: PartitionId;
  topic: FlowTopic;
  copy: PartitionCopy;
  /**
   * Absent for an archive, which keeps the source's offsets and so has none free for repairs. An archive is only
   * compared.
   */
  repairer: Repairer | undefined;
  sides: Record<Trouble["side"], Source>;
  /** Records on the target that have not been delivered or diverted. */
  onlyOnTarget(): Span[];
  /** Whether gaps up to this source offset are known to hide no deletion that the target needs. */
  areHarmless(to: number): Promise<boolean>;
}

/** Thrown to end a comparison that can no longer be acted on. The repair stays pending. */
class Abandoned extends Error {}

/**
 * Makes one compacted partition give the source's value for every key, while the flow goes on copying it.
 *
 * A comparison reads both sides up to the flow's checkpoint. Every key that the flow copies from then on is left to the
 * flow, and repairs are written between the flow's chunks. So no repair lands after a newer record of its key.
 */
export class PartitionRepair {
  readonly #io: PartitionIo;
  readonly #source: Scanner;
  readonly #target: Scanner;
  #state: RepairState;
  #repaired: number;
  #intrusions = 0;
  /** The table of the comparison under way, with the revision that the comparison began at. */
  #comparing: { table: KeyTable; revision: number } | undefined;
  /** The range of hash positions that fitted in a table last time. */
  #width = POSITIONS;
  #drain: { epoch: number; seenAtMs: number } | undefined;

  constructor(io: PartitionIo, resumed: PartitionProgress | undefined) {
    const { run, id, sides, repairer } = io;
    const { flow } = run.record;
    this.#io = io;
    this.#source = new Scanner(sides.source, id, {
      attempt: (request) => this.#attempt("source", request),
      afterRead: async () => this.#checkWanted(),
    });
    // The pod runs beside its source, so only the other side's bytes cross between the regions.
    this.#target = new Scanner(sides.target, id, {
      attempt: (request) => this.#attempt("target", request),
      afterRead: (bytes) => this.#pace(bytes),
    });
    const pendingFrom = repairer && isRepairPending(flow, id, resumed) ? 0 : undefined;
    this.#state = resumed?.repair ?? { revision: 0, pendingFrom, strandedListedUpTo: 0 };
    this.#repaired = resumed?.repaired ?? 0;
  }

  report(): Pick<PartitionProgress, "repair" | "repaired"> {
    const epoch = drainEpochOf(this.#io.run.record);
    if (epoch !== undefined && epoch !== this.#drain?.epoch) this.#drain = { epoch, seenAtMs: Date.now() };
    return { repair: { ...this.#state, drainSeenAtMs: this.#drain?.seenAtMs }, repaired: this.#repaired || undefined };
  }

  /**
   * Call with each chunk before the flow writes it, so that a pending repair is journalled no later than the
   * checkpoint.
   */
  async see(chunk: Chunk): Promise<void> {
    if (chunk.gaps && !(await this.#io.areHarmless(chunk.next))) this.#markPending();
    const table = this.#comparing?.table;
    if (!table) return;
    try {
      for await (const records of recordsIn(chunk)) for (const record of records) table.noteRewritten(record);
    } catch {
      // The flow copies even a batch that cannot be decoded. The next comparison meets that batch too, and reports it.
      this.#markPending();
    }
  }

  /** Whether a comparison is needed, given what has happened since the last one. Do not call during a comparison. */
  isPending(): boolean {
    const { run, id, repairer } = this.#io;
    const strandedListedUpTo = run.record.flow.strandedListedUpTo[id] ?? 0;
    if (strandedListedUpTo > this.#state.strandedListedUpTo) this.#change({ pendingFrom: 0, strandedListedUpTo });
    // Repairs that this process did not count are from before a crash, or are a zombie's and may be out of order.
    const [found, intrusions] = [repairer?.found() ?? 0, repairer?.intrusions() ?? 0];
    if (found > this.#repaired || intrusions > this.#intrusions) this.#markPending();
    this.#repaired = Math.max(this.#repaired, found);
    this.#intrusions = intrusions;
    return this.#state.pendingFrom !== undefined;
  }

  /** Compares and repairs as many of the keys as fit in memory. */
  async step(): Promise<void> {
    try {
      const { table, chosen } = await this.#compare();
      const { repairer } = this.#io;
      if (repairer) await this.#write(repairer, table, chosen);
      this.#checkWanted();
      this.#width = table.to - table.from;
      const foundBefore = table.from === 0 ? 0 : (this.#state.undeleted ?? 0);
      const undeleted = repairer ? 0 : foundBefore + chosen.erase.length;
      this.#change({ pendingFrom: table.to < POSITIONS ? table.to : undefined, undeleted: undeleted || undefined });
    } catch (error) {
      if (!(error instanceof Abandoned)) throw error;
    } finally {
      this.#comparing = undefined;
    }
  }

  async #compare(): Promise<{ table: KeyTable; chosen: Chosen }> {
    const { run, id, topic, copy, repairer, onlyOnTarget } = this.#io;
    const source = await this.#source.bounds();
    // The gaps of an outage are spread over its backlog, and each would start the comparison again.
    await this.#untilCopied(source.end);

    const { pendingFrom: from = 0, revision } = this.#state;
    const before = await this.#target.bounds();
    const mostKeys = source.end - source.oldest + before.end - before.oldest;
    const to = from === 0 ? POSITIONS : Math.min(POSITIONS, from + this.#width);
    const table = new KeyTable({ from, to }, Math.min(MAX_SLOTS, 2 * mostKeys + SPARE_SLOTS));
    const copiedTo = await this.#betweenChunks(async () => {
      this.#comparing = { table, revision };
      return copy.next;
    });
    await this.#source.forEach({ from: source.oldest, to: copiedTo }, (record) => table.noteSource(record));
    const target = await this.#target.bounds();
    await this.#target.forEach({ from: target.oldest, to: target.end }, (record) => table.noteTarget(record));

    // A key can be missing from the scan because a newer record replaced it meanwhile. Waiting for the flow to copy
    // those records marks their keys as rewritten.
    const { oldest, end } = await this.#source.bounds();
    if (end < copiedTo) throw new BrokerError("unavailable", `${id} is shorter than what was copied of it.`);
    await this.#untilCopied(end);

    const { sourceStartOffsets, targetStartOffsets, diverged } = run.record.flow;
    const isWhole = oldest <= (sourceStartOffsets[id] ?? 0);
    const chosen = chooseRepairs(table.differences(), {
      attachedAt: topic.startPolicy === "attach" && !topic.earlier ? (sourceStartOffsets[id] ?? 0) : 0,
      provenFrom: Math.min(
        repairer?.firstCopyFrom(oldest) ?? oldest,
        isWhole ? (targetStartOffsets[id] ?? 0) : Number.POSITIVE_INFINITY,
      ),
      diverted: diverged?.[id] ?? [],
      onlyHere: onlyOnTarget(),
    });
    return { table, chosen };
  }

  async #write(repairer: Repairer, table: KeyTable, { restore, erase }: Chosen): Promise<void> {
    const { run, id } = this.#io;
    const isDue = ({ key }: KeyedRecord): boolean => key !== null && table.mayRepair(key);
    for await (const chunk of this.#source.at(restore.filter((offset) => !run.skips(id, offset)))) {
      await this.#pace(chunk.bytes);
      await this.#betweenChunks(async () => {
        const due = await filterChunk(chunk, isDue);
        await repairer.restore(due);
        this.#count(due.records);
      });
    }
    for await (const chunk of this.#target.at(erase)) {
      for await (const records of recordsIn(chunk)) {
        await this.#betweenChunks(async () => {
          const keys = records.filter(isDue).flatMap(({ key }) => key ?? []);
          await repairer.erase(keys);
          this.#count(keys.length);
        });
      }
    }
  }

  async #betweenChunks<T>(work: () => Promise<T>): Promise<T> {
    return this.#io.copy.betweenChunks(() => {
      this.#checkWanted();
      return work();
    });
  }

  async #attempt<T>(side: Trouble["side"], request: () => Promise<T>): Promise<T> {
    const { run, id } = this.#io;
    const task = `compare ${side} ${id}`;
    for (let failures = 1; failures <= ATTEMPTS; failures++) {
      this.#checkWanted();
      try {
        const result = await request();
        run.troubles.note(task, side, undefined);
        return result;
      } catch (thrown) {
        this.#checkWanted();
        const error = asBrokerError(thrown);
        run.troubles.note(task, side, error);
        await run.wait(retryDelayMs(error, failures));
      }
    }
    throw new Abandoned();
  }

  async #untilCopied(end: number): Promise<void> {
    const { run, copy } = this.#io;
    for (let last = { next: copy.next, atMs: performance.now() }; copy.next < end; ) {
      this.#checkWanted();
      if (copy.next > last.next) last = { next: copy.next, atMs: performance.now() };
      if (copy.blocked || performance.now() - last.atMs > STUCK_MS) throw new Abandoned();
      copy.flush();
      await run.wait(CATCH_UP_POLL_MS);
    }
  }

  async #pace(bytes: number): Promise<void> {
    const { run } = this.#io;
    const atMs = run.pace.reserve(bytes, run.bytesPerSecond(), performance.now());
    while (performance.now() < atMs && !run.stopped()) await run.wait(atMs - performance.now());
    this.#checkWanted();
  }

  #checkWanted(): void {
    const { run } = this.#io;
    const isOutdated = this.#comparing !== undefined && this.#comparing.revision !== this.#state.revision;
    if (isOutdated || run.stopped() || run.paused()) throw new Abandoned();
  }

  #count(repairs: number): void {
    this.#repaired += repairs;
    this.#io.run.metrics.countRepairs(this.#io.id, repairs);
  }

  #markPending(): void {
    this.#change({ pendingFrom: 0 });
  }

  #change(change: Partial<RepairState>): void {
    this.#state = { ...this.#state, ...change, revision: this.#state.revision + 1 };
  }
}
