import pLimit from "p-limit";
import { type Offsets, type PartitionId, splitPartitionId } from "../../brokers/api/model/offsets.ts";
import type { Source } from "../../brokers/api/pipe/source.ts";
import type { Run } from "../run/run.ts";
import { topicOf } from "./writers.ts";

/** Where a restore stops on each of these partitions, and where that rests on timestamps. Empty for any other link. */
export async function restoreStops(
  run: Run,
  source: Source,
  own: PartitionId[],
): Promise<{ stops: Offsets; cutByTimestamps: Set<PartitionId> }> {
  const { restore } = run.record;
  const stops: Offsets = {};
  const cutByTimestamps = new Set<PartitionId>();
  await pLimit(8).map(restore ? own : [], async (id) => {
    const end = topicOf(run.record, id)?.ends?.[splitPartitionId(id).index] ?? 0;
    const untilMs = restore?.untilMs;
    stops[id] = end;
    if (untilMs === undefined) return;
    await run.troubles.retrying(`stop ${id}`, "source", run, async () => {
      stops[id] = Math.min(end, (await source.offsetAfter?.(id, untilMs)) ?? end);
      if ((await source.sawArrivalsAt?.(id, untilMs)) === false) cutByTimestamps.add(id);
    });
  });
  return { stops, cutByTimestamps };
}
