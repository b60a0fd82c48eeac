/** Roughly what the real log spends on framing a record. */
const RECORD_OVERHEAD_BYTES = 40;

export interface StoredRecord {
  partition: number;
  offset: number;
  /** Empty when the record has none. */
  key: Buffer;
  payload: Buffer;
  /** Commit time in Unix seconds. */
  timestamp: number;
}

export interface Lease {
  record: StoredRecord;
  handle: string;
  expiresAt: number;
}

export interface QueueLimits {
  visibility_timeout_ms: number;
  max_in_flight_per_partition: number;
  max_acked_ahead_per_partition: number;
}

/** A log, and the one consumer cursor over it. */
export class Partition {
  readonly index: number;
  readonly corrupt = new Set<number>();
  /** Offsets above the frontier that are acked or skipped. */
  readonly ackedAhead = new Set<number>();
  oldest = 0;
  /** The lowest offset not yet acked. */
  frontier = 0;
  skipped = 0;
  sizeBytes = 0;
  /** 2.0 exports no gauges for a partition until something has opened its log. */
  opened = false;
  readonly #limits: QueueLimits;
  readonly #log: StoredRecord[] = [];
  readonly #leases = new Map<number, Lease>();
  #leasesGiven = 0;

  constructor(index: number, limits: QueueLimits) {
    this.index = index;
    this.#limits = limits;
  }

  get end(): number {
    return this.#log.length;
  }

  get retained(): StoredRecord[] {
    return this.#log.slice(this.oldest);
  }

  get inFlight(): number {
    this.#dropExpiredLeases();
    return this.#leases.size;
  }

  append(key: Buffer, payload: Buffer): StoredRecord {
    const record = { partition: this.index, offset: this.end, key, payload, timestamp: Math.floor(Date.now() / 1000) };
    this.#log.push(record);
    this.sizeBytes += sizeOf(record);
    this.opened = true;
    return record;
  }

  read(offset: number): StoredRecord | undefined {
    return offset < this.oldest || this.corrupt.has(offset) ? undefined : this.#log[offset];
  }

  /** Retention leaves the frontier where it is: the next consume walks it over the gap. */
  expireBelow(offset: number): void {
    for (const record of this.#log.slice(this.oldest, offset)) {
      this.sizeBytes -= sizeOf(record);
      this.oldest++;
    }
  }

  loseFrom(offset: number): void {
    this.#log.length = offset;
  }

  /** Leases the lowest free record, skipping and counting any that cannot be read. */
  lease(): Lease | undefined {
    this.opened = true;
    if (this.inFlight >= this.#limits.max_in_flight_per_partition) return undefined;
    for (let offset = this.frontier; offset < this.end; offset = Math.max(offset + 1, this.frontier)) {
      if (this.#wouldOverflow(offset)) return undefined;
      if (this.#leases.has(offset) || this.ackedAhead.has(offset)) continue;
      const record = this.read(offset);
      if (record) {
        const handle = `${this.index}:${offset}:${++this.#leasesGiven}`;
        const lease = { record, handle, expiresAt: Date.now() + this.#limits.visibility_timeout_ms };
        this.#leases.set(offset, lease);
        return lease;
      }
      this.skipped++;
      this.#settle(offset);
    }
    return undefined;
  }

  leaseOf(offset: number, handle: string): Lease | undefined {
    const lease = this.#leases.get(offset);
    return lease?.handle === handle && lease.expiresAt > Date.now() ? lease : undefined;
  }

  /** False when `capped` and too many records above the frontier are acked already. */
  ack({ record }: Lease, capped: boolean): boolean {
    if (capped && this.#wouldOverflow(record.offset)) return false;
    this.#leases.delete(record.offset);
    this.#settle(record.offset);
    return true;
  }

  nack({ record }: Lease): void {
    this.#leases.delete(record.offset);
  }

  /** A node keeps its leases, its count of skipped records and its open logs only in memory. */
  restart(): void {
    this.#leases.clear();
    this.skipped = 0;
    this.opened = false;
  }

  extend(lease: Lease): void {
    lease.expiresAt = Date.now() + this.#limits.visibility_timeout_ms;
  }

  #wouldOverflow(offset: number): boolean {
    return offset > this.frontier && this.ackedAhead.size >= this.#limits.max_acked_ahead_per_partition;
  }

  #settle(offset: number): void {
    this.ackedAhead.add(offset);
    while (this.ackedAhead.delete(this.frontier)) this.frontier++;
  }

  #dropExpiredLeases(): void {
    const now = Date.now();
    for (const [offset, lease] of this.#leases) if (lease.expiresAt <= now) this.#leases.delete(offset);
  }
}

const sizeOf = ({ key, payload }: StoredRecord) => key.length + payload.length + RECORD_OVERHEAD_BYTES;
