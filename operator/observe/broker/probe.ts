import type { Logger } from "pino";
import type { Rights } from "../../../brokers/api/access.ts";
import { UNLISTED_RIGHTS } from "../../../brokers/api/access.ts";
import type { Broker } from "../../../brokers/api/broker.ts";
import { type Entries, type Entry, keptIfSame } from "../../../brokers/api/journal.ts";
import type { ClusterInfo } from "../../../brokers/api/model/cluster-info.ts";
import { BrokerError, hasCode } from "../../../brokers/api/model/errors.ts";
import { type Clock, sleepOn, systemClock } from "../../../common/clock.ts";
import { sameJson } from "../../../common/json.ts";
import { required } from "../../../common/required.ts";
import { sharingNext } from "../../../common/sharing-next.ts";
import type { BrokerAction, ReadRequest } from "../../decide/model/decision.ts";
import { isOusted, type OwnershipTerm } from "../../decide/model/owner-record.ts";
import { type BrokerFacts, peerKey, readersKey } from "../../decide/model/side.ts";
import type { Probe } from "../monitor/probe.ts";
import { askedIn } from "./asked.ts";
import { GroupWatch } from "./group-watch.ts";
import { LoginTrials } from "./login-trials.ts";
import type { NameTrials } from "./name-trials.ts";
import { ProgressReader } from "./progress/reader.ts";
import { TopicPoll } from "./topic-poll.ts";
import { VerifierReports } from "./verifier-reports.ts";
import { WriterIdTrials } from "./writer-id-trials.ts";
import { ZoneAudits } from "./zone-audits.ts";

const DESCRIBE_EVERY_MS = 60_000;
/** While a large link's move waits, listing its offsets without pause would slow the broker that it waits for. */
const URGENT_MS = { least: 25, perPartition: 0.05 };

/** Reads the facts of one broker and performs actions on it, through its driver. */
export class BrokerProbe implements Probe<BrokerFacts, BrokerAction> {
  readonly #clock: Clock;
  readonly #name: string;
  readonly #broker: Broker;
  #described: { atMs: number; info: ClusterInfo } | undefined;
  readonly #readControl = sharingNext(() => this.#broker.journal("control").read());
  #control: Entries = new Map();
  /** By key, the version of the entry that this probe last wrote, until an observation has shown it. */
  readonly #written = new Map<string, number>();
  #rights: Rights = UNLISTED_RIGHTS;
  #knownPeers = new Set<string>();
  readonly #topics: TopicPoll;
  #uncachedReads: ReadonlySet<string> = new Set();
  readonly #logins: LoginTrials;
  readonly #hostNames: NameTrials | undefined;
  readonly #progress: ProgressReader;
  readonly #verifiers: VerifierReports;
  readonly #zones: ZoneAudits | undefined;
  readonly #groups: GroupWatch | undefined;
  readonly #writerIds: WriterIdTrials | undefined;

  constructor(
    name: string,
    broker: Broker,
    hostNames?: NameTrials,
    log?: Pick<Logger, "warn">,
    clock: Clock = systemClock,
  ) {
    this.#clock = clock;
    this.#topics = new TopicPoll(broker, clock);
    this.#hostNames = hostNames;
    this.#name = name;
    this.#broker = broker;
    this.#logins = new LoginTrials(broker, clock);
    this.#progress = new ProgressReader(
      broker,
      (cause) => log?.warn(`A progress journal of ${name} could not be used: ${cause}`),
      clock,
    );
    this.#groups = broker.groups && new GroupWatch(broker.groups, clock);
    this.#writerIds =
      broker.tryWriterIds &&
      new WriterIdTrials(
        broker.tryWriterIds.bind(broker),
        (cause) => log?.warn(`The writer ids of ${name} could not be tested: ${cause}`),
        clock,
      );
    this.#verifiers = new VerifierReports(name, broker, clock);
    this.#zones = broker.auditZones && new ZoneAudits(broker.auditZones.bind(broker), clock);
  }

  get intervalMs(): { resting: number; urgent: number } {
    const { least, perPartition } = URGENT_MS;
    return { resting: 1000, urgent: Math.max(least, perPartition * this.#topics.partitionsLastRead) };
  }

  async observe(readRequests: ReadRequest[], active = readRequests): Promise<BrokerFacts> {
    try {
      return await this.#observe(readRequests, active);
    } catch (error) {
      // Anything may have happened while the broker could not be read.
      this.#topics.expire();
      if (Object.keys(this.#described?.info.outdatedBrokers ?? {}).length > 0) this.#described = undefined;
      throw error;
    }
  }

  /**
   * Decisions rely on the order of these reads: the control journal, then the rights, then the topics' end offsets.
   * The journals are read every time, and the rest if a resource is active or the poll is due.
   */
  async #observe(readRequests: ReadRequest[], active: ReadRequest[]): Promise<BrokerFacts> {
    const info = await this.#describe();
    const asked = askedIn(readRequests);
    const { inCharge, isMoving } = asked;
    const entries = await this.#controlJournal(inCharge);
    const control = this.#noteControl(entries ?? new Map());
    if (asked.groups) this.#groups?.poll(control, isMoving);
    const isPoll = active.length === readRequests.length || this.#topics.isDue(isMoving);
    const readsRights = isPoll || active.length > 0;
    const rights = readsRights ? await this.#readRights() : this.#rights;
    const { exists, ...progress } = await this.#progress.read(control, inCharge, asked.deletedLinks, isMoving);
    const uncachedReads = this.#expireCacheFor(readRequests);
    await (isPoll ? this.#topics.poll(readRequests) : this.#topics.refresh(active));
    const { patterns, topics } = this.#topics.latest;
    const wanted = asked.logins.filter(({ on }) => on === this.#name);
    const logins = await this.#logins.results(
      wanted.map(({ login }) => login),
      rights,
    );
    this.#zones?.note(asked.audited, topics, isMoving);
    if (readsRights) this.#knownPeers = await this.#peers(readRequests);
    return {
      info,
      hasJournals: Boolean(entries && exists),
      journalWeakness: this.#broker.journal("control").weakness?.() ?? this.#progress.weakness(),
      writerIdFault: this.#writerIds?.fault(inCharge && exists && !isMoving),
      writerIdObstacle: this.#writerIds?.obstacle,
      control,
      ...progress,
      rights,
      patterns,
      topics,
      uncachedReads,
      logins,
      peers: this.#knownPeers,
      hostNames: this.#hostNames?.results(asked.hostNames),
      readers: await this.#readers(readRequests),
      groups: this.#groups?.latest(),
      verifierReports: this.#verifiers.poll(readRequests),
      tellsZones: this.#zones !== undefined,
      zones: this.#zones?.latest(),
    };
  }

  async perform(action: BrokerAction): Promise<void> {
    const broker = this.#broker;
    switch (action.do) {
      case "createJournals":
        await Promise.all([broker.journal("control").create(), broker.journal("progress").create()]);
        this.#described = undefined;
        return;
      case "journal":
        return this.#put(action);
      case "ensureTopic":
        return broker.ensureTopic(action.topic);
      case "deleteTopic":
        return broker.deleteTopic?.(action.name, action.id);
      case "deleteRecords":
        return broker.deleteRecords?.(action.topic, action.below);
      case "fillPositions":
        return this.#groups?.fill(action.readers);
      case "putUser":
        this.#logins.forget(action.login.username);
        return required(broker.users, "a driver that manages users").putUser(action.login);
      case "deleteUser":
        return required(broker.users, "a driver that manages users").deleteUser(action.username);
      case "grant":
      case "revoke":
        if (action.grants.length === 0) return;
        return required(broker.access, "a driver that manages rights").set(action.grants, action.do === "grant");
      case "register":
        // The description names the brokers that this leaves with an outdated token.
        this.#described = undefined;
        return broker.native?.register(action.peer);
      case "upkeep":
        return broker.native?.upkeep(action.order);
      case "replicate":
        return broker.native?.replicate(action.order);
    }
  }

  /** Only journal writes are independent. A change of rights may read, edit and write back all that a user has. */
  isIndependent(action: BrokerAction): boolean {
    return action.do === "journal";
  }

  /** The control journal is read first, so an observation that shows an entry has still read all the rest after it. */
  mayOverlapObservation(action: BrokerAction): boolean {
    return action.do === "journal";
  }

  /** A change of rights waits until every node shows it, so it takes about as long for many grants as for one. */
  merge<Change extends BrokerAction>(first: Change, second: Change): Change | undefined {
    if (first.do !== second.do || !("grants" in first && "grants" in second)) return undefined;
    return { ...first, grants: [...first.grants, ...second.grants] };
  }

  async confirm(ownershipTerm: OwnershipTerm): Promise<void> {
    if (isOusted(ownershipTerm, await this.#readControl())) throw new Error("Another install has taken over.");
  }

  close(): Promise<void> {
    this.#hostNames?.close();
    return this.#broker.close();
  }

  /**
   * A resource that writes an entry is active, so its topics are read with the entry. An entry that another process wrote
   * may be about any topic, so it brings the poll forward.
   */
  #noteControl(entries: Entries): Entries {
    const before = this.#control;
    this.#control = keptIfSame(before, entries);
    const isKnown = ({ key, version }: Entry): boolean =>
      version === before.get(key)?.version || version === this.#written.get(key);
    if (this.#control !== before && ![...entries.values()].every(isKnown)) this.#topics.expire();
    for (const [key, version] of this.#written)
      if ((entries.get(key)?.version ?? 0) >= version) this.#written.delete(key);
    return this.#control;
  }

  /** Expires the driver's cache of topics once for each new request, and returns the requests that this has met. */
  #expireCacheFor(readRequests: ReadRequest[]): ReadonlySet<string> | undefined {
    if (!this.#broker.expireTopicCache) return undefined;
    const requests = readRequests.flatMap(({ uncachedRead }) => uncachedRead ?? []);
    if (requests.some((request) => !this.#uncachedReads.has(request))) this.#broker.expireTopicCache();
    this.#uncachedReads = new Set(requests);
    return this.#uncachedReads;
  }

  async #describe(): Promise<ClusterInfo> {
    if (!this.#described || this.#clock.monotonicMs() - this.#described.atMs > DESCRIBE_EVERY_MS) {
      this.#described = { atMs: this.#clock.monotonicMs(), info: await this.#broker.describe() };
    }
    return this.#described.info;
  }

  /** Returns the same object while the rights are unchanged, so that whatever is memoized on it stays valid. */
  async #readRights(): Promise<Rights> {
    const rights = (await this.#broker.access?.list()) ?? UNLISTED_RIGHTS;
    if (!sameJson(rights, this.#rights)) this.#rights = rights;
    return this.#rights;
  }

  async #controlJournal(maintain: boolean): Promise<Entries | undefined> {
    const journal = this.#broker.journal("control");
    try {
      const entries = await journal.read();
      // A failure to maintain the journal is retried at the next observation, and does not make the cluster unreadable.
      if (maintain) await journal.maintain?.().catch(() => undefined);
      return entries;
    } catch (error) {
      if (hasCode(error, "topicMissing")) return undefined;
      throw error;
    }
  }

  /**
   * Writes an entry, and waits until it can be read back. The clock in its version only orders two writes that raced.
   */
  async #put({ key, value, ifVersion }: Extract<BrokerAction, { do: "journal" }>): Promise<void> {
    const journal = this.#broker.journal("control");
    const current = async (): Promise<number> => (await this.#readControl()).get(key)?.version ?? 0;
    const before = await current();
    if (ifVersion !== undefined && ifVersion !== before) return;
    const version = Math.max(before + 1, this.#clock.wallMs());
    this.#written.set(key, version);
    await journal.put({ key, version, value });
    for (let attempt = 0; attempt < 50; attempt++) {
      if ((await current()) >= version) return;
      await sleepOn(this.#clock, 20);
    }
    throw new BrokerError("unavailable", "The entry was accepted and cannot be read back yet.");
  }

  async #peers(readRequests: ReadRequest[]): Promise<Set<string>> {
    const known = new Set<string>();
    for (const { on, peer } of readRequests.flatMap(({ peers = [] }) => peers))
      if (on === this.#name && (await this.#broker.native?.knows(peer))) known.add(peerKey(peer));
    return known;
  }

  /** Waiting for consumers is a courtesy that a move can do without, so a failure to list them counts as none. */
  async #readers(readRequests: ReadRequest[]): Promise<BrokerFacts["readers"]> {
    if (!this.#broker.readers) return undefined;
    const found = new Map<string, string[]>();
    for (const { readers } of readRequests) {
      if (readers?.on !== this.#name) continue;
      found.set(readersKey(readers.topics), await this.#broker.readers(readers.topics).catch(() => []));
    }
    return found;
  }
}
