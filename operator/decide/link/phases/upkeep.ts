import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Action } from "../../model/decision.ts";
import { sideNamed } from "../../model/side.ts";
import { settledUpgrade } from "../lifecycle/upgrade.ts";
import type { PairedLink } from "../model/input.ts";
import { withSuspendedGrants } from "../rights/read-replica.ts";
import { applyDeferredSettings } from "../topics/deferred-settings.ts";
import { identitiesOf } from "../topics/rebuilt.ts";
import { withUnlinkedTopics } from "../topics/unlinked.ts";
import { nextOwnJournal } from "./own-journal.ts";

/** Brings up to date what a link tracks in every phase, even while one of its sides cannot be observed. */
export function upkeep(input: PairedLink, ordered: LinkRecord): { record: LinkRecord; actions: Action[] } {
  const upgraded = settledUpgrade(input, ordered);
  const identities = identitiesOf(input.pair, ordered);
  const place = { ownJournal: nextOwnJournal(input, ordered), deletedAtMs: undefined };
  const withTopics = withUnlinkedTopics(input, { ...ordered, ...place, upgraded, identities });
  return applyDeferredSettings(withSuspendedGrants(input, withTopics), sideNamed(input.pair, ordered.flow.to));
}
