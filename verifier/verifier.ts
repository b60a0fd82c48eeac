import pLimit from "p-limit";
import type { LogBounds, LogReader } from "../brokers/api/log-reader.ts";
import { partitionId } from "../brokers/api/model/offsets.ts";
import { sum, unique } from "../common/collections.ts";
import type { Known } from "../common/known.ts";
import { counted, messageOf } from "../common/text.ts";
import type { Finding } from "../crds/schema/verification.ts";
import type { VerifiedTopic, VerifierOrders, VerifierOutcome, VerifierReport } from "../pod-contract/verification.ts";
import { comparePartition, notCompared, type PartitionOutcome } from "./compare-partition.ts";
import { type Cluster, PartitionLog } from "./logs/partition-log.ts";
import { type Both, both, ROLES, type Role } from "./logs/sides.ts";
import type { Time } from "./logs/subject.ts";
import { readPositions } from "./read-positions.ts";
import { sumUp } from "./sum-up.ts";

const PARTITIONS_AT_ONCE = 6;
/** For each partition under way. An unmatched record takes about 400 bytes. */
const ROOM = 60_000;
/** How long a link that keeps up needs to sync a position. */
const USUAL_SYNC_MS = 5000;

interface Work {
  topic: VerifiedTopic;
  index: number;
  /** The offsets to read on the source, and the part of them that has been read. */
  offsets: number;
  done: number;
  outcome?: PartitionOutcome;
}

type BoundsOf = (topic: string) => Known<LogBounds[]>;

/**
 * One verification. It compares every partition, and then compares again those in which something was found, so that
 * nothing is reported that was only passing.
 */
export class Verifier {
  readonly #orders: VerifierOrders;
  readonly #time: Time;
  readonly #room: number;
  readonly #clusters: Both<Cluster>;
  readonly #work: Work[];
  #doing = "Starting.";
  #records = 0;
  #pacedUntilMs = 0;

  constructor(orders: VerifierOrders, readers: Both<LogReader>, time: Time, room = ROOM) {
    this.#orders = orders;
    this.#time = time;
    this.#room = room;
    const pace = (records: number, bytes: number): Promise<void> => this.#pace(records, bytes);
    this.#clusters = both((role) => ({ name: orders[role].name, reader: readers[role], pace }));
    this.#work = orders.topics.flatMap((topic) =>
      topic.source.flowStarts.map((_, index) => ({ topic, index, offsets: 1, done: 0 })),
    );
  }

  progress(): Omit<VerifierReport, "outcome"> {
    const work = this.#work;
    const part =
      sum(work.map(({ offsets, done }) => offsets * done)) / Math.max(1, sum(work.map(({ offsets }) => offsets)));
    const compared = {
      percent: Math.floor(100 * part),
      partitions: work.filter(({ outcome }) => outcome?.contents).length,
      records: this.#records,
      positions: sum(work.map(({ outcome }) => outcome?.positions ?? 0)),
    };
    return { run: this.#orders.run, message: this.#doing, compared };
  }

  async run(): Promise<VerifierOutcome> {
    const { waitMs } = this.#orders;
    let problem = await this.#round(this.#work, Math.min(waitMs, USUAL_SYNC_MS), "Comparing.");
    const doubtful = problem ? this.#work : this.#work.filter(({ outcome }) => outcome && isWorthRepeating(outcome));
    if (doubtful.length > 0) {
      const syncMs = doubtful.some(({ outcome }) => outcome?.ofPositions.length)
        ? waitMs
        : Math.min(waitMs, USUAL_SYNC_MS);
      problem = await this.#round(
        doubtful,
        syncMs,
        `Comparing ${counted(doubtful.length, "partition")} again, to be sure.`,
      );
    }
    const message = `The groups' positions were not all compared. ${problem}`;
    const general: Finding[] = problem ? [{ result: "unknown", kind: "notCompared", message }] : [];
    const compared = this.#work.flatMap(({ topic, index, outcome }) => (outcome ? [{ topic, index, ...outcome }] : []));
    return sumUp(this.#orders, compared, [...this.#orders.skipped, ...general]);
  }

  /**
   * Reads the positions, then the target's ends, then the source's. In that order every copy below the target's end has
   * its original below the source's, and every position is within its log. Returns any problem with the positions.
   */
  async #round(work: Work[], syncMs: number, doing: string): Promise<string | undefined> {
    const [orders, time] = [this.#orders, this.#time];
    const topics = unique(work.map(({ topic }) => topic));
    this.#doing = "Waiting for the groups' positions to be synced.";
    const { byPartition, problem } = await readPositions(orders, this.#clusters, () => time.sleep(syncMs));
    this.#doing = doing;
    const target = await this.#bounds("target", topics);
    const bounds = { target, source: await this.#bounds("source", topics) };
    const waitsUntilMs = time.nowMs() + orders.waitMs;
    for (const it of work) {
      const { oldest = 0, stable = 0 } = bounds.source(it.topic.name).value?.[it.index] ?? {};
      it.offsets = 1 + Math.min(Math.max(0, stable - oldest), orders.sample ?? Number.POSITIVE_INFINITY);
    }
    await pLimit(PARTITIONS_AT_ONCE).map(work, async (it) => {
      const { topic, index } = it;
      const logs = this.#logsOf(it, bounds);
      const onProgress = (part: number): void => {
        it.done = Math.max(it.done, Math.min(1, part));
      };
      const subject = { orders, topic, index, time, waitsUntilMs, room: this.#room, onProgress };
      it.outcome = logs.value
        ? await comparePartition(
            { ...subject, logs: logs.value },
            byPartition.get(partitionId(topic.name, index)) ?? [],
          )
        : notCompared(topic.name, index, logs.unknown);
      it.done = 1;
    });
    return problem;
  }

  async #bounds(role: Role, topics: VerifiedTopic[]): Promise<BoundsOf> {
    try {
      const found = await this.#clusters[role].reader.bounds(topics.map((it) => ({ name: it.name, id: it[role].id })));
      return (topic) => found.get(topic) ?? { unknown: "The topic was not listed." };
    } catch (error) {
      return () => ({ unknown: messageOf(error) });
    }
  }

  #logsOf({ topic, index }: Work, bounds: Both<BoundsOf>): Known<Both<PartitionLog>> {
    const logs: Partial<Both<PartitionLog>> = {};
    for (const role of ROLES) {
      const cluster = this.#clusters[role];
      const { value, unknown = "It has no such partition." } = bounds[role](topic.name);
      if (!value?.[index]) return { unknown: `On ${cluster.name}: ${unknown}` };
      logs[role] = new PartitionLog(cluster, { name: topic.name, id: topic[role].id }, index, value[index]);
    }
    return { value: logs as Both<PartitionLog> };
  }

  /** Keeps the reading of both sides together within the link's `maxBytesPerSecond`. */
  async #pace(records: number, bytes: number): Promise<void> {
    this.#records += records;
    const { maxBytesPerSecond } = this.#orders;
    if (maxBytesPerSecond === undefined) return;
    const nowMs = this.#time.nowMs();
    this.#pacedUntilMs = Math.max(nowMs, this.#pacedUntilMs) + (1000 * bytes) / maxBytesPerSecond;
    await this.#time.sleep(this.#pacedUntilMs - nowMs);
  }
}

/** Records that have not been copied yet have been waited for already. */
function isWorthRepeating({ ofRecords, ofPositions }: PartitionOutcome): boolean {
  return ofPositions.length > 0 || ofRecords.some(({ kind }) => kind !== "notCopiedYet");
}
