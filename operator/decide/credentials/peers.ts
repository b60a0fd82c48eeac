import type { Peer } from "../../../brokers/api/native.ts";
import type { Action } from "../model/decision.ts";
import { hasNativeReplication, otherSide, type Pair, peerKey, sideNamed } from "../model/side.ts";
import type { Credentials } from "./logins.ts";

/**
 * Brokers that replicate by themselves have to be told how to reach the other cluster, their peer. This is the peer of
 * the side `from`: undefined until the other side's addresses and its given login are known.
 */
export function peerOf(pair: Pair, { given }: Credentials, from: string): Peer | undefined {
  const { name, facts, broker } = otherSide(pair, from);
  const self = facts?.info.self;
  const login = given.get(name)?.login;
  if (!self || !broker || !login) return undefined;
  return { self, connection: { ...broker.connection, login } };
}

/** Whether the side `from` has its current peer registered, or needs none. */
export function knowsPeer(pair: Pair, credentials: Credentials, from: string): boolean {
  const side = sideNamed(pair, from);
  if (!hasNativeReplication(side)) return true;
  const peer = peerOf(pair, credentials, from);
  return peer !== undefined && side.facts?.peers?.has(peerKey(peer)) === true;
}

/** Registers a peer only once its login is known to work, or a mistyped Secret would stop brokers that are copying. */
export function registerPeers(pair: Pair, credentials: Credentials, loginWorksOn: (on: string) => boolean): Action[] {
  return pair.flatMap(({ name: on, facts }): Action[] => {
    const peer = peerOf(pair, credentials, on);
    if (!facts || !peer || knowsPeer(pair, credentials, on)) return [];
    return loginWorksOn(otherSide(pair, on).name) ? [{ do: "register", on, peer }] : [];
  });
}
