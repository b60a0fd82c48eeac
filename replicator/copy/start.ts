import pLimit from "p-limit";
import type { Offsets } from "../../brokers/api/model/offsets.ts";
import type { Source } from "../../brokers/api/pipe/source.ts";
import type { Flow, FlowTopic } from "../../pod-contract/link-record.ts";
import type { Run } from "../run/run.ts";

/**
 * How long to keep asking what is consumed. Giving up copies the whole retention, so it must take more than one failed
 * reading.
 */
const RETRY_UNKNOWN_MS = 10_000;

/** What the consumers of `source` have certainly finished with; nothing if that stays unknown. */
export async function consumedOffsets(run: Run, source: Source): Promise<Offsets> {
  let giveUpAtMs: number | undefined;
  while (source.consumed && !run.stopped()) {
    const consumed = await source.consumed();
    if (consumed !== "soon") {
      if (consumed.value) return consumed.value.offsets;
      giveUpAtMs ??= performance.now() + RETRY_UNKNOWN_MS;
      if (performance.now() >= giveUpAtMs) {
        run.log.warn(`taking nothing as consumed: ${consumed.unknown}`);
        break;
      }
    }
    await run.wait(500);
  }
  return {};
}

/** Where a topic's partitions begin. Never at an end read now: that would skip what a lost checkpoint covered. */
export async function startOffsets(
  source: Source,
  flow: Flow,
  topic: FlowTopic,
  consumed: () => Promise<Offsets>,
): Promise<Offsets> {
  const start: Offsets = {};
  for (const [id, { oldest, end }] of Object.entries(await source.bounds(topic.name))) {
    if (topic.startPolicy === "attach") start[id] = flow.sourceStartOffsets[id] ?? oldest;
    else start[id] = topic.startPolicy === "unconsumed" && oldest < end ? ((await consumed())[id] ?? oldest) : oldest;
  }
  return start;
}

/**
 * The start offsets of those topics that can be read now, so that an unreadable topic does not block the rest.
 * `onLater` is called once one of the unreadable topics can be read.
 */
export async function startTopics(
  run: Run,
  source: Source,
  topics: FlowTopic[],
  onLater: () => void,
): Promise<Offsets> {
  let asked: Promise<Offsets> | undefined;
  const consumed = (): Promise<Offsets> => {
    asked ??= consumedOffsets(run, source);
    return asked;
  };
  const starts = await pLimit(8).map(topics, (topic) =>
    startOffsets(source, run.record.flow, topic, consumed).catch(() => {
      const again = (): Promise<Offsets> =>
        startOffsets(source, run.record.flow, topic, () => consumedOffsets(run, source));
      void run.troubles.retrying(`start ${topic.name}`, "source", run, again).then((start) => start && onLater());
      return {};
    }),
  );
  return Object.assign({}, ...starts);
}
