import { isIP } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import {
  apiVersionsV1,
  Connection,
  protocolAPIsById,
  ResponseError,
  type SASLOptions,
  TimeoutError,
} from "@platformatic/kafka";
import type { Address, Login, Connection as Settings } from "../../api/broker.ts";
import { BrokerError } from "../../api/errors.ts";
import type { AddressRotation } from "../../net/address-rotation.ts";
import { withoutBrackets } from "../../net/allowlist.ts";
import { checkDestination, guardLookups } from "../../net/dial-guard.ts";
import type { Api, Versions } from "../protocol/apis.ts";
import { isOutOfReach, KafkaError } from "../protocol/errors.ts";
import { causesOf, explain, loginRefused } from "./failures.ts";
import { fetchToken } from "./oauth.ts";
import type { Quickest } from "./quickest.ts";
import { deliverFrames, freeOnceSent, readingInPlace } from "./socket.ts";

export const CONNECT_TIMEOUT_MS = 5000;
/** Load balancers drop idle sockets without a word, so none is kept for long. */
const IDLE_MS = 20_000;
const PASSWORD_MECHANISMS = ["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] as const;

/** So that one dead broker does not add a timeout to every step of a move. */
const DOUBT_MS = 200;

export type Mechanism = SASLOptions["mechanism"];

export interface Dial {
  address: Address;
  tls: Settings["tls"];
  allowlist: Settings["allowlist"];
  login: Login;
  timeoutMs: number;
  /** The mechanism that worked last, which is tried first. */
  preferred: Mechanism | undefined;
  /** Set if the last session there went silent. Calls then fail quickly until this one has opened. */
  doubted: boolean;
  /** Is told of every answer. */
  quickest: Quickest;
  /** Shared by the sessions to this host and port. */
  rota: AddressRotation;
}

/** One authenticated connection to one broker. The broker answers its requests in order. */
export class Session {
  /** The mechanism in use, and those that the listener offers. Neither is set under mutual TLS. */
  mechanism: Mechanism | undefined;
  offered: string[] = [];
  /** Whether it ended by not being answered. */
  wentSilent = false;
  readonly #dial: Dial;
  readonly #name: string;
  readonly #opened: Promise<void>;
  readonly #patience: Promise<void> | undefined;
  readonly #leaveAddress: () => void;
  /** The host's name, or one of its addresses once another has gone silent. */
  #target: string;
  readonly #host: string;
  #connection: Connection | undefined;
  #versions = new Map<number, { minVersion: number; maxVersion: number }>();
  /** Says more than the failure of the requests that were under way. */
  #socketError: unknown;
  #loggedIn = false;
  #calls = 0;
  #state: "opening" | "open" | "retired" | "closed" = "opening";

  constructor(dial: Dial) {
    this.#dial = dial;
    this.#name = `${dial.address.host}:${dial.address.port}`;
    this.#host = withoutBrackets(dial.address.host);
    this.#target = this.#host;
    this.#leaveAddress = dial.rota.begin();
    this.#opened = this.#open().catch((error: unknown) => {
      this.close();
      const explained = this.#explain(error);
      if (this.#target !== this.#host && isOutOfReach(explained)) this.#leaveAddress();
      throw explained;
    });
    this.#opened.catch(() => undefined);
    this.#patience = dial.doubted ? sleep(DOUBT_MS) : undefined;
  }

  usable(): boolean {
    return this.#state === "opening" || this.#state === "open";
  }

  /** Whether it is still opening after this long. One that is doubted says no at once, as its calls fail quickly. */
  async isSlowToOpen(ms: number): Promise<boolean> {
    if (this.#state !== "opening" || this.#patience) return false;
    return Promise.race([this.#opened.catch(() => undefined).then(() => false), sleep(ms, true, { ref: false })]);
  }

  /** Settles once it has logged in, or has failed to. */
  opened(): Promise<void> {
    return this.#opened;
  }

  /** The version of this call that would be used, if the broker speaks any. */
  async pick<Args extends unknown[], Reply>(versions: Versions<Args, Reply>): Promise<Api<Args, Reply> | undefined> {
    await (this.#patience ? Promise.race([this.#opened, this.#patience]) : this.#opened);
    if (this.#state === "opening")
      throw new BrokerError("unavailable", `${this.#name} cannot be reached: it has stopped answering.`);
    return versions.find(({ key, version }) => {
      const spoken = this.#versions.get(key);
      return spoken && version >= spoken.minVersion && version <= spoken.maxVersion;
    });
  }

  /** The reply, whatever error codes it holds. */
  async call<Args extends unknown[], Reply>(versions: Versions<Args, Reply>, ...args: Args): Promise<Reply> {
    this.#calls++;
    try {
      const api = await this.pick(versions);
      if (api && this.#connection) {
        const askedAtMs = performance.now();
        const reply = await api.async(this.#connection, ...args);
        this.#dial.quickest.note(askedAtMs);
        // A certificate is known to be enough only now.
        this.#loggedIn = true;
        return reply;
      }
      const message = `${this.#name} speaks no version of ${protocolAPIsById[versions[0].key]} that Understudy does.`;
      throw new KafkaError("UNSUPPORTED_VERSION", message);
    } catch (error) {
      if (error instanceof ResponseError) return error.response as Reply;
      if (!(error instanceof BrokerError)) this.close();
      throw this.#explain(error);
    } finally {
      if (--this.#calls === 0 && this.#state === "retired") this.close();
    }
  }

  /** Closes once the calls under way have ended. */
  retire(): void {
    if (this.#calls === 0) this.close();
    else if (this.usable()) this.#state = "retired";
  }

  close(): void {
    this.#state = "closed";
    this.#hangUp();
  }

  #hangUp(): void {
    // The error is what ends a handshake that is still under way.
    this.#connection?.socket?.destroy(new Error("the connection was closed"));
    this.#connection?.close(() => undefined);
  }

  async #open(): Promise<void> {
    const connection = await this.#logIn();
    const end = (): void => {
      this.#state = "closed";
    };
    connection.on("closing", end).on("close", end).on("error", end);
    const askedAtMs = performance.now();
    // Without SASL this is the first that the broker is asked, and a channel's own deadline may be much longer.
    const timer = setTimeout(() => connection.socket.destroy(new TimeoutError("no answer")), CONNECT_TIMEOUT_MS);
    const { apiKeys } = await apiVersionsV1.api.async(connection, "", "").finally(() => clearTimeout(timer));
    this.#dial.quickest.note(askedAtMs);
    this.#versions = new Map(apiKeys.map((spoken) => [spoken.apiKey, spoken]));
    if (this.#state === "opening") this.#state = "open";
  }

  /** A password is tried with each mechanism that the listener offers, strongest first. */
  async #logIn(): Promise<Connection> {
    const { address, allowlist, login, tls, preferred } = this.#dial;
    checkDestination(allowlist, address);
    this.#target = await this.#dial.rota.choose(this.#host);
    const { username, password, oauth } = login;
    if (login.certificate) return this.#connect(undefined);
    if (oauth) {
      const unused = [await fetchToken(oauth, password, tls.ca, allowlist)];
      const token = async (): Promise<string> => unused.pop() ?? fetchToken(oauth, password, tls.ca, allowlist);
      return this.#connect({
        mechanism: "OAUTHBEARER",
        token,
        // A broker refuses a token with a reply that has a body and no error code.
        authBytesValidator: (bytes, done) => done(bytes.length > 0 ? loginRefused(this.#name, username) : null, bytes),
      });
    }
    let untried = PASSWORD_MECHANISMS.toSorted((a, b) => Number(b === preferred) - Number(a === preferred));
    for (let mechanism = untried.shift(); mechanism; mechanism = untried.shift()) {
      try {
        return await this.#connect({ mechanism, username, password });
      } catch (error) {
        const refusal = causesOf(error).find((cause) => cause instanceof ResponseError);
        this.offered = refusal?.response.mechanisms ?? this.offered;
        // A failed SCRAM login must not be followed by the password in the clear.
        const mayShow = !tls.disabled || !this.offered.some((it) => it.startsWith("SCRAM"));
        untried = untried.filter((it) => this.offered.includes(it) && (it !== "PLAIN" || mayShow));
        if (!refusal || untried.length === 0) throw error;
      }
    }
    throw new Error("no mechanism was tried");
  }

  async #connect(sasl: SASLOptions | undefined): Promise<Connection> {
    const { address, tls, login, timeoutMs, rota } = this.#dial;
    this.#hangUp();
    if (this.#state === "closed") throw new Error("the connection was closed");
    const identity = login.certificate && { cert: login.certificate, key: login.password };
    const secure = { ca: tls.ca, ...identity, onread: readingInPlace(() => connection.socket) };
    const connection: Connection = new Connection("understudy", {
      connectTimeout: CONNECT_TIMEOUT_MS,
      requestTimeout: timeoutMs,
      maxInflights: 256,
      connectionsMaxIdle: IDLE_MS,
      tls: tls.disabled ? undefined : secure,
      tlsServerName: this.#target === this.#host ? undefined : this.#host,
      sasl,
    });
    this.#connection = connection;
    this.#socketError = undefined;
    connection.on("error", (error) => {
      if (this.#connection === connection && this.#state !== "closed") this.#socketError = error;
    });
    connection.on("sasl:handshake", (offered) => {
      this.offered = offered;
    });
    const connected = connection.connect(this.#target, address.port);
    if (this.#target === this.#host && !isIP(this.#host))
      connection.socket.on("connectionAttempt", (ip) => rota.noteDial(ip));
    guardLookups(connection.socket);
    deliverFrames(connection.socket);
    freeOnceSent(connection.socket);
    await connected;
    this.mechanism = sasl?.mechanism;
    this.#loggedIn = sasl !== undefined;
    return connection;
  }

  #explain(error: unknown): BrokerError {
    this.wentSilent ||= [error, this.#socketError].flatMap(causesOf).some((cause) => cause instanceof TimeoutError);
    if (this.wentSilent) this.#leaveAddress();
    // The calls behind the one that timed out see only the connection close.
    if (this.wentSilent) return new BrokerError("unavailable", `${this.#name} cannot be reached: it timed out.`);
    return explain([error, this.#socketError], {
      name: this.#name,
      username: this.#dial.login.username,
      loggedIn: this.#loggedIn,
    });
  }
}
