import { messageOf } from "../common/text.ts";
import type { Finding, LeftOut } from "../crds/schema/verification.ts";
import { type Both, ROLES } from "./logs/sides.ts";
import { bySlices } from "./logs/slices.ts";
import type { Subject } from "./logs/subject.ts";
import { type Window, windowOf } from "./logs/window.ts";
import { type GroupPositions, PositionCheck } from "./positions.ts";
import { Alignment } from "./records/alignment.ts";
import { compareKeys } from "./records/compare-keys.ts";
import { compareRecords } from "./records/compare-records.ts";
import { type Contents, Tally } from "./records/tally.ts";

/** A change of leader, or retention that overtakes the reading, fails an attempt. */
const ATTEMPTS = 3;
const RETRY_MS = 1000;

export interface PartitionOutcome {
  /** Absent if the partition could not be read. */
  contents?: Both<Contents>;
  ofRecords: Finding[];
  ofPositions: Finding[];
  /**
   * Records from before a move that have no counterpart. They are no findings if the link has diverted that many, and
   * a person has since delivered or discarded them.
   */
  stranded?: Finding | undefined;
  maybeBeforeLink?: Finding | undefined;
  positions: number;
  leftOut: LeftOut;
}

export function notCompared(topic: string, partition: number, why: string): PartitionOutcome {
  const message = `${topic}/${partition} was not compared. ${why}`;
  const finding: Finding = { result: "unknown", kind: "notCompared", topic, partition, message };
  return { ofRecords: [finding], ofPositions: [], positions: 0, leftOut: {} };
}

/** Compares one partition's records or keys, and its groups' positions. A failure is an outcome too. */
export async function comparePartition(subject: Subject, groups: GroupPositions[]): Promise<PartitionOutcome> {
  for (let attempt = 1; ; attempt++) {
    try {
      if (attempt > 1) await Promise.all(ROLES.map((role) => subject.logs[role].refresh()));
      return await compare(subject, groups);
    } catch (error) {
      if (attempt === ATTEMPTS) return notCompared(subject.topic.name, subject.index, messageOf(error));
      await subject.time.sleep(RETRY_MS);
    }
  }
}

async function compare(subject: Subject, groups: GroupPositions[]): Promise<PartitionOutcome> {
  const { topic, index } = subject;
  const window = await windowOf(subject);
  const positions = new PositionCheck(groups);
  const { tally, isWhole } = await compareSlices(subject, window, new Alignment(subject, window, positions));
  const found = tally.findings(subject);
  const [stranded, maybeBeforeLink] = [
    found.get("stranded"),
    topic.compacted ? undefined : found.get("maybeBeforeLink"),
  ];
  const ofRecords = [...found.values()].filter((it) => it !== stranded && it !== maybeBeforeLink);
  const tooMany = "Too many of its records are on one side only. Compare the newest with --sample.";
  if (!isWhole) ofRecords.push(...notCompared(topic.name, index, tooMany).ofRecords);
  const { findings, compared, outsideSample } = positions.judge(subject, window, ofRecords.length === 0);
  tally.leaveOut("positionsOutsideSample", outsideSample);
  const { contents, leftOut } = tally;
  return { contents, ofRecords, ofPositions: findings, stranded, maybeBeforeLink, positions: compared, leftOut };
}

async function compareSlices(
  subject: Subject,
  window: Window,
  alignment: Alignment,
): Promise<{ tally: Tally; isWhole: boolean }> {
  const compareSlice = subject.topic.compacted ? compareKeys : compareRecords;
  const first = { subject, window, alignment, tally: new Tally(window.leftOut) };
  let { slices, isWhole } = await bySlices((slice) => compareSlice(first, slice));
  if (slices.length <= 1) return { tally: first.tally, isWhole };
  // Each slice was judged without the matches of the later ones, which the alignment has now.
  const second = { ...first, tally: new Tally(window.leftOut) };
  for (const slice of slices) if (!(await compareSlice(second, slice))) isWhole = false;
  return { tally: second.tally, isWhole };
}
