import type { Rights } from "../../../brokers/api/access.ts";
import type { Admin } from "../../../brokers/api/broker.ts";
import type { Login } from "../../../brokers/api/model/connection.ts";
import { hasCode } from "../../../brokers/api/model/errors.ts";
import { type Clock, systemClock } from "../../../common/clock.ts";
import { hasUser, loginKey, mayHaveUser } from "../../decide/model/side.ts";

const TRY_EVERY_MS = 30_000;
/**
 * A login that times out, as when its token server is gone, rests this many times as long, so as not to slow every
 * observation.
 */
const REST_PER_MS_WAITED = 10;

interface LoginTrial {
  username: string;
  /** Whether the broker listed the user at the time. The login is tried again when that changes. */
  listed: boolean;
  works: boolean | undefined;
  dueMs: number;
}

/** Which logins a broker accepts, each tried only now and then. */
export class LoginTrials {
  readonly #broker: Pick<Admin, "tryLogin">;
  #trials = new Map<string, LoginTrial>();
  readonly #clock: Clock;

  constructor(broker: Pick<Admin, "tryLogin">, clock: Clock = systemClock) {
    this.#clock = clock;
    this.#broker = broker;
  }

  /** Whether each login works, by `loginKey`. Leaves out those that could not be tried. */
  async results(logins: Login[], rights: Rights): Promise<Map<string, boolean>> {
    const trials = new Map<string, LoginTrial>();
    for (const login of logins.filter(({ username }) => mayHaveUser({ rights }, username))) {
      const key = loginKey(login);
      if (trials.has(key)) continue;
      const last = this.#trials.get(key);
      const listed = hasUser({ rights }, login.username);
      const stands = last?.listed === listed && this.#clock.monotonicMs() < last.dueMs;
      trials.set(key, stands ? last : await this.#try(login, listed));
    }
    this.#trials = trials;
    return new Map([...trials].flatMap(([key, { works }]) => (works === undefined ? [] : [[key, works]])));
  }

  forget(username: string): void {
    for (const [key, trial] of this.#trials) if (trial.username === username) this.#trials.delete(key);
  }

  async #try(login: Login, listed: boolean): Promise<LoginTrial> {
    const startMs = this.#clock.monotonicMs();
    const works = await this.#broker.tryLogin(login).then(
      () => true,
      (error: unknown) => (hasCode(error, "authFailed") ? false : undefined),
    );
    const nowMs = this.#clock.monotonicMs();
    const restMs = works === undefined ? Math.min(TRY_EVERY_MS, REST_PER_MS_WAITED * (nowMs - startMs)) : TRY_EVERY_MS;
    return { username: login.username, listed, works, dueMs: nowMs + restMs };
  }
}
