import { mapValues } from "../../../common/collections.ts";
import type { Known } from "../../../common/known.ts";
import { coveredBy } from "../../../common/patterns.ts";
import { required } from "../../../common/required.ts";
import { messageOf } from "../../../common/text.ts";
import type { LinkWriters, LogBounds, LogPiece, LogReader, Writer } from "../../api/log-reader.ts";
import type { Connection } from "../../api/model/connection.ts";
import { BrokerError } from "../../api/model/errors.ts";
import { type Offsets, partitionId } from "../../api/model/offsets.ts";
import type { TopicRef } from "../../api/model/topics.ts";
import type { Batch } from "../../records/batch.ts";
import { decode } from "../../records/decode.ts";
import { keyAndValueIn } from "../../records/records.ts";
import { fetchCommits } from "../admin/groups/commits.ts";
import { atEachCoordinator } from "../admin/groups/coordinators.ts";
import { KafkaClient } from "../client/client.ts";
import { Fetcher } from "../client/fetcher.ts";
import { checkedTopic, type TopicLayout } from "../client/layout.ts";
import { firstSince, listOffsets, orThrow } from "../client/offsets.ts";
import { isRepairId, writtenByAny } from "../protocol/producer-ids.ts";
import { abortedBatches } from "../source/aborted.ts";

const FETCH_BYTES = 1024 * 1024;
/** A small fetch can unpack to a great deal, so a piece ends with the batch that passes one of these limits. */
const PIECE = { bytes: 4 * 1024 * 1024, records: 10_000 };

/** Reads Kafka's logs as a `read_committed` consumer does. It makes no request that changes anything. */
export class KafkaLogReader implements LogReader {
  readonly #client: KafkaClient;
  readonly #fetcher: Fetcher;
  readonly #isCopy: (producerId: bigint) => boolean;
  readonly #isRedelivery: (producerId: bigint) => boolean;

  constructor(connection: Connection, { copies, redeliveries }: LinkWriters) {
    this.#client = new KafkaClient(connection);
    this.#fetcher = new Fetcher(this.#client, { committed: true, channel: "fetch" });
    this.#isCopy = writtenByAny(copies);
    this.#isRedelivery = writtenByAny(redeliveries);
  }

  async bounds(topics: readonly TopicRef[]): Promise<Map<string, Known<LogBounds[]>>> {
    const layout = await this.#client.layout(topics.map(({ name }) => name));
    const bounds = new Map<string, Known<LogBounds[]>>();
    const found = topics.flatMap((topic): TopicLayout[] => {
      try {
        return [checkedTopic(layout, topic)];
      } catch (error) {
        bounds.set(topic.name, { unknown: messageOf(error) });
        return [];
      }
    });
    // In this order, the three offsets of a partition can only rise.
    const oldest = await listOffsets(this.#client, found, "oldest");
    const stable = await listOffsets(this.#client, found, "stable");
    const end = await listOffsets(this.#client, found, "end");
    for (const { name, leaders } of found) {
      const failure = [oldest, stable, end].map(({ failures }) => failures.get(name)).find(Boolean);
      const boundsOf = (_: unknown, index: number): LogBounds =>
        mapValues({ oldest, stable, end }, ({ offsets }) =>
          required(offsets[partitionId(name, index)], "a listed offset"),
        ) as Record<keyof LogBounds, number>;
      bounds.set(name, failure ? { unknown: messageOf(failure) } : { value: leaders.map(boundsOf) });
    }
    return bounds;
  }

  async read(topic: TopicRef, index: number, from: number): Promise<LogPiece> {
    const { batches, aborted } = await this.#fetcher.fetch({ topic, index, from, bytes: FETCH_BYTES });
    const isAborted = abortedBatches(aborted);
    const piece: LogPiece = { records: [], next: from, bytes: 0, hasGaps: false };
    let unpackedBytes = 0;
    for (const batch of batches) {
      const flaw = batch.flaw();
      if (flaw) throw new BrokerError("refused", `The batch at offset ${piece.next} ${flaw}.`);
      piece.hasGaps ||= batch.offset > piece.next || batch.count < batch.next - batch.offset;
      if (!isAborted(batch) && !batch.is("control") && batch.count > 0) {
        const writer = this.#writerOf(batch);
        const isRestamped = writer !== "application" && batch.is("appendTime");
        for (const { offset, timestamp, body: content } of await decode(batch)) {
          unpackedBytes += content.length;
          if (offset < from) continue;
          const { key, value } = keyAndValueIn(content);
          piece.records.push({ offset, timestampMs: Number(timestamp), isRestamped, writer, content, key, value });
        }
      }
      piece.next = Math.max(piece.next, batch.next);
      piece.bytes += batch.bytes.length;
      if (piece.next > from && (unpackedBytes > PIECE.bytes || piece.records.length > PIECE.records)) break;
    }
    return piece;
  }

  async offsetSince(topic: TopicRef, index: number, timestampMs: number): Promise<number | undefined> {
    // Kafka takes a negative timestamp for the name of an end of the log.
    if (timestampMs < 0) return 0;
    return (await firstSince(this.#client, topic, index, timestampMs))?.offset;
  }

  async positions(groups: readonly string[], topics: ReadonlySet<string>): Promise<Map<string, Offsets>> {
    const found = await atEachCoordinator(this.#client, "lookup", async (session, listed) => {
      const names = listed.filter(({ name, protocol }) => protocol !== "share" && coveredBy(groups, name));
      const asked = names.map(({ name }) => name);
      return [...orThrow(await fetchCommits(session, asked, (topic) => topics.has(topic), false)).commits];
    });
    return new Map(found.map(([group, commits]) => [group, mapValues(commits, ({ offset }) => offset)]));
  }

  close(): void {
    this.#client.close();
  }

  #writerOf({ producerId }: Batch): Writer {
    if (this.#isCopy(producerId)) return isRepairId(producerId) ? "repair" : "copy";
    return this.#isRedelivery(producerId) ? "redelivery" : "application";
  }
}
