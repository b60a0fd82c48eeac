import type { StoredRecord } from "./broker.ts";
import type { Region } from "./region.ts";

/** Why a record is no longer on a side that had it. */
export type Removal = "purged" | "expired" | "corrupted" | "deleted" | "wiped";

/** One record, as the application's own clients know it. */
export interface Written {
  id: number;
  topic: string;
  index: number;
  key: string | undefined;
  isTombstone: boolean;
  /** The side that it was sent to. */
  home: Region;
  /** Absent unless it was acknowledged, and its transaction has committed. */
  ackedAtMs?: number;
  /** On a queue, a record counts as delivered once a consumer has acknowledged it. */
  deliveredTo: Set<string>;
  wasDiverted: boolean;
  removals: { from: Region; by: Removal; wasServing: boolean; hadCopy: boolean }[];
}

const DIGIT_ZERO = 0x30;

/** Every record that a producer has tried to write. A record's value is its id in digits, which Narad takes for JSON. */
export class Ledger {
  readonly records: Written[] = [];

  add(record: Pick<Written, "topic" | "index" | "key" | "isTombstone" | "home">): Written {
    const written: Written = {
      ...record,
      id: this.records.length,
      deliveredTo: new Set(),
      wasDiverted: false,
      removals: [],
    };
    this.records.push(written);
    return written;
  }

  get acknowledged(): Written[] {
    return this.records.filter(({ ackedAtMs }) => ackedAtMs !== undefined);
  }

  /** Undefined for a tombstone. */
  of({ value }: Pick<StoredRecord, "value">): Written | undefined {
    return value ? this.records[value.reduce((id, digit) => 10 * id + digit - DIGIT_ZERO, 0)] : undefined;
  }

  among(records: Pick<StoredRecord, "value">[]): Written[] {
    return records.flatMap((record) => this.of(record) ?? []);
  }
}

/** Whether the topic's owner, its retention or a bad disk took the record from a side that was serving. */
export function wasGivenUp({ removals }: Written): boolean {
  return removals.some(
    ({ by, wasServing, hadCopy }) => by === "purged" || by === "deleted" || (by !== "wiped" && (wasServing || hadCopy)),
  );
}

export function valueFor({ id, isTombstone }: Written): Buffer | null {
  return isTombstone ? null : Buffer.from(String(id));
}

export function describeRecord({ id, topic, index, key, home }: Written): string {
  return `record ${id} (${topic}/${index}, key ${key}, written on ${home.name})`;
}
