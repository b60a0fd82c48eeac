import { healsItself } from "../brokers/api/model/backoff.ts";
import { asBrokerError, BrokerError } from "../brokers/api/model/errors.ts";
import { type PartitionId, splitPartitionId } from "../brokers/api/model/offsets.ts";
import type { Bounds } from "../brokers/api/model/topics.ts";
import type { Sink } from "../brokers/api/pipe/sink.ts";
import type { Committed, Source } from "../brokers/api/pipe/source.ts";
import { getOrCreate, unique } from "../common/collections.ts";
import { coveredBy } from "../common/patterns.ts";
import { listed, messageOf, printable } from "../common/text.ts";
import type { Snapshot } from "../pod-contract/progress.ts";
import type { Run } from "./run/run.ts";

const POLL_MS = 500;
const NAMED_GROUPS = 5;
/** How long a refusal is tried again. The Remote grants the rights on groups, perhaps after the last record is copied. */
const GRANT_WAIT_MS = 10_000;

type Commits = Record<PartitionId, Committed>;

/** The report of a restore's pod that has yet to set its positions. The operator does not finish the restore meanwhile. */
export const POSITIONS_OWED: Pick<Snapshot, "positionSync"> = { positionSync: { ok: false, behind: 1 } };

/** What a topic has on the target, and how many records the restore has put into one of its partitions. */
interface Contents {
  bounds(topic: string): Promise<Record<PartitionId, Bounds>>;
  copied(id: PartitionId): number;
}

interface PositionRestoreIo {
  source: Source;
  sink: Sink;
  contents: Contents;
  own: readonly PartitionId[];
  /** Whether all of the pod's partitions have been copied up to where the restore stops. */
  hasEnded(): boolean;
}

/** Undefined unless the link is a restore to a broker that has consumer groups. */
export function positionRestoreFor(
  run: Run,
  pipe: { source: Source; sink: Sink },
  own: readonly PartitionId[],
  hasEnded: (id: PartitionId) => boolean,
  contents: Contents,
): PositionRestore | undefined {
  const io = { ...pipe, contents, own, hasEnded: () => own.every(hasEnded) };
  return run.record.restore && pipe.sink.survey ? new PositionRestore(run, io) : undefined;
}

/**
 * Gives the groups their archived positions, once a restore's records are on the target. A group that cannot be given
 * its position is reported and left alone, so that it does not keep the topic closed to writers.
 */
export class PositionRestore {
  report = POSITIONS_OWED;
  readonly #run: Run;
  readonly #io: PositionRestoreIo;
  #patientUntilMs = 0;

  constructor(run: Run, io: PositionRestoreIo) {
    this.#run = run;
    this.#io = io;
  }

  async run(): Promise<void> {
    const run = this.#run;
    while (!run.stopped() && !this.#io.hasEnded()) await run.wait(POLL_MS);
    this.#patientUntilMs = performance.now() + GRANT_WAIT_MS;
    const groups = new Map<string, Commits>();
    const problems: string[] = [];
    for (const topic of unique(this.#io.own.map((id) => splitPartitionId(id).topic))) {
      const problem =
        (await this.#attempt("target", () => this.#requireOnlyCopies(topic))) ??
        (await this.#attempt("source", () => this.#read(topic, groups)));
      if (problem) problems.push(`No position was restored in ${topic}. ${problem}`);
    }
    const refused = new Map<string, string>();
    const restored: string[] = [];
    for (const [name, commits] of groups) {
      const problem = await this.#attempt("target", () => this.#commit(name, commits));
      if (problem) refused.set(printable(name, 255), problem);
      else restored.push(printable(name, 255));
    }
    if (run.stopped()) return;
    const [cause] = refused.values();
    if (cause) problems.unshift(`No position was restored for ${listed([...refused.keys()])}. ${cause}`);
    const [problem] = problems;
    const groupNames = restored.sort().slice(0, NAMED_GROUPS);
    this.report = { positionSync: { ok: !problem, problem, groups: restored.length, groupNames } };
  }

  /** An archived position says nothing of records that were adopted or written meanwhile, and could pass them unread. */
  async #requireOnlyCopies(topic: string): Promise<void> {
    const { contents, own } = this.#io;
    const { flow, settings } = this.#run.record;
    if (settings.groups.length === 0) return;
    const bounds = await contents.bounds(topic);
    const hasOthers = (id: PartitionId): boolean => {
      const { oldest = 0, end = 0 } = bounds[id] ?? {};
      return end - Math.min(oldest, flow.targetStartOffsets[id] ?? 0) > contents.copied(id);
    };
    if (own.some(hasOthers))
      throw new BrokerError("refused", "It also has records that this link did not write, which a group would skip.");
  }

  async #read(topic: string, groups: Map<string, Commits>): Promise<void> {
    const { restore, settings } = this.#run.record;
    for (const [archived, commits] of (await this.#io.source.archivedPositions?.(topic, restore?.untilMs)) ?? []) {
      const name = (restore?.prefix ?? "") + archived;
      if (coveredBy(settings.groups, name))
        Object.assign(
          getOrCreate(groups, name, () => ({})),
          commits,
        );
    }
  }

  /** Each group has a syncer of its own, because a syncer stops at the first group that is refused. */
  async #commit(name: string, commits: Commits): Promise<void> {
    const { source, sink } = this.#io;
    const { sourceStartOffsets, targetStartOffsets } = this.#run.record.flow;
    const start = { partitions: {}, sourceStartOffsets, targetStartOffsets, driverState: undefined, groups: [name] };
    const syncer = sink.positionSyncer?.(source, start);
    await syncer?.survey({});
    const consumed = { groups: new Map([[name, commits]]), offsets: {}, bounds: {}, asOfMs: performance.now() };
    await syncer?.position(consumed).apply({}, true);
  }

  /** Repeats `task` while its failure may pass. Resolves with the cause if it does not. */
  #attempt(side: "source" | "target", task: () => Promise<void>): Promise<string | undefined> {
    return this.#run.troubles.retrying("restore positions", side, this.#run, async () => {
      for (;;) {
        try {
          await task();
          return undefined;
        } catch (thrown) {
          const error = asBrokerError(thrown);
          if (healsItself(error) || this.#run.stopped()) throw error;
          if (error.code !== "forbidden" || performance.now() > this.#patientUntilMs) return messageOf(error);
          await this.#run.wait(POLL_MS);
        }
      }
    });
  }
}
