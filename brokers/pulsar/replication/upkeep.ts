import pLimit from "p-limit";
import { allOf } from "../../../common/all-of.ts";
import { sameJson } from "../../../common/json.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { Alignment, GroupBacklog } from "../../api/model/native-log.ts";
import type { AlignOrder, CompareKeysOrder, UpkeepOrder } from "../../api/native.ts";
import { partitionCount } from "../admin/listing.ts";
import type { PulsarClient } from "../client.ts";
import { countBacklog } from "../log/backlog.ts";
import { KeyScan } from "../log/key-scan.ts";
import { type Located, locate } from "../log/locate.ts";
import { type Log, readLog, unlessOpaque } from "../log/log.ts";
import type { LogReader } from "../log/log-reader.ts";
import { partitionNames, subscriptionPath, topicPath } from "../names.ts";

/**
 * Carries out the work that Pulsar's replication leaves undone, such as aligning a group with the peer. Outcomes are
 * stored in the `LogReader`, so that the next observation shows them.
 */
export class PulsarUpkeep {
  readonly #client: PulsarClient;
  readonly #reader: LogReader;

  constructor(client: PulsarClient, reader: LogReader) {
    this.#client = client;
    this.#reader = reader;
  }

  async carryOut(order: UpkeepOrder): Promise<void> {
    const count = await partitionCount(this.#client, order.topic);
    // The topic must be checked first, because subscribing would create it.
    if (count === undefined) throw new BrokerError("topicMissing", `${order.topic} does not exist.`);
    const names = partitionNames(order.topic, count);
    const logOf = async (index: number): Promise<Log> => {
      const name = names[index];
      if (!name) throw new BrokerError("topicMissing", `${order.topic} has no partition ${index}.`);
      return readLog(this.#client, name);
    };
    switch (order.kind) {
      case "align":
        await allOf(pLimit(8), order.partitions, async (it) => this.#align(await logOf(it.index), order, it));
        return;
      case "compareKeys":
        return this.#compareKeys(await logOf(order.partition), order);
      case "wake":
        // Pulsar starts a replicator only for a record, or as it loads the topic.
        await allOf(pLimit(8), order.partitions, async (index) => {
          const { name } = await logOf(index);
          await this.#client.send({ method: "PUT", path: topicPath(name, "/unload") });
          this.#reader.cacheOf(name).wokenAtMs = performance.now();
        });
        return;
      case "deleteGroup":
        // Without force, Pulsar refuses while the group has consumers.
        await allOf(pLimit(8), names, (name) =>
          this.#client.send({ method: "DELETE", path: subscriptionPath(name, order.group), tolerated: [404] }),
        );
    }
  }

  async #align(log: Log, { group, ownRecords }: AlignOrder, wanted: AlignOrder["partitions"][number]): Promise<void> {
    const { position, notPast, backlog } = wanted;
    const before = log.cursors.get(group);
    const current = before && log.indexAfter(before.consumed);
    const located =
      position === "start"
        ? { index: 0, lacksNext: false }
        : await unlessOpaque(locate(log, position, current, ownRecords));
    const index = Math.min(located?.index ?? current ?? 0, notPast ? log.indexAfter(notPast) : log.size);
    const [ledgerId, entryId] = log.idAt(index);
    const path = subscriptionPath(log.name, group);
    const moves = index !== current || (before?.hasHoles === true && located !== undefined);
    if (!before) await this.#client.create(`${path}?replicated=true`, { ledgerId, entryId });
    else if (moves)
      await this.#client.send({ method: "POST", path: `${path}/resetcursor`, body: { ledgerId, entryId } });

    const isChanged = !before || moves;
    // A reset drops the stored flag that makes a subscription replicated.
    if (isChanged)
      await this.#client.send({ method: "POST", path: `${path}/replicatedSubscriptionStatus`, body: true });
    const consumed = (isChanged ? await readLog(this.#client, log.name) : log).cursors.get(group)?.consumed;
    if (!consumed) throw new BrokerError("unavailable", `${group} was deleted from ${log.name} meanwhile.`);
    this.#reader.cacheOf(log.name).alignments.set(group, {
      position,
      backlog,
      consumed,
      atMs: performance.now(),
      nextRecord: nextRecordOf(located),
      repeats: backlog && (await this.#countRepeats(log, group, index, backlog)),
    });
  }

  /**
   * How many records the group would get again here. If a backlog is too long to count, entries stand in for records.
   */
  async #countRepeats(log: Log, group: string, index: number, onPeer: GroupBacklog): Promise<number> {
    const records = onPeer.records === undefined ? undefined : await countBacklog(this.#client, log.name, group);
    const repeats = records === undefined ? log.size - index - onPeer.entries : records - (onPeer.records ?? 0);
    return Math.max(0, repeats);
  }

  async #compareKeys(log: Log, order: CompareKeysOrder): Promise<void> {
    const cache = this.#reader.cacheOf(log.name);
    const { consumed } = order.parted;
    if (!cache.keys || !sameJson(cache.keys.parted, consumed)) cache.keys = new KeyScan(consumed, log);
    await cache.keys.readOn(log, order);
  }
}

function nextRecordOf(located: Located | undefined): Alignment["nextRecord"] {
  if (!located) return "unknown";
  return located.lacksNext ? "missing" : "present";
}
