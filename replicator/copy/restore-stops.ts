import pLimit from "p-limit";
import { type Offsets, type PartitionId, splitPartitionId } from "../../brokers/api/model/offsets.ts";
import type { Source } from "../../brokers/api/pipe/source.ts";
import type { PartitionProgress } from "../../pod-contract/progress.ts";
import type { Run } from "../run/run.ts";
import { topicOf } from "./writers.ts";

/** What a restore's result says of where it stopped in one partition. */
export type StopReport = Pick<PartitionProgress, "cutByTimestamps" | "lastArchivedMs">;

/** Where a restore stops on each of these partitions. Empty for any other link. */
export async function restoreStops(
  run: Run,
  source: Source,
  own: PartitionId[],
): Promise<{ stops: Offsets; reports: Map<PartitionId, StopReport> }> {
  const { restore } = run.record;
  const stops: Offsets = {};
  const reports = new Map<PartitionId, StopReport>();
  await pLimit(8).map(restore ? own : [], async (id) => {
    const end = topicOf(run.record, id)?.ends?.[splitPartitionId(id).index] ?? 0;
    const untilMs = restore?.untilMs;
    stops[id] = end;
    await run.troubles.retrying(`stop ${id}`, "source", run, async () => {
      const stop = untilMs === undefined ? end : Math.min(end, (await source.offsetAfter?.(id, untilMs)) ?? end);
      stops[id] = stop;
      const isGuessed = untilMs !== undefined && (await source.sawArrivalsAt?.(id, untilMs)) === false;
      // The time is only for the result, so a damaged index must not keep the other partitions from starting.
      const ageSeconds = await source.ageSeconds(id, stop - 1).catch(() => undefined);
      reports.set(id, {
        cutByTimestamps: isGuessed || undefined,
        lastArchivedMs: ageSeconds === undefined ? undefined : Math.round(Date.now() - 1000 * ageSeconds),
      });
    });
  });
  return { stops, reports };
}
