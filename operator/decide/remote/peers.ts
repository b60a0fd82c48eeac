import type { Peer } from "../../../brokers/api/native.ts";
import type { Credentials } from "../credentials/generations.ts";
import type { Action } from "../model/decision.ts";
import { copiesNatively, otherSide, type Pair, peerKey, sideNamed } from "../model/side.ts";

/** The other cluster, as the brokers of `from` are to reach it. Undefined until that is known. */
export function peerOf(pair: Pair, { given }: Credentials, from: string): Peer | undefined {
  const { name, facts, broker } = otherSide(pair, from);
  const [self, login] = [facts?.info.self, given.get(name)?.login];
  return self && broker && login && { self, connection: { ...broker.connection, login } };
}

/** True too for a broker that does not copy by itself, and so need know nobody. */
export function knowsPeer(pair: Pair, credentials: Credentials, from: string): boolean {
  const side = sideNamed(pair, from);
  const peer = peerOf(pair, credentials, from);
  return !copiesNatively(side) || (peer !== undefined && side.facts?.peers?.has(peerKey(peer)) === true);
}

/** Only with a login that works, or a mistyped Secret would cut off brokers that are copying. */
export function registerPeers(pair: Pair, credentials: Credentials, works: (on: string) => boolean): Action[] {
  return pair.flatMap(({ name: on, facts }): Action[] => {
    const peer = peerOf(pair, credentials, on);
    const due = facts && peer && works(otherSide(pair, on).name) && !knowsPeer(pair, credentials, on);
    return due ? [{ do: "register", on, peer }] : [];
  });
}
