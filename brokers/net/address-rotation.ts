import { type LookupAddress, lookup } from "node:dns";
import type { LookupFunction } from "node:net";

/**
 * Rotates through one host name's addresses after failures. Node skips an address that refuses connections, but would
 * keep returning to one that accepts them and then stays silent, as a load balancer in a lost zone does.
 */
export class AddressRotation {
  #dialled: string | undefined;
  #failed: string | undefined;

  /** A socket's `lookup` option. The addresses begin after the one that last failed. */
  readonly lookup: LookupFunction = (host, options, done) =>
    lookup(host, options, (error, found, family) => {
      if (error || typeof found === "string") return done(error, found, family);
      const ordered = this.#ordered(found);
      this.#dialled = ordered[0]?.address;
      done(null, ordered);
    });

  noteDial(address: string): void {
    this.#dialled = address;
  }

  /** Call before a request, and call the result if the request fails. Requests that began together rotate only once. */
  begin(): () => void {
    const failed = this.#failed;
    return () => {
      if (this.#failed === failed) this.#failed = this.#dialled;
    };
  }

  /** The addresses are sorted first, because DNS may shuffle them. */
  #ordered(found: LookupAddress[]): LookupAddress[] {
    const failed = this.#failed;
    if (failed === undefined) return found;
    const sorted = found.toSorted((a, b) => (a.address < b.address ? -1 : 1));
    return [...sorted.filter(({ address }) => address > failed), ...sorted.filter(({ address }) => address <= failed)];
  }
}
