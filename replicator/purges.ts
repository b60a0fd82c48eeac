import pLimit from "p-limit";
import { type Offsets, type PartitionId, reaches, splitPartitionId } from "../brokers/api/model/offsets.ts";
import type { PurgeTranslator } from "../brokers/api/pipe/purging.ts";
import type { Sink } from "../brokers/api/pipe/sink.ts";
import type { Source } from "../brokers/api/pipe/source.ts";
import { mapValues, sum } from "../common/collections.ts";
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
  /**
   * The log starts of the repartition topics that are safe to follow, and the newer ones that wait for copying to catch
   * up.
   */
  #released: Offsets = {};
  #pending: { starts: Offsets; endsAfter: Offsets } | undefined;

  constructor(run: Run, io: PurgeWatchIo) {
    this.#run = run;
    this.#io = io;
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
    const startsOf = (ids: PartitionId[]): Offsets =>
      Object.fromEntries(ids.map((id) => [id, bounds[id]?.oldest ?? 0]));
    const ordinary = startsOf(own.filter((id) => !isRepartition(id)));
    await this.#release(startsOf(own.filter(isRepartition)));

    const trimmed = Object.entries({ ...ordinary, ...this.#released }).filter(([, logStart]) => logStart > 0);
    const found = await pLimit(8).map(trimmed, async ([id, logStart]) => {
      const gone = await this.#goneFrom(id, logStart);
      return gone ? [[id, gone] as const] : [];
    });
    this.report = { goneFromSource: Object.fromEntries(found.flat()), logStarts: sum(Object.values(ordinary)) };
  }

  /**
   * Streams purges a record once it has written what came of it. Until that has been copied too, the standby needs
   * the record to process it again, so a log start waits for the ends read after it, as a consumer's position does.
   */
  async #release(starts: Offsets): Promise<void> {
    if (!this.#pending && !reaches(this.#released, starts)) {
      const bounds = await sourceBounds(this.#io.source, this.#run.record.flow);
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
