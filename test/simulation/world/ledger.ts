import type { StoredRecord } from "./broker.ts";
import type { Region } from "./region.ts";

/** Why a record is no longer on a side that had it. */
export type Removal = "purged" | "expired" | "deleted" | "wiped";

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
  deliveredTo: Set<string>;
  wasDiverted: boolean;
  removals: { from: Region; by: Removal; wasServing: boolean; hadCopy: boolean }[];
}

const ID_BYTES = 4;

/** Every record that a producer has tried to write. A record's value is its id. */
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
  of({ value }: StoredRecord): Written | undefined {
    return value?.length === ID_BYTES ? this.records[value.readUInt32BE()] : undefined;
  }

  among(records: StoredRecord[]): Written[] {
    return records.flatMap((record) => this.of(record) ?? []);
  }
}

/** Whether the topic's owner, or its retention, took the record from a side that was serving. */
export function wasGivenUp({ removals }: Written): boolean {
  return removals.some(
    ({ by, wasServing, hadCopy }) =>
      by === "purged" || by === "deleted" || (by === "expired" && (wasServing || hadCopy)),
  );
}

export function valueFor({ id, isTombstone }: Written): Buffer | null {
  if (isTombstone) return null;
  const value = Buffer.alloc(ID_BYTES);
  value.writeUInt32BE(id);
  return value;
}

export function describeRecord({ id, topic, index, key, home }: Written): string {
  return `record ${id} (${topic}/${index}, key ${key}, written on ${home.name})`;
}
