import { type LookupAddress, lookup } from "node:dns";
import type { LookupFunction } from "node:net";
import { guardedLookup } from "./dial-guard.ts";

/**
 * Takes one name's addresses in turn. Node passes over an address that takes no connection, but would return for ever
 * to one that accepts and then says nothing, as a load balancer in a lost zone does.
 */
export class AddressRotation {
  #dialled: string | undefined;
  #left: string | undefined;

  /** For a socket's own lookup. Begins after the address that was last left. */
  readonly lookup: LookupFunction = (host, options, done) =>
    lookup(host, options, (error, found, family) => {
      if (error || typeof found === "string") return done(error, found, family);
      const ordered = this.#ordered(found);
      this.#dialled = ordered[0]?.address;
      done(null, ordered);
    });

  /** For a library that takes no lookup: what to dial in place of `host`. */
  async choose(host: string): Promise<string> {
    if (this.#left === undefined) return host;
    const found = await new Promise<string | LookupAddress[]>((resolve, reject) =>
      guardedLookup(this.lookup)(host, { all: true }, (error, all) => (error ? reject(error) : resolve(all))),
    );
    return (typeof found !== "string" && found.length > 1 && found[0]?.address) || host;
  }

  noteDial(address: string): void {
    this.#dialled = address;
  }

  /** Gives what to call if the work that now begins fails. Failures that began together move on only once. */
  begin(): () => void {
    const left = this.#left;
    return () => {
      if (this.#left === left) this.#left = this.#dialled;
    };
  }

  /** Sorted, because DNS may shuffle them. */
  #ordered(found: LookupAddress[]): LookupAddress[] {
    const left = this.#left;
    if (left === undefined) return found;
    const sorted = found.toSorted((a, b) => (a.address < b.address ? -1 : 1));
    return [...sorted.filter(({ address }) => address > left), ...sorted.filter(({ address }) => address <= left)];
  }
}
