import type { Span } from "../../brokers/api/model/offsets.ts";
import type { Difference } from "./key-table.ts";

/** What is known of a partition, besides its keys, once both sides have been read. */
export interface Evidence {
  /** The source offset below which the link was told to copy nothing. */
  attachedAt: number;
  /**
   * The target offset from which each copy's original would still be on the source, had nobody deleted its key. An
   * older original may have expired or been purged, or have been in an earlier topic of the same name.
   */
  provenFrom: number;
  /** On the target: records that the source never had, and that have been diverted. */
  diverted: Span[];
  /** On the target: records that exist nowhere else. A repair would let the cleaner remove them. */
  onlyHere: Span[];
}

export interface Chosen {
  /** The source offsets of the records to append again, rising. */
  restore: number[];
  /** The target offsets of the records whose keys get a tombstone, rising. */
  erase: number[];
}

function isWithin(spans: Span[], offset: number): boolean {
  return spans.some(({ from, to }) => from <= offset && offset < to);
}

/**
 * Which keys to repair. The source's value wins. A key that the source lacks is erased only where nothing but a
 * deletion can explain that.
 */
export function chooseRepairs(differences: Iterable<Difference>, evidence: Evidence): Chosen {
  const { attachedAt, provenFrom, diverted, onlyHere } = evidence;
  const chosen: Chosen = { restore: [], erase: [] };
  for (const { source, target } of differences) {
    if (target !== undefined && isWithin(onlyHere, target)) continue;
    if (source !== undefined) {
      if (target !== undefined || source >= attachedAt) chosen.restore.push(source);
    } else if (target !== undefined && (target >= provenFrom || isWithin(diverted, target))) chosen.erase.push(target);
  }
  for (const offsets of [chosen.restore, chosen.erase]) offsets.sort((left, right) => left - right);
  return chosen;
}
