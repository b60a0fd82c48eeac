import { getOrCreate, range } from "../../../common/collections.ts";
import type { Address, Connection, Login } from "../../api/broker.ts";
import type { TopicRef } from "../../api/copying.ts";
import { BrokerError, hasCode } from "../../api/errors.ts";
import { AddressRotation } from "../../net/address-rotation.ts";
import { ANYWHERE, refusalOf } from "../../net/allowlist.ts";
import { Quickest } from "../connection/quickest.ts";
import type { Mechanism } from "../connection/sasl.ts";
import { CONNECT_TIMEOUT_MS, Session } from "../connection/session.ts";
import { METADATA } from "../protocol/apis.ts";
import { bootstrapAddresses } from "../protocol/endpoints.ts";
import { isOutOfReach } from "../protocol/errors.ts";
import { checkedTopic, type Layout, layoutOf, nameOf, type TopicLayout } from "./layout.ts";

/** A broker answers one connection's requests in turn, so work that may wait has connections of its own. */
const TIMEOUT_MS = { admin: 5000, audit: 5000, lookup: 30_000, fetch: 20_000, poll: 20_000, produce: 20_000 };
export type Channel = keyof typeof TIMEOUT_MS;
const DATA_CHANNELS: Channel[] = ["fetch", "poll", "produce"];

const METADATA_MAX_AGE_MS = 2000;
/** How long one broker has to let a new connection in before others are dialled beside it. */
const HEAD_START_MS = 1500;
const MOST_DIALS = 6;
const NEAR_MS = 3;

/** The connections to one cluster's brokers as one user, and which broker leads what. */
export class KafkaClient {
  readonly #connection: Connection;
  readonly #seeds: Address[];
  readonly #sessions = new Map<string, Session>();
  readonly #distances = new Map<string, Quickest>();
  readonly #watched = new Set<string>();
  #rotations = new Map<string, AddressRotation>();
  #login: Login;
  #mechanism: Mechanism | undefined;
  #brokers: Address[] = [];
  #candidate = 0;
  #cached: { atMs: number; topics: number; layout: Promise<Layout> } | undefined;
  #closed = false;

  constructor(connection: Connection) {
    this.#connection = connection;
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

  /** Another client of the same cluster, which the caller closes. It starts from the addresses that work. */
  as(login: Login): KafkaClient {
    const other = new KafkaClient({ ...this.#connection, login });
    other.#brokers = this.#brokers;
    other.#candidate = this.#candidate;
    other.#rotations = this.#rotations;
    return other;
  }

  session(address: Address, channel: Channel = "admin"): Session {
    if (this.#closed) throw new BrokerError("unavailable", "The connection is closed.");
    const key = `${address.host}:${address.port} ${channel}`;
    const known = this.#sessions.get(key);
    if (known?.usable()) return known;
    const { tls, allowlist } = this.#connection;
    const timeoutMs = TIMEOUT_MS[channel];
    const session = new Session({
      address,
      tls,
      allowlist,
      login: this.#login,
      timeoutMs,
      preferred: this.#mechanism,
      wasSilent: known?.wentSilent ?? false,
      quickest: getOrCreate(this.#distances, nameOf(address), () => new Quickest()),
      rotation: getOrCreate(this.#rotations, nameOf(address), () => new AddressRotation()),
    });
    this.#sessions.set(key, session);
    return session;
  }

  /** Stays with one broker until it fails, then tries the next while there is time. */
  async anyBroker<T>(use: (session: Session) => Promise<T>, channel: Channel = "admin"): Promise<T> {
    const candidates = [...this.#seeds, ...this.#brokers];
    const untilMs = performance.now() + CONNECT_TIMEOUT_MS / 2;
    for (let tried = 1; ; tried++) {
      const login = this.#login;
      const { attempt, session: first } = await this.#firstToOpen(candidates, channel);
      // A new login closes the sessions that have no call under way yet.
      const session =
        login === this.#login ? first : this.session(candidates[attempt % candidates.length] as Address, channel);
      try {
        const result = await use(session);
        this.#mechanism = session.mechanism;
        return result;
      } catch (error) {
        if (!isOutOfReach(error) && !hasCode(error, "destinationRefused")) throw error;
        if (this.#candidate === attempt) this.#candidate++;
        if (tried >= candidates.length || performance.now() > untilMs) throw error;
      }
    }
  }

  /** Read afresh. `null` asks for every topic. */
  async layout(topics: string[] | null): Promise<Layout> {
    const reply = await this.anyBroker((session) => session.call(METADATA, topics, false, false));
    // Refused as a whole, so that the cluster does not work or fail by where its leaders happen to be.
    const { allowlist = ANYWHERE } = this.#connection;
    const refusal = reply.brokers.map((broker) => refusalOf(allowlist, broker)).find(Boolean);
    if (refusal) throw new BrokerError("destinationRefused", `Kafka advertises a broker that is refused. ${refusal}`);
    this.#hangUpOnGone(reply.brokers);
    this.#brokers = reply.brokers;
    return layoutOf(reply);
  }

  /** From a layout that is at most two seconds old, and that all callers share. */
  async topic(ref: TopicRef): Promise<TopicLayout> {
    this.#watched.add(ref.name);
    // Lets the callers of this turn all name their topics first.
    await undefined;
    const atMs = performance.now();
    if (!this.#cached || atMs - this.#cached.atMs > METADATA_MAX_AGE_MS || this.#cached.topics < this.#watched.size) {
      this.#cached = { atMs, topics: this.#watched.size, layout: this.layout([...this.#watched]) };
      this.#cached.layout.catch(() => this.forgetLayout());
    }
    return checkedTopic(await this.#cached.layout, ref);
  }

  async leader(ref: TopicRef, index: number): Promise<Address> {
    const leader = (await this.topic(ref)).leaders[index];
    if (leader) return leader;
    this.forgetLayout();
    throw new BrokerError("unavailable", `${ref.name}/${index} has no leader.`);
  }

  /** The quickest recent answer from there, on any connection. Infinite before the first. */
  distanceMs(address: Address): number {
    return this.#distances.get(nameOf(address))?.ms ?? Number.POSITIVE_INFINITY;
  }

  /** Whether every broker so far has answered as quickly as only one in the same region can. */
  isNear(): boolean {
    const answered = [...this.#distances.values()].filter(({ ms }) => Number.isFinite(ms));
    return answered.every(({ ms }) => ms < NEAR_MS);
  }

  /** Called after any failure, since a leader may have moved. */
  forgetLayout(): void {
    this.#cached = undefined;
  }

  close(): void {
    this.#closed = true;
    for (const session of this.#sessions.values()) session.close();
  }

  /** Waiting out each silent address in turn would make a dead region as slow to notice as its list is long. */
  async #firstToOpen(candidates: Address[], channel: Channel): Promise<{ attempt: number; session: Session }> {
    const dial = (attempt: number): { attempt: number; session: Session } => ({
      attempt,
      session: this.session(candidates[attempt % candidates.length] as Address, channel),
    });
    const first = dial(this.#candidate);
    if (!(await first.session.isSlowToOpen(HEAD_START_MS))) return first;
    const others = range(first.attempt + 1, first.attempt + Math.min(candidates.length, MOST_DIALS)).map(dial);
    const orFirst = (): typeof first => first;
    const winner = await Promise.race([
      first.session.opened().then(orFirst, orFirst),
      Promise.any(others.map((it) => it.session.opened().then(() => it))).catch(orFirst),
    ]);
    if (this.#candidate === first.attempt) this.#candidate = winner.attempt;
    return winner;
  }

  /** A fetch or a write would otherwise wait out its long deadline on a broker that the cluster has given up. */
  #hangUpOnGone(listed: Address[]): void {
    const names = new Set(listed.map(nameOf));
    for (const name of this.#brokers.map(nameOf).filter((it) => !names.has(it)))
      for (const channel of DATA_CHANNELS) this.#sessions.get(`${name} ${channel}`)?.close();
  }
}
