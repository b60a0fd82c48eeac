import { groupBy, unique } from "../../../common/collections.ts";
import { sameJson } from "../../../common/json.ts";
import { coveredBy, isNameOrPrefix } from "../../../common/patterns.ts";
import { required } from "../../../common/required.ts";
import { Rota } from "../../../common/rota.ts";
import type { Address } from "../../api/model/connection.ts";
import { BrokerError, hasCode } from "../../api/model/errors.ts";
import { type PartitionId, partitionId } from "../../api/model/offsets.ts";
import type { Bounds, TopicRef } from "../../api/model/topics.ts";
import type { GroupReading } from "../../api/pipe/source.ts";
import { type Commits, fetchCommits, topicsOf } from "../admin/groups/commits.ts";
import { findCoordinator, findCoordinators, listGroupsAt } from "../admin/groups/coordinators.ts";
import { describeMembers, type ListedGroup } from "../admin/groups/members.ts";
import type { KafkaClient } from "../client/client.ts";
import { nameOf, type TopicLayout } from "../client/layout.ts";
import { listBounds, orThrow } from "../client/offsets.ts";
import type { Session } from "../connection/session.ts";
import { METADATA } from "../protocol/apis.ts";
import { check } from "../protocol/errors.ts";

/** For how long after a group has moved it is read in every round. */
const ACTIVE_MS = 60_000;

interface Query {
  topics: readonly TopicLayout[];
  /** False for a group whose last reading may stand. */
  isDue(group: string): boolean;
  bounds: Record<PartitionId, Bounds>;
  /** Whether a group fails to be read while a transaction is about to change one of its positions. */
  stable: boolean;
  /** Groups that must not pass for deleted unless their coordinator says so. */
  expected: readonly string[];
}

interface PositionsRead {
  positions: Map<string, Commits>;
  /** The errors, by the group, broker or pattern that could not be read. */
  failures: Map<string, unknown>;
}

/** A group as it was last read. */
interface KnownGroup {
  /** The topics in which the group had offsets. */
  topics: string[];
  positions: Commits;
  movedAtMs: number;
}

/**
 * Reads the positions of the groups that use a link's topics. Kafka cannot tell which groups have moved, so where there
 * are many, a round reads those that are new or have moved lately, and the others take turns.
 */
export class GroupPositions {
  readonly #client: KafkaClient;
  readonly #patterns: readonly string[];
  readonly #rota = new Rota();
  #known = new Map<string, KnownGroup>();
  #last = new Map<string, Commits>();

  constructor(client: KafkaClient, patterns: readonly string[]) {
    this.#client = client;
    this.#patterns = patterns;
  }

  /**
   * Reads every group's positions, and fails unless all can be read. A partition on which a group has not committed
   * gets its oldest offset. Without a position on the standby, the group could reset to the end there and skip
   * copies. A `stable` reading asks about every group.
   */
  async read(
    topics: readonly TopicLayout[],
    bounds: Record<PartitionId, Bounds>,
    stable: boolean,
    expected: readonly string[] = [],
  ): Promise<Map<string, Commits>> {
    const [hasTurn, activeFromMs] = [this.#rota.next(this.#known.size), performance.now() - ACTIVE_MS];
    const isDue = (group: string): boolean =>
      stable || hasTurn(group) || (this.#known.get(group)?.movedAtMs ?? activeFromMs) >= activeFromMs;
    const { positions } = orThrow(await this.#read({ topics, bounds, stable, expected, isDue }));
    const last = this.#last;
    if (positions.size !== last.size || [...positions].some(([group, own]) => last.get(group) !== own))
      this.#last = positions;
    return this.#last;
  }

  /** Reads as many positions as it can while a topic, a partition or a coordinator is missing. */
  async readAvailable(refs: readonly TopicRef[], expected: readonly string[]): Promise<GroupReading> {
    const layout = await this.#client.layout(refs.map(({ name }) => name));
    const topics = refs.flatMap(({ name, id }) => {
      const topic = layout.topics.get(name);
      return topic?.errorCode === 0 && topic.id === (id ?? topic.id) ? [topic] : [];
    });
    const { bounds } = await listBounds(this.#client, topics);
    const { positions, failures } = await this.#read({ topics, bounds, stable: false, expected, isDue: () => true });
    // Positions in the missing topics were left out, so this reading must not stand for a whole one.
    for (const known of this.#known.values()) known.movedAtMs = performance.now();
    return { groups: positions, completeFor: failures.size === 0 ? topics.map(({ name }) => name) : [] };
  }

  async #read(query: Query): Promise<PositionsRead> {
    const reading: PositionsRead = { positions: new Map(), failures: new Map() };
    if (this.#patterns.length === 0 || query.topics.length === 0) return reading;
    const client = this.#client;
    const attempt = (subject: string, work: () => Promise<void>): Promise<unknown> =>
      work().catch((error: unknown) => reading.failures.set(subject, error));
    const committed = new Map<string, KnownGroup>();
    const readAt = async (coordinator: Address, groups?: ListedGroup[]): Promise<void> => {
      const session = client.session(coordinator);
      await this.#readGroups(
        session,
        groups ?? (await listGroupsAt(session, this.#patterns)),
        query,
        reading,
        committed,
      );
    };
    const { brokers } = await client.layout([]);
    await Promise.all([
      ...this.#patterns.filter(isNameOrPrefix).map((pattern) => attempt(pattern, () => this.#checkRights(pattern))),
      ...brokers.map((broker) => attempt(`broker ${broker.nodeId}`, () => readAt(broker))),
    ]);
    // A group whose coordinator is down is in no broker's list, so each expected group is asked for by name.
    const unlisted = query.expected.filter((name) => coveredBy(this.#patterns, name) && !committed.has(name));
    const { coordinators, failures } = await findCoordinators(client, unlisted);
    for (const [name, error] of failures) reading.failures.set(name, error);
    await Promise.all(
      [...groupBy(coordinators, ([, address]) => nameOf(address))].map(([broker, found]) => {
        const groups = found.map(([name]) => ({ name, protocol: "consumer" }));
        return attempt(broker, () => readAt(required(found[0], "a group")[1], groups));
      }),
    );
    this.#known = reading.failures.size === 0 ? committed : new Map([...this.#known, ...committed]);
    return reading;
  }

  async #readGroups(
    session: Session,
    listed: ListedGroup[],
    { topics, bounds, stable, expected, isDue }: Query,
    reading: PositionsRead,
    committed: Map<string, KnownGroup>,
  ): Promise<void> {
    const layouts = new Map(topics.map((topic) => [topic.name, topic]));
    const take = (group: string, known: KnownGroup): void => {
      committed.set(group, known);
      if (Object.keys(known.positions).length > 0) reading.positions.set(group, known.positions);
    };
    const groups: ListedGroup[] = [];
    for (const group of listed.filter(({ protocol }) => protocol !== "share")) {
      const known = this.#known.get(group.name);
      if (known && !isDue(group.name)) take(group.name, known);
      else groups.push(group);
    }
    const names = groups.map(({ name }) => name);
    const [{ commits, failures }, members] = await Promise.all([
      fetchCommits(session, names, (topic) => layouts.has(topic), stable),
      describeMembers(session, groups),
    ]);
    const isExpected = new Set(expected);
    const lost = [...commits].flatMap(([group, own]) => {
      const before = this.#known.get(group)?.topics ?? (isExpected.has(group) ? [...layouts.keys()] : []);
      const now = topicsOf(own);
      return before.filter((topic) => layouts.has(topic) && !now.includes(topic));
    });
    await checkVisible(session, unique(lost));

    for (const [group, error] of failures) reading.failures.set(group, error);
    for (const [group, own] of commits) {
      const committedIn = topicsOf(own);
      for (const name of unique([...committedIn, ...(members.get(group)?.topics ?? [])])) {
        for (const id of layouts.get(name)?.leaders.map((_, index) => partitionId(name, index)) ?? [])
          own[id] ??= { offset: bounds[id]?.oldest ?? 0, metadata: null };
      }
      const before = this.#known.get(group);
      if (before && sameJson(before.positions, own)) take(group, { ...before, topics: committedIn });
      else take(group, { topics: committedIn, positions: own, movedAtMs: before ? performance.now() : -ACTIVE_MS });
    }
  }

  /** Throws if the user may not describe the groups of this pattern, which a listing would silently leave out. */
  async #checkRights(pattern: string): Promise<void> {
    await findCoordinator(this.#client, pattern.replace(/\*$/, "understudy-probe")).catch((error: unknown) => {
      if (!hasCode(error, "forbidden")) return;
      const { username } = this.#client.login;
      const cure = "Allow it, or narrow spec.groups.";
      throw new BrokerError("forbidden", `${username} may not describe the groups ${pattern}. ${cure}`);
    });
  }
}

/**
 * Throws if one of these topics is gone, or the user may no longer describe it, as after a seal. A coordinator leaves
 * out the offsets of such a topic, which must not pass for a group that has lost its position.
 */
async function checkVisible(coordinator: Session, topics: string[]): Promise<void> {
  if (topics.length === 0) return;
  const reply = await coordinator.call(METADATA, topics, false, false);
  for (const topic of reply.topics) check([topic], `describe ${topic.name}`);
}
