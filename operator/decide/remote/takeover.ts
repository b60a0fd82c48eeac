import { sameJson } from "../../../common/json.ts";
import { TAKEOVER_ANNOTATION } from "../../../crds/schema/remote.ts";
import { identityOf } from "../cluster/health.ts";
import { timeOf } from "../model/conditions.ts";
import type { Action } from "../model/decision.ts";
import { overwrite } from "../model/journals.ts";
import { type OwnerRecord, type OwnershipTerm, ownerIn } from "../model/owner-record.ts";
import { ANNOUNCED, type Ownership } from "../model/ownership.ts";
import { journalSides } from "../model/side.ts";
import type { RemoteInput } from "./view.ts";

/** The request names an install and a term, so it is spent once obeyed, and means nothing in a copy of the resource. */
function requestedTerm({ remote, install }: RemoteInput): number {
  const [, id, term] = /^(.+)\/(\d{1,9})$/.exec(remote.metadata.annotations?.[TAKEOVER_ANNOTATION]?.trim() ?? "") ?? [];
  return id === install.id ? Number(term) : 0;
}

/** What the journals should say, where that is this install's to write. */
function rightfulOwner(seen: RemoteInput, ownership: Ownership): OwnerRecord | undefined {
  const { key, state, owner } = ownership;
  const { pair, install, now } = seen;
  const identities = Object.fromEntries(
    pair.flatMap(({ name, facts }) => {
      const identity = identityOf(facts) ?? owner?.identities[name];
      return identity === undefined ? [] : [[name, identity]];
    }),
  );
  const claim = (term: number): OwnerRecord => {
    return { install: install.id, region: install.region, term, sinceTime: timeOf(now.ms), identities };
  };
  // A journal that cannot be read may name another install, and one that names none may be a rebuilt cluster's.
  const isFree = state === "unclaimed" && !ownership.neighbour && pair.every(({ facts }) => facts);
  if (!owner) return isFree ? claim(ANNOUNCED) : undefined;
  const requested = requestedTerm(seen);
  if (requested > owner.term) return claim(requested);
  if (state === "disputed") return undefined;
  if (state === "ours") return { ...owner, identities };
  if (state === "unclaimed")
    return journalSides(pair).every(({ facts }) => ownerIn(facts?.control, key))
      ? { ...owner, term: ANNOUNCED + 1 }
      : owner;
  // Or the loss of the one journal that tells of a takeover would put this install back in charge.
  const isDeposed = pair.some(({ facts }) => ownerIn(facts?.control, key)?.install === install.id);
  return isDeposed ? owner : undefined;
}

/** Claims a new pair, takes one over on a person's word, and brings a journal that is behind up to date. */
export function ownerWrites(seen: RemoteInput, ownership: Ownership): { actions: Action[]; tenure?: OwnershipTerm } {
  const { key } = ownership;
  const value = seen.deletingForMs === undefined ? rightfulOwner(seen, ownership) : undefined;
  const actions = journalSides(seen.pair)
    .filter(({ facts }) => value && facts && !sameJson(ownerIn(facts.control, key), value))
    .map(({ name, facts }) => overwrite(name, key, facts?.control.get(key), value));
  return { actions, tenure: value && { key, install: value.install, term: value.term } };
}
