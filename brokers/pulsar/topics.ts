import pLimit from "p-limit";
import { allOf } from "../../common/all-of.ts";
import { unique } from "../../common/collections.ts";
import type { Known } from "../../common/known.ts";
import { messageOf } from "../../common/text.ts";
import { BrokerError } from "../api/model/errors.ts";
import type { Topic, TopicSpec } from "../api/model/topics.ts";
import type { AdminApi } from "./admin/configuration.ts";
import { deadLetterTopics } from "./admin/dead-letters.ts";
import {
  type ListedTopic,
  listTopics,
  matching,
  partitionCount,
  replicationClusters,
  topicsNear,
} from "./admin/listing.ts";
import { inactivitySchema, readNamespaceSettings } from "./admin/namespace-policies.ts";
import { ensureNamespace } from "./admin/namespaces.ts";
import { CONFLICT, namespaceSettingChanges, readSettings, schemaConflict, settingChanges } from "./admin/settings.ts";
import { ExpiringCache } from "./expiring-cache.ts";
import type { LogReader } from "./log/log-reader.ts";
import {
  groupsOf,
  oldestUncopiedSeconds,
  type PartitionStats,
  readBacklogStarts,
  readPartitions,
  replicationOf,
} from "./log/stats.ts";
import { namesTopics, notATopic, requireNamespace, topicPath } from "./names.ts";
import type { NamespaceSettings, TopicSettings } from "./standby-settings.ts";

/** Reading a topic's settings takes up to sixteen calls, so they are cached for this long. */
const SETTINGS_KEEP_MS = 20_000;
/** With many topics they are kept longer, so that about one topic's are read in this time. */
const SETTINGS_KEEP_MS_EACH = 1000;
/** How long a topic that a link was found to manage is taken to be so. */
const LINKED_KEEP_MS = 60_000;
/** A group only moves forward, so a cached start of its backlog errs on the safe side. */
const BACKLOG_STARTS_KEEP_MS = 10_000;

/** By default Pulsar deletes a topic that has had no subscription and no producer for a minute. */
const NEVER_INACTIVE = {
  inactiveTopicDeleteMode: "delete_when_no_subscriptions",
  maxInactiveDurationSeconds: 60,
  deleteWhileInactive: false,
};

type CachedSettings = TopicSettings & Pick<Topic, "perishable">;

/** Reads Pulsar's topics with the state of their replication, and creates and changes them. */
export class PulsarTopics {
  readonly #admin: AdminApi;
  readonly #settings = new ExpiringCache<CachedSettings>(SETTINGS_KEEP_MS);
  readonly #backlogStarts = new ExpiringCache<Map<string, number>>(BACKLOG_STARTS_KEEP_MS);
  readonly #namespaces = new ExpiringCache<NamespaceSettings>(SETTINGS_KEEP_MS);
  readonly #linked = new ExpiringCache<boolean>(LINKED_KEEP_MS);
  readonly #logs: LogReader;

  constructor(admin: AdminApi, logs: LogReader) {
    this.#admin = admin;
    this.#logs = logs;
  }

  async read(patterns: readonly string[]): Promise<Map<string, Known<Topic>>> {
    const { client } = this.#admin;
    const near = await topicsNear(client, patterns);
    const deadLetters = near.map(({ name }) => name).filter((name) => /-(DLQ|RETRY)$/.test(name));
    const found = await allOf(client.limit, matching(patterns, near), async (listed) => {
      const known = await this.#readTopic(listed, deadLetters).then(
        (value): Known<Topic> => ({ value }),
        (error: unknown) => ({ unknown: `${listed.name} cannot be read. ${messageOf(error)}` }),
      );
      return [listed.name, known] as const;
    });
    const misspelt = patterns.filter((it) => !namesTopics(it)).map((it) => [it, { unknown: notATopic(it) }] as const);
    return new Map([...found, ...misspelt]);
  }

  async readers(patterns: readonly string[]): Promise<string[]> {
    const { client, configuration } = this.#admin;
    const [topics, limits] = await Promise.all([listTopics(client, patterns), configuration()]);
    const all = await allOf(client.limit, topics, (it) => readPartitions(this.#admin, it.name, it.partitioned));
    return unique(
      all.flat().flatMap((it) => groupsOf(it, limits).filter((group) => it.subscriptions[group]?.consumers.length)),
    );
  }

  async ensure(spec: TopicSpec): Promise<void> {
    const { client } = this.#admin;
    const { name } = spec;
    const namespace = requireNamespace(name);
    try {
      await ensureNamespace(this.#admin, namespace);
      const before = await readNamespaceSettings(client, namespace, this.#linked);
      for (const call of namespaceSettingChanges(namespace, spec.settings, before)) await client.send(call);
      await this.#ensurePartitions(spec);
      await client.send({ method: "POST", path: topicPath(name, "/inactiveTopicPolicies"), body: NEVER_INACTIVE });
      const actual = await readSettings(client, name, await readNamespaceSettings(client, namespace, this.#linked));
      for (const call of settingChanges(name, spec, actual))
        if ((await client.send(call)).status === CONFLICT) throw schemaConflict(name);
    } finally {
      this.#namespaces.forget(namespace);
      this.#settings.forget(name);
    }
  }

  async #ensurePartitions({ name, partitions, fixedSettings }: TopicSpec): Promise<void> {
    const { client } = this.#admin;
    const partitioned = fixedSettings.partitioned ?? true;
    const existing = await partitionCount(client, name);
    if (existing === undefined) {
      const [rest, body] = partitioned ? ["/partitions?createLocalTopicOnly=true", partitions] : [""];
      await client.create(topicPath(name, rest), body);
    } else if (existing > 0 !== partitioned) {
      const message = `${name} is partitioned on one cluster and not on the other, and Pulsar cannot copy between those. Save what you need of this one, then delete it.`;
      throw new BrokerError("refused", message);
    } else if (partitioned && existing < partitions) {
      // The update is forced, because Pulsar's replicator may already have caused the new partitions to be created.
      const path = topicPath(name, "/partitions?updateLocalTopicOnly=true&force=true");
      await client.send({ method: "POST", path, body: partitions });
    }
  }

  async #readTopic({ name, partitioned }: ListedTopic, deadLetters: string[]): Promise<Topic> {
    const { client, configuration } = this.#admin;
    const keepMs = Math.max(SETTINGS_KEEP_MS, this.#settings.size * SETTINGS_KEEP_MS_EACH);
    const [limits, partitions, clusters, kept] = await Promise.all([
      configuration(),
      readPartitions(this.#admin, name, partitioned),
      replicationClusters(client, name),
      this.#settings.get(name, () => this.#readSettings(name), keepMs),
    ]);
    const peers = clusters.filter((cluster) => cluster !== limits.clusterName);
    const ages = await Promise.all(peers.map(async (peer) => [peer, await this.#ages(partitions, peer)] as const));
    const hasBacklog = partitions.some((it) =>
      groupsOf(it, limits).some((group) => it.subscriptions[group]?.msgBacklog),
    );
    const readStarts = () => readBacklogStarts(this.#admin, name, partitioned).catch(() => new Map<string, number>());
    const backlogStarts = peers.length > 0 && hasBacklog ? await this.#backlogStarts.get(name, readStarts) : new Map();
    const hasThreshold = Number(kept.settings.compactionThreshold) > 0;
    const isCompactedByHand = !hasThreshold && partitions.some((it) => it.subscriptions.__compaction);
    const compacted = hasThreshold || isCompactedByHand;
    const retention = {
      compacted,
      retentionMs: kept.retentionMs,
      isCapped: Number(kept.settings.retentionSizeInMB) > 0,
    };
    const [peer, ...others] = peers;
    const logs = peer && others.length === 0 ? await this.#logs.read(name, partitions, peer, retention) : undefined;
    const wokenAgoMs = (partition: string): number =>
      performance.now() - (this.#logs.cacheOf(partition).wokenAtMs ?? Number.NEGATIVE_INFINITY);
    const replication = replicationOf({ partitions, peers, ages: new Map(ages), backlogStarts, wokenAgoMs }, limits);
    const createdMs = Math.min(...partitions.map((it) => it.topicCreationTimeStamp));
    return {
      name,
      id: partitions[0]?.topicCreationTimeStamp ? partitions[0].topicCreationTimeStamp.toString(36) : "",
      partitions: partitions.length,
      ...kept,
      ...(isCompactedByHand && { settings: { ...kept.settings, isCompactedByHand } }),
      fixedSettings: { partitioned },
      compacted,
      // Retention goes by when a ledger was closed, whatever the age of its records, and none is older than its topic.
      ...(partitions.some((it) => it.storageSize > 0) && { purging: { oldestRecordMs: createdMs } }),
      // Pulsar has no offsets, so these bounds tell only whether a partition contains anything.
      bounds: partitions.map(({ storageSize }) => ({ oldest: 0, end: Math.sign(storageSize) })),
      replication: {
        ...replication,
        logs,
        deadLetterTopics: deadLetterTopics(name, [...replication.groups.keys()], deadLetters),
      },
    };
  }

  async #readSettings(name: string): Promise<CachedSettings> {
    const { client } = this.#admin;
    const namespace = requireNamespace(name);
    const inherited = await this.#namespaces.get(namespace, () =>
      readNamespaceSettings(client, namespace, this.#linked),
    );
    const [kept, inactivity] = await Promise.all([
      readSettings(client, name, inherited),
      client.get(topicPath(name, "/inactiveTopicPolicies?applied=true"), inactivitySchema),
    ]);
    return { ...kept, perishable: inactivity?.deleteWhileInactive ?? true };
  }

  #ages(partitions: PartitionStats[], peer: string): Promise<(number | undefined)[]> {
    const behind = partitions.filter(({ replication }) => replication[peer]?.replicationBacklog);
    return allOf(pLimit(4), behind, ({ name }) => oldestUncopiedSeconds(this.#admin, name, peer));
  }
}
