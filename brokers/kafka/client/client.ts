import { getOrCreate, range } from "../../../common/collections.ts";
import type { Address, Connection, Login } from "../../api/model/connection.ts";
import { BrokerError, hasCode } from "../../api/model/errors.ts";
import type { TopicRef } from "../../api/model/topics.ts";
import { AddressRotation } from "../../net/address-rotation.ts";
import { ANYWHERE, refusalOf } from "../../net/allowlist.ts";
import { type Network, SOCKETS } from "../connection/network.ts";
import { Quickest } from "../connection/quickest.ts";
import type { Mechanism } from "../connection/sasl.ts";
import { CONNECT_TIMEOUT_MS, Session } from "../connection/session.ts";
import { METADATA } from "../protocol/apis.ts";
import { bootstrapAddresses } from "../protocol/endpoints.ts";
import { isOutOfReach } from "../protocol/errors.ts";
import { checkedTopic, type Layout, layoutOf, nameOf, type TopicLayout } from "./layout.ts";
import { LayoutCache } from "./layout-cache.ts";

/**
 * Each channel's deadline. A broker answers one connection's requests one by one, so each kind of work that may have
 * to wait has a connection of its own to each broker, which is called a channel.
 */
const TIMEOUT_MS = {
  admin: 5000,
  audit: 5000,
  progress: 5000,
  lookup: 30_000,
  fetch: 20_000,
  poll: 20_000,
  quiet: 20_000,
  bounds: 2000,
  produce: 20_000,
};
export type Channel = keyof typeof TIMEOUT_MS;
const DATA_CHANNELS: Channel[] = ["fetch", "poll", "quiet", "produce"];
/** The most connections that one channel may have to one broker. */
export const MAX_CONNECTIONS = 8;

/** How long one broker has to let a new connection in before others are dialled beside it. */
const HEAD_START_MS = 1500;
/** The most brokers that are dialled side by side. */
const MOST_DIALS = 6;
/** A broker that answers within this time is taken to be in the same region. */
const NEAR_MS = 3;

/**
 * The sessions with one cluster's brokers, as one user, and the cluster's layout: which broker leads each partition.
 * Every other part of the driver reaches the cluster through a client.
 */
export class KafkaClient {
  readonly #connection: Connection;
  readonly #network: Network;
  readonly #seeds: Address[];
  readonly #sessions = new Map<string, Session>();
  readonly #distances = new Map<string, Quickest>();
  readonly #layouts = new LayoutCache((topics) => this.layout(topics));
  #rotations = new Map<string, AddressRotation>();
  #login: Login;
  #mechanism: Mechanism | undefined;
  #brokers: Address[] = [];
  /** Counts through the seeds and the known brokers. `anyBroker` begins with the one that this points at. */
  #candidate = 0;
  #closed = false;

  constructor(connection: Connection, network: Network = SOCKETS) {
    this.#connection = connection;
    this.#network = network;
    this.#seeds = bootstrapAddresses(connection.endpoints);
    this.#login = connection.login;
  }

  get login(): Login {
    return this.#login;
  }

  useLogin(login: Login): void {
    if (JSON.stringify(login) === JSON.stringify(this.#login)) return;
    this.#login = login;
    for (const session of this.#sessions.values()) session.retire();
    this.forgetLayout();
  }

  /**
   * Another client of the same cluster, which the caller must close. It begins with the addresses that are known to
   * work.
   */
  as(login: Login): KafkaClient {
    const other = new KafkaClient({ ...this.#connection, login }, this.#network);
    other.#brokers = this.#brokers;
    other.#candidate = this.#candidate;
    other.#rotations = this.#rotations;
    return other;
  }

  /**
   * The session with this broker on this channel. A new one is opened if there is none that is usable. A channel
   * that needs several connections numbers them with `nth`, from 0 to below `MAX_CONNECTIONS`.
   */
  session(address: Address, channel: Channel = "admin", nth = 0): Session {
    if (this.#closed) throw new BrokerError("unavailable", "The connection is closed.");
    const key = `${address.host}:${address.port} ${channel} ${nth}`;
    const known = this.#sessions.get(key);
    if (known?.usable()) return known;
    // A session whose socket closed while idle still has the timer that would renew its login.
    known?.retire();
    const { tls, allowlist } = this.#connection;
    const timeoutMs = TIMEOUT_MS[channel];
    const session = new Session({
      network: this.#network,
      address,
      tls,
      allowlist,
      login: this.#login,
      timeoutMs,
      // Heartbeats and moves go on over a new connection, while records wait as the quota demands.
      outlastsMutes: DATA_CHANNELS.includes(channel),
      preferred: this.#mechanism,
      wasSilent: known?.wentSilent ?? false,
      quickest: getOrCreate(this.#distances, nameOf(address), () => new Quickest()),
      rotation: getOrCreate(this.#rotations, nameOf(address), () => new AddressRotation()),
    });
    this.#sessions.set(key, session);
    return session;
  }

  /**
   * Runs `use` on any broker. Stays with one broker until that is out of reach, then tries the next while there is
   * time.
   */
  async anyBroker<T>(use: (session: Session) => Promise<T>, channel: Channel = "admin"): Promise<T> {
    const candidates = [...this.#seeds, ...this.#brokers];
    const untilMs = performance.now() + CONNECT_TIMEOUT_MS / 2;
    for (let tried = 1; ; tried++) {
      const login = this.#login;
      const { candidate, session: first } = await this.#firstToOpen(candidates, channel);
      // If the login changed meanwhile, the session was closed, since it had no call under way yet.
      const session =
        login === this.#login ? first : this.session(candidates[candidate % candidates.length] as Address, channel);
      try {
        const result = await use(session);
        this.#mechanism = session.mechanism;
        return result;
      } catch (error) {
        if (!isOutOfReach(error) && !hasCode(error, "destinationRefused")) throw error;
        if (this.#candidate === candidate) this.#candidate++;
        if (tried >= candidates.length || performance.now() > untilMs) throw error;
      }
    }
  }

  /** Reads the layout of these topics, never from a cache. `null` asks for every topic. */
  async layout(topics: string[] | null): Promise<Layout> {
    const reply = await this.anyBroker((session) => session.call(METADATA, topics, false, false));
    // One refused broker refuses the whole cluster, so that success does not depend on where the leaders happen to
    // be.
    const { allowlist = ANYWHERE } = this.#connection;
    const refusal = reply.brokers.map((broker) => refusalOf(allowlist, broker)).find(Boolean);
    if (refusal) throw new BrokerError("destinationRefused", `Kafka advertises a broker that is refused. ${refusal}`);
    this.#hangUpOnGone(reply.brokers);
    this.#brokers = reply.brokers;
    return layoutOf(reply);
  }

  /** One topic's layout, from a reading that is at most two seconds old and that all callers share. */
  async topic(ref: TopicRef): Promise<TopicLayout> {
    return checkedTopic(await this.#layouts.covering(ref.name), ref);
  }

  async leader(ref: TopicRef, index: number): Promise<Address> {
    const leader = (await this.topic(ref)).leaders[index];
    if (leader) return leader;
    this.forgetLayout();
    throw new BrokerError("unavailable", `${ref.name}/${index} has no leader.`);
  }

  /** The time of that broker's quickest recent answer, on any channel. Infinite before its first answer. */
  distanceMs(address: Address): number {
    return this.#distances.get(nameOf(address))?.ms ?? Number.POSITIVE_INFINITY;
  }

  /** Whether every broker so far has answered as quickly as only one in the same region can. */
  isNear(): boolean {
    const answered = [...this.#distances.values()].filter(({ ms }) => Number.isFinite(ms));
    return answered.every(({ ms }) => ms < NEAR_MS);
  }

  /** Drops the cached layout. Call after any failure, since a leader may have moved. */
  forgetLayout(): void {
    this.#layouts.clear();
  }

  close(): void {
    this.#closed = true;
    for (const session of this.#sessions.values()) session.close();
  }

  /**
   * Dials the current candidate and, if that is slow, others beside it. Waiting out each silent address one by one
   * would make a dead region as slow to notice as its list of brokers is long.
   */
  async #firstToOpen(candidates: Address[], channel: Channel): Promise<{ candidate: number; session: Session }> {
    const dial = (candidate: number): { candidate: number; session: Session } => ({
      candidate,
      session: this.session(candidates[candidate % candidates.length] as Address, channel),
    });
    const first = dial(this.#candidate);
    if (!(await first.session.isSlowToOpen(HEAD_START_MS))) return first;
    const others = range(first.candidate + 1, first.candidate + Math.min(candidates.length, MOST_DIALS)).map(dial);
    const orFirst = (): typeof first => first;
    const winner = await Promise.race([
      first.session.opened().then(orFirst, orFirst),
      Promise.any(others.map((it) => it.session.opened().then(() => it))).catch(orFirst),
    ]);
    if (this.#candidate === first.candidate) this.#candidate = winner.candidate;
    return winner;
  }

  /**
   * Closes the data channels to brokers that are no longer listed, where a call would otherwise wait out its long
   * deadline.
   */
  #hangUpOnGone(listed: Address[]): void {
    const names = new Set(listed.map(nameOf));
    for (const name of this.#brokers.map(nameOf).filter((it) => !names.has(it)))
      for (const channel of DATA_CHANNELS)
        for (const nth of range(0, MAX_CONNECTIONS)) this.#sessions.get(`${name} ${channel} ${nth}`)?.close();
  }
}
