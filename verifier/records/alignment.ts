import { identityOf, isCopy, type Seen } from "../logs/seen.ts";
import { type Both, both, other } from "../logs/sides.ts";
import { expiredBeforeMs, flowStart, isTrimmed, type Subject } from "../logs/subject.ts";
import type { Window } from "../logs/window.ts";
import type { PositionCheck } from "../positions.ts";

/**
 * Where a partition's two logs have been seen to correspond, and what follows from that for a record which only one
 * side has. The records that were first written on one side keep their order among themselves on the other, even where
 * a forced move has mixed them with the other side's. So originals and copies are followed apart.
 */
export class Alignment {
  readonly #subject: Subject;
  readonly #window: Window;
  readonly #positions: PositionCheck;
  /** On each side, the first original and the first copy that have a counterpart. */
  readonly #first = both(() => ({ original: Number.POSITIVE_INFINITY, copy: Number.POSITIVE_INFINITY }));
  /** On each side, the last original that has a copy. */
  readonly #copiedUpTo: Both<number> = both(() => -1);

  constructor(subject: Subject, window: Window, positions: PositionCheck) {
    this.#subject = subject;
    this.#window = window;
    this.#positions = positions;
  }

  /** Notes two records, one of each side, that are the same record. */
  noteMatch(one: Seen, another: Seen): void {
    const [source, target] = one.role === "source" ? [one, another] : [another, one];
    this.#positions.noteMatch(source.offset, target.offset);
    if (isCopy(one) === isCopy(another)) return;
    const [original, copy] = isCopy(one) ? [another, one] : [one, another];
    const [ofOriginal, ofCopy] = [this.#first[original.role], this.#first[copy.role]];
    ofOriginal.original = Math.min(ofOriginal.original, original.offset);
    ofCopy.copy = Math.min(ofCopy.copy, copy.offset);
    this.#copiedUpTo[original.role] = Math.max(this.#copiedUpTo[original.role], original.offset);
  }

  /** Whether the link is to copy the record, and has not been seen to pass it. */
  mayBeOnItsWay(record: Seen): boolean {
    const { role, offset } = record;
    const isCopied = (role === "source" || this.#subject.orders.twoWay) && !isCopy(record);
    return isCopied && offset >= flowStart(this.#subject, role) && offset > this.#copiedUpTo[role];
  }

  /** Whether the record is an original from before the last move or recovery, and so may have been stranded. */
  mayHaveBeenStranded(record: Seen): boolean {
    const { topic, index, orders } = this.#subject;
    const { role, offset } = record;
    const recoveredBelow = role === "target" ? (topic.recoveredBelow[index] ?? 0) : 0;
    return !orders.twoWay && !isCopy(record) && offset < Math.max(flowStart(this.#subject, role), recoveredBelow);
  }

  /** Whether the record is an original from before all that the link is seen to have copied, either way. */
  mayBeFromBeforeLink(record: Seen): boolean {
    const { original, copy } = this.#first[record.role];
    const isFirst = record.offset < Math.min(original, copy, flowStart(this.#subject, record.role));
    return isFirst && !isCopy(record);
  }

  /** Whether retention or a purge has removed the record meanwhile, or explains why the other side lacks it. */
  hasExpired(record: Seen): boolean {
    const subject = this.#subject;
    const { role, offset, timestampMs } = record;
    if (offset < subject.logs[role].oldest) return true;
    if (!isTrimmed(subject, other(role))) return false;
    const isAmongOldest =
      offset < this.#first[role][isCopy(record) ? "copy" : "original"] ||
      this.#window.firstRecords[other(role)].has(identityOf(record));
    // The application may purge its originals at any time. A copy must last for the target's retention.
    if (!isAmongOldest || isCopy(record)) return isAmongOldest;
    if (role === "target") return subject.orders.twoWay || this.mayHaveBeenStranded(record);
    const expiredMs = expiredBeforeMs(subject);
    return Number.isFinite(expiredMs) ? timestampMs < expiredMs : !this.mayBeOnItsWay(record);
  }
}
