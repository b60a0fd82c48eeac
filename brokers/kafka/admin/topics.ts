import { setTimeout as sleep } from "node:timers/promises";
import { ConfigResourceTypes, type describeConfigsV2 } from "@platformatic/kafka";
import { unique } from "../../../common/collections.ts";
import { FOREVER_MS, HOUR_MS } from "../../../common/duration.ts";
import type { Known } from "../../../common/known.ts";
import { memoize, memoizePair } from "../../../common/memoize.ts";
import { coveredBy, isPattern } from "../../../common/patterns.ts";
import { messageOf } from "../../../common/text.ts";
import { isJournalTopic } from "../../api/journal.ts";
import { isDivertedTopic } from "../../api/model/diverted-topics.ts";
import { BrokerError, hasCode } from "../../api/model/errors.ts";
import type { Bounds, Settings, Topic, TopicSpec } from "../../api/model/topics.ts";
import type { KafkaClient } from "../client/client.ts";
import type { TopicLayout } from "../client/layout.ts";
import { listLogEnds, listOffsets } from "../client/offsets.ts";
import type { Session } from "../connection/session.ts";
import { CREATE_PARTITIONS, CREATE_TOPICS, DESCRIBE_CONFIGS } from "../protocol/apis.ts";
import { check, errorId, isKafkaError, kafkaError } from "../protocol/errors.ts";
import { COPIED_SETTINGS, deleteRetentionMs, expires, normalized } from "../protocol/topic-settings.ts";
import { PurgeRefusals } from "./delete-records.ts";
import { controllerOf } from "./every-broker.ts";
import { LeaderEpochs } from "./leader-epochs.ts";
import { LogStarts, type ObservedTopic } from "./log-starts.ts";
import { OpenTransactions } from "./open-transactions.ts";
import { canChangeSettings, changeSettings, type Setting } from "./settings/change.ts";
import { type Refusal, SettingRefusals } from "./settings/refusals.ts";

const SETTINGS_MAX_AGE_MS = 2000;
const TIMEOUT_MS = 4000;
const MIN_IN_SYNC = "min.insync.replicas";
const WARPSTREAM_TYPE = "warpstream.topic.type";
const OBSERVED_SETTINGS = [...COPIED_SETTINGS, MIN_IN_SYNC, WARPSTREAM_TYPE];
/**
 * The settings that every release and imitation of Kafka knows. An unknown setting makes the creation of a topic
 * fail.
 */
const KNOWN_EVERYWHERE = ["cleanup.policy", "retention.ms"];
/** What to try, in turn, where a hosted service has a least `segment.ms`. */
const LONGER_SEGMENTS_MS = [HOUR_MS / 6, HOUR_MS, 4 * HOUR_MS, 24 * HOUR_MS];
const ONLY_COMPACTED = "Kafka deletes no records of a topic whose cleanup.policy is only compact.";
const NOT_SERVED_YET = ["NOT_LEADER_OR_FOLLOWER", "UNKNOWN_TOPIC_OR_PARTITION", "LEADER_NOT_AVAILABLE"];

/** Describes a cluster's topics for the operator, and creates or changes them. */
export class KafkaTopics {
  readonly #client: KafkaClient;
  readonly #refusals: PurgeRefusals;
  readonly #refusedSettings = new SettingRefusals();
  readonly #starts: LogStarts;
  readonly #transactions: OpenTransactions;
  readonly #epochs: LeaderEpochs;
  #cached: { atMs: number; settings: Map<string, Settings | BrokerError> } | undefined;

  constructor(client: KafkaClient) {
    this.#client = client;
    this.#refusals = new PurgeRefusals(client);
    this.#starts = new LogStarts(client);
    this.#transactions = new OpenTransactions(client);
    this.#epochs = new LeaderEpochs(client);
  }

  /** The topics that match any of `patterns`. A topic that exists and cannot be read is unknown, not absent. */
  async read(patterns: readonly string[]): Promise<Map<string, Known<Topic>>> {
    if (patterns.length === 0) return new Map();
    const names = patterns.filter((it) => !isPattern(it));
    const listed =
      names.length < patterns.length ? (await this.#client.layout(null)).topics : new Map<string, TopicLayout>();
    // A full listing leaves out the topics that the user may not describe. Those must not pass for deleted, so they
    // are asked for by name.
    const unlisted = names.filter((name) => !listed.has(name));
    const named = unlisted.length > 0 ? (await this.#client.layout(unlisted)).topics.values() : [];
    const [wanted, wild] = [new Set(names), patterns.filter(isPattern)];
    const found = [...listed.values(), ...named].filter(
      ({ name, internal, errorCode }) =>
        (wanted.has(name) || coveredBy(wild, name)) &&
        !internal &&
        !isJournalTopic(name) &&
        errorId(errorCode) !== "UNKNOWN_TOPIC_OR_PARTITION",
    );
    const [{ logs, failures }, settings, refusals] = await Promise.all([
      listLogEnds(this.#client, found),
      this.#recentSettings(found),
      this.#refusals.read(found.map(({ name }) => name)),
    ]);
    for (const [name, failure] of await this.#epochs.note(found, logs)) failures.set(name, failure);
    const topics = new Map<string, Known<Topic>>();
    const readable: (ObservedTopic & { own: Settings })[] = [];
    for (const layout of found) {
      const { name, errorCode } = layout;
      const failure = errorCode === 0 ? failures.get(name) : kafkaError(errorCode, `describe ${name}`);
      const own = settings.get(name) ?? new BrokerError("unavailable", `Kafka did not describe ${name}.`);
      const partitions = (logs.get(name) ?? []).map(({ oldest, end }) => ({ oldest, end }));
      if (failure || own instanceof BrokerError) topics.set(name, { unknown: messageOf(failure ?? own) });
      else readable.push({ layout, own, bounds: partitions, capBytes: capOf(own) });
    }
    await this.#starts.note(readable);
    for (const { layout, own, bounds: partitions, capBytes } of readable) {
      const { name } = layout;
      const refusal = expires(own) ? refusals.get(name) : ONLY_COMPACTED;
      const purging = { ...this.#starts.factsOf(name), capBytes, refusal };
      const openTransactions = this.#transactions.note(name, logs.get(name) ?? []);
      const refused = this.#refusedSettings.of(name, layout.id, own);
      topics.set(name, {
        value: {
          ...describe(layout, own, partitions),
          purging,
          logVersions: this.#epochs.of(layout),
          openTransactions,
          refused,
        },
      });
    }
    this.#transactions.lookUpNames(readable.map(({ layout }) => layout));
    return topics;
  }

  /**
   * Creates the topic, or adds partitions and changes settings until it matches the spec. A setting that the broker
   * does not take is left as it is, and `read` then reports it.
   */
  async ensure(spec: TopicSpec): Promise<void> {
    const refusals = await this.#ensure(spec, false);
    // Diverted records are the only copy on this side, and must not be written to a topic that would drop them.
    if (isDivertedTopic(spec.name)) insistOn(refusals, ["cleanup.policy", "retention.ms", "retention.bytes"]);
  }

  /**
   * As `ensure`, for a journal. It gets up to three replicas, since a cluster's default may be one and no move can run
   * without it. Its segments are the shortest that the broker allows.
   */
  async ensureJournal(spec: TopicSpec): Promise<void> {
    let refusals = await this.#ensure(spec, true);
    for (const ms of LONGER_SEGMENTS_MS) {
      if (!(Number(refusals["segment.ms"]?.kept) > ms)) break;
      refusals = await this.#ensure({ ...spec, settings: { ...spec.settings, "segment.ms": ms } }, true);
    }
    insistOn(refusals, ["cleanup.policy"]);
  }

  /** The replication factor and `min.insync.replicas` are the cluster's defaults, unless more is asked for. */
  async #ensure(spec: TopicSpec, replicated: boolean): Promise<Record<string, Refusal>> {
    const { name, partitions } = spec;
    const layout = await this.#client.layout([name]);
    const controller = this.#client.session(await controllerOf(this.#client));
    // A topic that does not exist has no partitions.
    const existing = layout.topics.get(name)?.leaders.length ?? 0;
    if (existing === 0) await createTopic(controller, spec, { brokers: layout.brokers.length, replicated });
    else if (existing < partitions) {
      const reply = await controller.call(CREATE_PARTITIONS, [{ name, count: partitions }], TIMEOUT_MS, false);
      check(reply.results, `add partitions to ${name}`);
    }
    const { id, settings: before } = await this.#awaitSettings(spec, () => true);
    if (existing < partitions) await this.#untilServed(name);
    try {
      const refusals = (await canChangeSettings(controller)) ? await this.#change(controller, spec, before) : {};
      this.#refusedSettings.note(name, id, refusals, spec.retentionMs);
      return refusals;
    } finally {
      this.#cached = undefined;
    }
  }

  /** Changes the settings that differ, and returns those that the broker refused, clamped or ignored. */
  async #change(controller: Session, spec: TopicSpec, before: Settings): Promise<Record<string, Refusal>> {
    const changes = wantedSettings(spec).filter(({ name, value }) => name in before && before[name] !== value);
    if (changes.length === 0) return {};
    const refused = await changeSettings(controller, spec.name, before, changes);
    const isSettled = (actual: Settings, { name, value }: Setting): boolean =>
      actual[name] !== before[name] || this.#refusedSettings.isKnown(name, value, actual[name]);
    const accepted = changes.filter(({ name }) => !refused.has(name));
    const { settings: after } = await this.#awaitSettings(spec, (actual) =>
      // A policy that was set in two steps shows the first for a moment.
      accepted.every((it) => (it.name === "cleanup.policy" ? actual[it.name] === it.value : isSettled(actual, it))),
    );
    const refusalOf = ({ name, value: asked }: Setting): [string, Refusal] => {
      const kept = after[name];
      return [name, { asked, kept, why: refused.get(name) ?? `Kafka accepted ${asked}, and reports ${kept}.` }];
    };
    return Object.fromEntries(changes.filter(({ name, value }) => after[name] !== value).map(refusalOf));
  }

  /**
   * Reads the topic's settings once it has its partitions, and for a while reads again until they are `isDone`. Brokers
   * learn of a change after the controller does.
   */
  async #awaitSettings(
    spec: TopicSpec,
    isDone: (settings: Settings) => boolean,
  ): Promise<{ id: string; settings: Settings }> {
    const { name, partitions } = spec;
    const keys = unique(["cleanup.policy", ...wantedSettings(spec).map((it) => it.name)]);
    let last: { id: string; settings: Settings } | undefined;
    for (let attempt = 0; attempt < 100; attempt++) {
      const { id = "", leaders = [] } = (await this.#client.layout([name])).topics.get(name) ?? {};
      this.#client.forgetLayout();
      if (leaders.length >= partitions) {
        const settings = (await this.#client.anyBroker((session) => readSettings(session, [name], keys))).get(name);
        if (hasCode(settings, "forbidden")) throw settings;
        if (settings && !(settings instanceof BrokerError)) last = { id, settings };
      }
      if (last && isDone(last.settings)) break;
      await sleep(25);
    }
    if (!last) throw new BrokerError("unavailable", `The change to ${name} was accepted and does not show yet.`);
    return last;
  }

  /** Waits a moment for the topic's leaders to answer, since a new partition is listed before its leader serves it. */
  async #untilServed(name: string): Promise<void> {
    for (let attempt = 0; attempt < 40; attempt++) {
      const { topics } = await this.#client.layout([name]);
      const { failures } = await listOffsets(this.#client, [...topics.values()], "end");
      if (!isKafkaError(failures.get(name), ...NOT_SERVED_YET)) return;
      await sleep(25);
    }
  }

  async #recentSettings(topics: TopicLayout[]): Promise<Map<string, Settings | BrokerError>> {
    const names = topics.map(({ name }) => name);
    if (this.#cached && performance.now() - this.#cached.atMs < SETTINGS_MAX_AGE_MS) {
      const { settings } = this.#cached;
      const isRead = (name: string): boolean => settings.has(name) && !(settings.get(name) instanceof BrokerError);
      if (names.every(isRead)) return settings;
    }
    const fresh = await this.#client.anyBroker((session) => readSettings(session, names, OBSERVED_SETTINGS));
    this.#cached = { atMs: performance.now(), settings: fresh };
    return fresh;
  }
}

/**
 * Each topic's settings in force, whether its own or the cluster's defaults, since the other side's defaults may
 * differ.
 */
export async function readSettings(
  session: Session,
  names: string[],
  keys: string[],
): Promise<Map<string, Settings | BrokerError>> {
  if (names.length === 0 || !(await session.pick(DESCRIBE_CONFIGS))) return new Map(names.map((name) => [name, {}]));
  const resources = names.map((resourceName) => ({
    resourceType: ConfigResourceTypes.TOPIC,
    resourceName,
    configurationKeys: keys,
  }));
  const { results } = await session.call(DESCRIBE_CONFIGS, resources, false, false);
  return new Map(
    results.map(({ resourceName, errorCode, configs }): [string, Settings | BrokerError] => [
      resourceName,
      errorCode === 0 ? settingsIn(configs, keys) : kafkaError(errorCode, `describe the settings of ${resourceName}`),
    ]),
  );
}

const settingsIn = memoizePair(
  (configs: describeConfigsV2.DescribeConfigsResponseConfig[], keys: string[]): Settings => {
    const shown = configs.filter(({ name, value }) => keys.includes(name) && value !== null);
    return Object.fromEntries(shown.map(({ name, value }) => [name, normalized(name, String(value))]));
  },
);

/** Throws if the broker refused one of these settings. */
function insistOn(refusals: Record<string, Refusal>, names: string[]): void {
  const name = names.find((it) => it in refusals);
  if (name)
    throw new BrokerError("refused", `The topic needs ${name}=${refusals[name]?.asked}. ${refusals[name]?.why}`);
}

function wantedSettings({ retentionMs, settings, fixedSettings, wantedMinInSync }: TopicSpec): Setting[] {
  const derived: Settings = {};
  if (retentionMs !== undefined && expires(settings))
    derived["retention.ms"] = retentionMs >= FOREVER_MS ? -1 : retentionMs;
  if (wantedMinInSync !== undefined) derived[MIN_IN_SYNC] = wantedMinInSync;
  const all = { ...derived, ...settings, ...fixedSettings };
  return Object.entries(all).map(([name, value]) => ({ name, value: String(value) }));
}

/** If the cluster refuses the settings, creates the topic with fewer of them. `ensure` then sets what it can. */
async function createTopic(
  controller: Session,
  spec: TopicSpec,
  { brokers, replicated }: { brokers: number; replicated: boolean },
): Promise<void> {
  const { name, partitions, wantedMinInSync: minInSync = 1 } = spec;
  const choosesItself = (await controller.pick(CREATE_TOPICS))?.version === CREATE_TOPICS[0].version;
  const takesDefault = choosesItself && !replicated && minInSync === 1;
  // One replica more than must be in sync lets a broker restart without stopping the writes.
  const replicationFactor = takesDefault ? -1 : Math.min(Math.max(3, minInSync + 1), brokers);
  const create = async (configs: Setting[]): Promise<void> => {
    const topic = { name, numPartitions: partitions, replicationFactor, assignments: [], configs };
    const reply = await controller.call(CREATE_TOPICS, [topic], TIMEOUT_MS, false);
    check(reply.topics, `create ${name}`, "TOPIC_ALREADY_EXISTS");
  };
  const wanted = wantedSettings(spec);
  const orOnly = (names: string[]) => (error: unknown) =>
    hasCode(error, "refused") ? create(wanted.filter((it) => names.includes(it.name))) : Promise.reject(error);
  await create(wanted)
    .catch(orOnly(KNOWN_EVERYWHERE))
    .catch(orOnly(["cleanup.policy"]));
}

function capOf(settings: Settings): number | undefined {
  const bytes = Number(settings["retention.bytes"]);
  return expires(settings) && bytes >= 0 ? bytes : undefined;
}

function describe({ name, id, replicas }: TopicLayout, read: Settings, bounds: Bounds[]): Topic {
  return { name, id, partitions: bounds.length, replicas, bounds, ...describeSettings(read) };
}

/** Memoized, so that what decisions work out from a topic's settings stays valid for as long as those do. */
const describeSettings = memoize((read: Settings): Omit<Topic, "name" | "id" | "partitions" | "bounds"> => {
  const { [MIN_IN_SYNC]: minInSync, [WARPSTREAM_TYPE]: type, ...all } = read;
  const { "retention.ms": retention, ...others } = all;
  const keptMs = expires(all) && Number(retention) >= 0 ? Math.min(Number(retention), FOREVER_MS) : FOREVER_MS;
  return {
    retentionMs: retention === undefined ? undefined : keptMs,
    settings: expires(all) ? others : all,
    fixedSettings: {},
    // A topic whose policy is not shown counts as compacted, which is the safer assumption.
    compacted: String(all["cleanup.policy"] ?? "compact").includes("compact"),
    deleteRetentionMs: deleteRetentionMs(all),
    capped: capOf(all) !== undefined,
    minInSync: minInSync === undefined ? undefined : Number(minInSync),
    acknowledgesEarly: type === "lightning" ? `Its ${WARPSTREAM_TYPE} must not be lightning.` : undefined,
  };
});
