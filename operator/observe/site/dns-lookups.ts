import { promises as dns, NODATA, NOTFOUND } from "node:dns";
import { type Clock, systemClock } from "../../../common/clock.ts";
import type { Known } from "../../../common/known.ts";

/** A fraction of the records' time to live, which is how long a resolver may keep an old answer anyway. */
const REST_MS = 5000;
/** A name that nobody has asked about for this long is forgotten. It outlasts a large install's poll schedule. */
const FORGET_MS = 600_000;

interface Lookup {
  answers?: Known<string[]>;
  askedMs: number;
  dueMs: number;
}

/** The name's CNAME targets and addresses. Empty if it does not exist. */
async function lookUp(name: string): Promise<Known<string[]>> {
  const replies = await Promise.allSettled([dns.resolveCname(name), dns.resolve4(name), dns.resolve6(name)]);
  const answers = replies.flatMap((it) => (it.status === "fulfilled" ? it.value : []));
  const codes = replies.flatMap((it) => (it.status === "rejected" ? [(it.reason as NodeJS.ErrnoException).code] : []));
  const failure = codes.find((code) => code !== NODATA && code !== NOTFOUND);
  if (answers.length === 0 && failure) return { unknown: `it cannot be looked up: ${failure}` };
  return { value: answers.map((it) => it.toLowerCase()).sort() };
}

/** What names resolve to for the operator. They are looked up in the background, so no observation waits for DNS. */
export class DnsLookups {
  readonly #lookups = new Map<string, Lookup>();
  readonly #clock: Clock;

  constructor(clock: Clock = systemClock) {
    this.#clock = clock;
  }

  /** The last answers for these names. Leaves out the names that have had none yet. */
  results(names: string[]): Map<string, Known<string[]>> {
    const nowMs = this.#clock.monotonicMs();
    for (const [name, { askedMs }] of this.#lookups) if (nowMs - askedMs > FORGET_MS) this.#lookups.delete(name);
    const results = new Map<string, Known<string[]>>();
    for (const name of names) {
      const lookup = this.#lookups.get(name) ?? { askedMs: nowMs, dueMs: nowMs };
      this.#lookups.set(name, Object.assign(lookup, { askedMs: nowMs }));
      if (nowMs >= lookup.dueMs) void this.#renew(name, lookup);
      if (lookup.answers) results.set(name, lookup.answers);
    }
    return results;
  }

  async #renew(name: string, lookup: Lookup): Promise<void> {
    lookup.dueMs = Number.POSITIVE_INFINITY;
    lookup.answers = await lookUp(name);
    lookup.dueMs = this.#clock.monotonicMs() + REST_MS;
  }
}
