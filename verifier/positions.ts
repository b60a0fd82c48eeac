import { unique } from "../common/collections.ts";
import type { Finding } from "../crds/schema/verification.ts";
import type { Subject } from "./logs/subject.ts";
import type { Window } from "./logs/window.ts";

/**
 * A group's positions in one partition. The target's was read between two readings of the source's, and long enough
 * after the first for the link to have synced it. So it must lie between the two, however fast the group moves.
 */
export interface GroupPositions {
  group: string;
  before: number;
  onTarget: number | undefined;
  after: number;
}

/** For a few offsets that are known beforehand, the least value that was noted at or past each. */
class LeastFrom {
  readonly #offsets: number[];
  /** The least value from each offset up to the next. */
  readonly #least: number[];

  constructor(offsets: number[]) {
    this.#offsets = unique(offsets).sort((left, right) => left - right);
    this.#least = this.#offsets.map(() => Number.POSITIVE_INFINITY);
  }

  note(offset: number, value: number): void {
    const index = this.#countUpTo(offset) - 1;
    if (value < (this.#least[index] ?? Number.NEGATIVE_INFINITY)) this.#least[index] = value;
  }

  from(offset: number): number {
    return this.#least.slice(this.#countUpTo(offset) - 1).reduce((least, it) => Math.min(least, it));
  }

  #countUpTo(offset: number): number {
    let [low, high] = [0, this.#offsets.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#offsets[middle] as number) <= offset) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/**
 * Tells from the records that were matched by content where each group of a partition would resume. After a forced move
 * the sides' orders differ, so the right position on the target is the first record there that the group has not read.
 */
export class PositionCheck {
  readonly #groups: GroupPositions[];
  /** By source offset, the first target offset that has a record from there on. */
  readonly #firstUnread: LeastFrom;
  /** By target offset, the first record from there on that the source has too. */
  readonly #firstShared: LeastFrom;

  constructor(groups: GroupPositions[]) {
    this.#groups = groups;
    this.#firstUnread = new LeastFrom(groups.flatMap(({ before, after }) => [before, after]));
    this.#firstShared = new LeastFrom(groups.flatMap(({ onTarget }) => onTarget ?? []));
  }

  noteMatch(sourceOffset: number, targetOffset: number): void {
    this.#firstUnread.note(sourceOffset, targetOffset);
    this.#firstShared.note(targetOffset, targetOffset);
  }

  /** `isComplete` says that every record was matched or explained. A gap in the matches can look like a repeat. */
  judge(
    subject: Subject,
    window: Window,
    isComplete: boolean,
  ): { findings: Finding[]; compared: number; outsideSample: number } {
    const verdicts = this.#groups.map((group) => this.#judge(subject, window, isComplete, group));
    const outsideSample = verdicts.filter((it) => it === "outsideSample").length;
    const findings = verdicts.filter((it) => typeof it === "object");
    return { findings, compared: verdicts.length - outsideSample, outsideSample };
  }

  #judge(
    { topic, index, logs }: Subject,
    window: Window,
    isComplete: boolean,
    { group, before, onTarget, after }: GroupPositions,
  ): Finding | "same" | "outsideSample" {
    const [source, target] = [logs.source.cluster.name, logs.target.cluster.name];
    const [low, high] = [Math.min(before, after), Math.max(before, after)];
    const about = { topic: topic.name, partition: index, group, cluster: target, offset: onTarget };
    const where = `Group ${group} is at offset ${after} of ${topic.name}/${index} on ${source}`;
    if (onTarget === undefined)
      return {
        ...about,
        result: "different",
        kind: "positionMissing",
        message: `${where}, and has no position on ${target}.`,
      };
    const resumes = `${where}. On ${target} it would resume at ${onTarget}`;
    const mustBeBy = Math.min(this.#firstUnread.from(high), logs.target.end);
    if (onTarget > mustBeBy) {
      const message = `${resumes}, and so skip the records from ${mustBeBy} on.`;
      return { ...about, result: "different", kind: "positionAhead", message };
    }
    if (window.isSampled && low < window.from.source) return "outsideSample";
    const repeatsFrom = this.#firstShared.from(onTarget);
    if (repeatsFrom >= this.#firstUnread.from(low)) return "same";
    const isCertain = isComplete && low === high;
    const message = `${resumes}, and so read records again${isCertain ? "" : ", unless the link is only behind"}.`;
    return { ...about, result: isCertain ? "different" : "unknown", kind: "positionBehind", message };
  }
}
