import { setTimeout as sleep } from "node:timers/promises";
import { protocolAPIsById } from "@platformatic/kafka";
import type { Address, Connection, Login } from "../../api/model/connection.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { AddressRotation } from "../../net/address-rotation.ts";
import { withoutBrackets } from "../../net/allowlist.ts";
import { checkDestination, guardedLookup } from "../../net/dial-guard.ts";
import { type Api, pickVersion, type SpokenVersions, type Versions } from "../protocol/api.ts";
import { API_VERSIONS } from "../protocol/apis.ts";
import { isOutOfReach, KafkaError } from "../protocol/errors.ts";
import { ConnectionEnded, endedBecause, explain, LoginRefused } from "./failures.ts";
import { checkRecipient, signToken } from "./msk-iam.ts";
import type { Network, Wire } from "./network.ts";
import { fetchToken } from "./oauth.ts";
import type { Quickest } from "./quickest.ts";
import { type Credentials, type Mechanism, PASSWORD_MECHANISMS } from "./sasl.ts";
import { type Token, tokenCacheOf } from "./tokens.ts";

export const CONNECT_TIMEOUT_MS = 5000;
/** How long a call waits for a broker that was silent last time, so that it adds no timeout to every step of a move. */
const SILENT_BROKER_WAIT_MS = 200;
/** The share of a login's lifetime after which it is renewed. */
const RENEW_LOGIN_AT = 0.8;
/** Node fires a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface SessionOptions {
  network: Network;
  address: Address;
  tls: Connection["tls"];
  allowlist: Connection["allowlist"];
  login: Login;
  /** How long the broker has to answer each call. */
  timeoutMs: number;
  /** Whether calls wait however long a quota mutes the connection. Otherwise they fail as `throttled`. */
  outlastsMutes?: boolean;
  /** The mechanism that worked last, which is tried first. */
  preferred: Mechanism | undefined;
  /** Set if the previous session with this broker timed out. Calls then fail quickly until this one has opened. */
  wasSilent: boolean;
  /** Is told how long every answer took. */
  quickest: Quickest;
  /** Chooses among the host's addresses. It is shared by all sessions to this host and port. */
  rotation: AddressRotation;
}

/**
 * One logged-in connection to one broker, which answers its calls in order. A session begins to open when it is
 * created, agrees on protocol versions, and renews a login that expires. It never reconnects: after a failure it is
 * no longer `usable`, and `KafkaClient` replaces it. Every error that it throws is a `BrokerError`.
 */
export class Session {
  /** The SASL mechanism in use, and those that the listener offers. Neither is set under mutual TLS. */
  mechanism: Mechanism | undefined;
  offered: string[] = [];
  /** Whether the session ended because the broker did not answer in time. */
  wentSilent = false;
  readonly #options: SessionOptions;
  readonly #name: string;
  readonly #opened: Promise<Wire>;
  /** With `wasSilent`, resolves when calls stop waiting for the session to open. */
  readonly #patience: Promise<void> | undefined;
  /** Makes the next session begin with another of the host's addresses. */
  readonly #leaveAddress: () => void;
  #transport: Wire | undefined;
  #spoken: SpokenVersions = new Map();
  #renewal: NodeJS.Timeout | undefined;
  #loggedIn = false;
  #calls = 0;
  #state: "opening" | "open" | "retired" | "closed" = "opening";

  constructor(options: SessionOptions) {
    this.#options = options;
    this.#name = `${options.address.host}:${options.address.port}`;
    this.#leaveAddress = options.rotation.begin();
    this.#opened = this.#open().catch((error: unknown) => {
      const explained = this.#fail(error);
      if (isOutOfReach(explained)) this.#leaveAddress();
      throw explained;
    });
    // The failure is reported to whoever calls, and perhaps nobody will.
    this.#opened.catch(() => undefined);
    this.#patience = options.wasSilent ? sleep(SILENT_BROKER_WAIT_MS) : undefined;
  }

  get address(): Address {
    return this.#options.address;
  }

  /** Whether new calls should be given to this session. */
  usable(): boolean {
    return this.#state === "opening" || (this.#state === "open" && !this.#transport?.isClosed);
  }

  /** Whether the session is still opening after `ms`. With `wasSilent` it says no at once, as its calls fail quickly. */
  async isSlowToOpen(ms: number): Promise<boolean> {
    if (this.#state !== "opening" || this.#patience) return false;
    return Promise.race([this.#opened.catch(() => undefined).then(() => false), sleep(ms, true, { ref: false })]);
  }

  /** Resolves once the session has logged in, and rejects if it cannot. */
  async opened(): Promise<void> {
    await this.#opened;
  }

  /** The version of this call that would be used, if the broker speaks any. Waits for the session to open. */
  async pick<Args extends unknown[], Reply>(versions: Versions<Args, Reply>): Promise<Api<Args, Reply> | undefined> {
    await this.#openTransport();
    return pickVersion(versions, this.#spoken);
  }

  /** Resolves with the reply, whatever error codes it contains. */
  async call<Args extends unknown[], Reply>(versions: Versions<Args, Reply>, ...args: Args): Promise<Reply> {
    this.#calls++;
    try {
      const transport = await this.#openTransport();
      const api = pickVersion(versions, this.#spoken);
      if (!api) {
        const message = `${this.#name} speaks no version of ${protocolAPIsById[versions[0].key]} that Understudy does.`;
        throw new KafkaError("UNSUPPORTED_VERSION", message);
      }
      const askedAtMs = performance.now();
      const reply = await transport.send(api, ...args);
      this.#options.quickest.note(askedAtMs);
      // A listener that wants SASL answers ApiVersions too, so only now is a certificate known to be enough.
      this.#loggedIn = true;
      return reply;
    } catch (error) {
      throw error instanceof BrokerError ? error : this.#fail(error);
    } finally {
      if (--this.#calls === 0 && this.#state === "retired") this.close();
    }
  }

  /** Closes the session once the calls under way have ended. */
  retire(): void {
    if (this.#calls === 0) this.close();
    else if (this.usable()) this.#state = "retired";
  }

  close(): void {
    this.#state = "closed";
    clearTimeout(this.#renewal);
    this.#transport?.close();
  }

  #openTransport(): Promise<Wire> {
    if (!this.#patience || this.#state !== "opening") return this.#opened;
    const givenUp = this.#patience.then(() => {
      throw new BrokerError("unavailable", `${this.#name} cannot be reached: it has stopped answering.`);
    });
    return Promise.race([this.#opened, givenUp]);
  }

  async #open(): Promise<Wire> {
    const { address, allowlist, login, tls, quickest } = this.#options;
    checkDestination(allowlist, address);
    const { password, oauth, iam, certificate } = login;
    if (iam) checkRecipient(login, iam, address);
    let transport: Wire;
    if (certificate) transport = this.#dial();
    else if (oauth) transport = await this.#logInWithToken(() => fetchToken(oauth, password, tls.ca, allowlist));
    else if (iam) transport = await this.#logInWithToken(() => signToken(login, iam, allowlist));
    else transport = await this.#logInWithPassword();

    // Asked again after a SASL login, since a proxy may list fewer calls to a client that it does not know yet.
    const askedAtMs = performance.now();
    this.#spoken = await transport.within(CONNECT_TIMEOUT_MS, askVersions(transport));
    if (this.#spoken.size === 0) throw new Error("it does not say which calls it speaks");
    // Without SASL, that wait included the TCP and TLS handshakes.
    if (!certificate) quickest.note(askedAtMs);
    if (this.#state === "opening") this.#state = "open";
    return transport;
  }

  /** The first token is fetched before the broker is dialled, so that a slow issuer does not pass for a silent broker. */
  async #logInWithToken(issue: () => Promise<Token>): Promise<Wire> {
    const tokens = tokenCacheOf(this.#options, issue);
    const unused = [await tokens.get()];
    const extensions = this.#options.login.oauth?.extensions ?? {};
    const nextToken = async (): Promise<string> => unused.pop() ?? tokens.get();
    return this.#logIn({ mechanism: "OAUTHBEARER", extensions, nextToken }).catch((error: unknown) => {
      if (error instanceof LoginRefused) tokens.forget();
      throw error;
    });
  }

  /** Tries each mechanism that the listener offers, strongest first, since a user may have a password for only one. */
  async #logInWithPassword(): Promise<Wire> {
    const { login, tls, preferred } = this.#options;
    const { loginName: username = login.username, password } = login;
    let mechanism = PASSWORD_MECHANISMS.find((it) => it === preferred) ?? PASSWORD_MECHANISMS[0];
    const tried = new Set<Mechanism>();
    for (;;) {
      try {
        tried.add(mechanism);
        return await this.#logIn({ mechanism, username, password });
      } catch (error) {
        // A failed SCRAM login must not be followed by the password in the clear.
        const mayUsePlain = !tls.disabled || !this.offered.some((it) => it.startsWith("SCRAM"));
        const untried = PASSWORD_MECHANISMS.filter((it) => this.offered.includes(it) && !tried.has(it));
        const next = untried.find((it) => it !== "PLAIN" || mayUsePlain);
        if (!(error instanceof LoginRefused) || !next) throw error;
        mechanism = next;
      }
    }
  }

  /** Each attempt needs a new socket, because a broker hangs up after refusing a login. */
  async #logIn(credentials: Credentials): Promise<Wire> {
    const transport = this.#dial();
    const loggingIn = askVersions(transport).then((spoken) => this.#authenticate(transport, spoken, credentials));
    await transport.within(CONNECT_TIMEOUT_MS, loggingIn);
    this.mechanism = credentials.mechanism;
    this.#loggedIn = true;
    return transport;
  }

  /** Logs in on an open socket, and arranges to do so again before the login expires. Calls wait meanwhile. */
  async #authenticate(transport: Wire, spoken: SpokenVersions, credentials: Credentials): Promise<void> {
    const lifetimeMs = await transport.exclusively((send) =>
      this.#options.network.authenticate(send, spoken, credentials, (offered) => {
        this.offered = offered;
      }),
    );
    if (lifetimeMs === undefined || transport.isClosed) return;
    // A renewal that fails closes the transport, which gives the error to the calls that were waiting.
    const renew = (): void => void this.#authenticate(transport, spoken, credentials).catch(() => undefined);
    this.#renewal = setTimeout(renew, Math.min(lifetimeMs * RENEW_LOGIN_AT, MAX_TIMER_MS)).unref();
  }

  #dial(): Wire {
    if (this.#state === "closed") throw new ConnectionEnded("closedHere");
    const { address, tls, login, timeoutMs, rotation } = this.#options;
    const identity = login.certificate ? { cert: login.certificate, key: login.password } : {};
    this.#transport = this.#options.network.dial({
      host: withoutBrackets(address.host),
      port: address.port,
      tls: tls.disabled ? undefined : { ca: tls.ca, ...identity },
      lookup: guardedLookup(rotation.lookup),
      timeoutMs,
      outlastsMutes: this.#options.outlastsMutes,
      onDial: (dialled) => rotation.noteDial(dialled),
    });
    return this.#transport;
  }

  /** Closes the session after a failure of its connection, and returns the error to show. */
  #fail(error: unknown): BrokerError {
    this.close();
    if (endedBecause(error, "timedOut")) {
      this.wentSilent = true;
      this.#leaveAddress();
    }
    return explain(error, { name: this.#name, username: this.#options.login.username, loggedIn: this.#loggedIn });
  }
}

/** Empty if the broker refuses to say, which it may do before a login. */
async function askVersions(transport: Wire): Promise<SpokenVersions> {
  const { apiKeys } = await transport.send(API_VERSIONS, "", "");
  return new Map(apiKeys.map((range) => [range.apiKey, range]));
}
