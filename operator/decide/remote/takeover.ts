import { sameJson } from "../../../common/json.ts";
import { timeOf } from "../../../common/time.ts";
import { TAKEOVER_ANNOTATION } from "../../../crds/schema/remote.ts";
import type { Action } from "../model/decision.ts";
import { identityOf } from "../model/identity.ts";
import { overwrite } from "../model/journals.ts";
import { type OwnerRecord, type OwnershipTerm, ownerIn } from "../model/owner-record.ts";
import { ANNOUNCED, type Ownership } from "../model/ownership.ts";
import { journalSides } from "../model/side.ts";
import type { RemoteInput } from "./view.ts";

/**
 * The term that a person has asked this install to take over in, or 0 for no request. The annotation names an install
 * and a term, so it has no effect once obeyed, nor in another install's copy of the resource.
 */
function requestedTerm({ remote, install }: RemoteInput): number {
  const request = remote.metadata.annotations?.[TAKEOVER_ANNOTATION];
  const [, id, term] = request?.trim().match(/^(.+)\/(\d{1,9})$/) ?? [];
  return id === install.id ? Number(term) : 0;
}

/** The owner record that the journals should have. Undefined if this install has no right to write one now. */
function rightfulOwner(input: RemoteInput, ownership: Ownership): OwnerRecord | undefined {
  const { key, state, owner } = ownership;
  const { pair, install, now } = input;
  const identities = Object.fromEntries(
    pair.flatMap(({ name, facts }) => {
      const identity = identityOf(facts) ?? owner?.identities[name];
      return identity === undefined ? [] : [[name, identity]];
    }),
  );
  const claim = (term: number): OwnerRecord => {
    return { install: install.id, region: install.region, term, sinceTime: timeOf(now.ms), identities };
  };
  // Both sides must be readable: an unread journal may name another install, and an empty one may belong to a rebuilt
  // cluster.
  const isFree = state === "unclaimed" && !ownership.neighbour && pair.every(({ facts }) => facts);
  if (!owner) return isFree ? claim(ANNOUNCED) : undefined;
  const requested = requestedTerm(input);
  if (requested > owner.term) return claim(requested);
  if (state === "disputed") return undefined;
  if (state === "ours") return { ...owner, identities };
  if (state === "unclaimed") {
    const isAnnouncedOnBoth = journalSides(pair).every(({ facts }) => ownerIn(facts?.control, key));
    return isAnnouncedOnBoth ? { ...owner, term: ANNOUNCED + 1 } : owner;
  }
  // A deposed install copies the takeover into the journal that still names it. Otherwise losing the one journal that
  // records the takeover would put it back in charge.
  const isDeposed = pair.some(({ facts }) => ownerIn(facts?.control, key)?.install === install.id);
  return isDeposed ? owner : undefined;
}

/** Claims a new pair, takes one over on a person's word, and brings a journal that is behind up to date. */
export function ownerWrites(
  input: RemoteInput,
  ownership: Ownership,
): { actions: Action[]; ownershipTerm?: OwnershipTerm } {
  const { key } = ownership;
  const value = input.deletingForMs === undefined ? rightfulOwner(input, ownership) : undefined;
  if (!value) return { actions: [] };
  const actions = journalSides(input.pair)
    .filter(({ facts }) => facts && !sameJson(ownerIn(facts.control, key), value))
    .map(({ name, facts }) => overwrite(name, key, facts?.control.get(key), value));
  return { actions, ownershipTerm: { key, install: value.install, term: value.term } };
}
