import pLimit from "p-limit";
import { type Offsets, type PartitionId, reaches, splitPartitionId } from "../brokers/api/model/offsets.ts";
import type { PurgeTranslator } from "../brokers/api/pipe/purging.ts";
import type { Sink } from "../brokers/api/pipe/sink.ts";
import type { Source } from "../brokers/api/pipe/source.ts";
import { mapValues } from "../common/collections.ts";
import { sameJson } from "../common/json.ts";
import { Rota } from "../common/rota.ts";
import { isRepartitionTopic } from "../common/streams-topics.ts";
import { messageOf } from "../common/text.ts";
import type { Snapshot } from "../pod-contract/progress.ts";
import type { GoneFromSource } from "../pod-contract/purges.ts";
import { sourceBounds } from "./measure/meter.ts";
import type { PodProgress } from "./pod-progress.ts";
import type { Run } from "./run/run.ts";

const INTERVAL_MS = 2000;

interface PurgeWatchIo extends PodProgress {
  source: Source;
  translator: PurgeTranslator;
}

/** Undefined where the target follows no purges: in a restore, in a two-way link, and on a broker that cannot. */
export function purgeWatchFor(
  run: Run,
  { source, sink }: { source: Source; sink: Sink },
  progress: PodProgress,
): PurgeWatch | undefined {
  const { mode, restore } = run.record;
  if (restore || mode === "activeActive") return undefined;
  const translator = sink.purgeTranslator?.(source);
  return translator && new PurgeWatch(run, { ...progress, source, translator });
}

/** Reports the copies whose originals have left the source. Whether they are deleted is for the operator to decide. */
export class PurgeWatch {
  report: Pick<Snapshot, "goneFromSource" | "logStarts"> = { goneFromSource: {}, logStarts: 0 };
  readonly #run: Run;
  readonly #io: PurgeWatchIo;
  readonly #repartitions: Set<PartitionId>;
  readonly #rota = new Rota();
  /** By partition, the log start that the report answers for. */
  readonly #answered = new Map<PartitionId, number>();
  /**
   * The log starts of the repartition topics that are safe to follow, and the newer ones that wait for copying to catch
   * up.
   */
  #released: Offsets = {};
  #pending: { starts: Offsets; endsAfter: Offsets } | undefined;

  constructor(run: Run, io: PurgeWatchIo) {
    this.#run = run;
    this.#io = io;
    this.#repartitions = new Set(io.own.filter(isRepartition));
  }

  /** A failure is only logged, because whatever keeps either side from being read is reported by the copying itself. */
  async run(): Promise<void> {
    const run = this.#run;
    while (!run.stopped()) {
      await this.#look().catch((error: unknown) => run.log.debug(`purges were not looked for: ${messageOf(error)}`));
      await run.wait(INTERVAL_MS);
    }
  }

  async #look(): Promise<void> {
    const { source, own } = this.#io;
    const bounds = await sourceBounds(source, this.#run.record.flow);
    const startOf = (id: PartitionId): number => bounds[id]?.oldest ?? 0;
    await this.#release(Object.fromEntries([...this.#repartitions].map((id) => [id, startOf(id)])));

    // An answer stays true while its log start does. It can become too low, so it is asked for again in its turn.
    const [hasTurn, due] = [this.#rota.next(own.length), new Map<PartitionId, number>()];
    let logStarts = 0;
    for (const id of own) {
      const logStart = this.#repartitions.has(id) ? (this.#released[id] ?? 0) : startOf(id);
      if (!this.#repartitions.has(id)) logStarts += logStart;
      if (logStart !== (this.#answered.get(id) ?? 0) || (logStart > 0 && hasTurn(id))) due.set(id, logStart);
    }
    const found = await pLimit(8).map([...due], async ([id, logStart]) => {
      return [id, logStart > 0 ? await this.#goneFrom(id, logStart) : undefined] as const;
    });
    const before = this.report.goneFromSource ?? {};
    const changed = found.filter(([id, gone]) => !sameJson(gone, before[id]));
    const goneFromSource = changed.length > 0 ? { ...before } : before;
    for (const [id, gone] of changed) {
      if (gone) goneFromSource[id] = gone;
      else delete goneFromSource[id];
    }
    for (const [id, logStart] of due) this.#answered.set(id, logStart);
    this.report = { goneFromSource, logStarts };
  }

  /**
   * Streams purges a record once it has written what came of it. Until that has been copied too, the standby needs
   * the record to process it again, so a log start waits for the ends read after it, as a consumer's position does.
   */
  async #release(starts: Offsets): Promise<void> {
    if (!this.#pending && !reaches(this.#released, starts)) {
      const bounds = await sourceBounds(this.#io.source, this.#run.record.flow, true);
      this.#pending = { starts, endsAfter: mapValues(bounds, ({ end }) => end) };
    }
    if (!this.#pending || !reaches(this.#io.copied(), this.#pending.endsAfter)) return;
    this.#released = this.#pending.starts;
    this.#pending = undefined;
  }

  async #goneFrom(id: PartitionId, logStart: number): Promise<GoneFromSource | undefined> {
    const { translator, unrecovered } = this.#io;
    // The ranges are read in one step with the translation, so that an unreplicated write that is being listed as
    // stranded is never missed.
    const isStranded = this.#run.record.stranded.some(({ partition }) => partition === id);
    const below = await translator.translate(id, logStart, (isStranded && unrecovered()[id]) || []);
    if (below === undefined) return undefined;
    if (isRepartition(id)) return { below };
    const before = this.report.goneFromSource?.[id];
    return before?.below === below ? before : { below, newestMs: await translator.newestBelow(id, below) };
  }
}

function isRepartition(id: PartitionId): boolean {
  return isRepartitionTopic(splitPartitionId(id).topic);
}
