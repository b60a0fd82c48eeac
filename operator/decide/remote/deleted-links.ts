// What becomes of the progress of a link that has been deleted. The Remote sees to it, since it outlasts its links.
import { entryValue } from "../../../brokers/api/journal.ts";
import type { Link } from "../../../crds/schema/link.ts";
import { linkRecordKey, linkRecordSchema } from "../../../pod-contract/link-record.ts";
import { removeUsers } from "../link/inspect/verification/users.ts";
import { linkJournalAt } from "../link/model/input.ts";
import type { Action } from "../model/decision.ts";
import type { Ownership } from "../model/ownership.ts";
import { journalSides, sideNamed, usesReplicatorPods } from "../model/side.ts";
import type { RemoteInput } from "./view.ts";

/**
 * The links whose progress may be removed once its time is up. One side's record is not enough to go by: a region that
 * returns may still say that a link is deleted which has been applied again meanwhile.
 */
export function deletedLinks(input: RemoteInput, ownership: Ownership): string[] {
  if (ownership.state !== "ours") return [];
  const living = input.linksInNamespace.filter(({ metadata }) => !metadata.deletionTimestamp);
  return recordedApartFrom(input, living).flatMap(({ link }) => {
    const { record, agreed } = linkJournalAt(input.pair, link, undefined);
    return agreed && record?.deletedAtMs !== undefined ? [link] : [];
  });
}

/**
 * Notes the deletion of each link that could not do so itself, because an earlier release deleted it or one of its
 * clusters was away. Its progress is then no longer polled, and is removed in time.
 *
 * After a takeover a link may be absent only because its manifest has yet to be applied here. So a record counts only if
 * it was written while this install was in charge, which its version tells, since that is the time of the write.
 */
export function noteDeletedLinks(input: RemoteInput, ownership: Ownership): Action[] {
  if (ownership.state !== "ours" || input.deletingForMs !== undefined) return [];
  const sinceMs = Date.parse(ownership.owner.sinceTime);
  return recordedApartFrom(input, input.linksInNamespace)
    .filter(({ version }) => version >= sinceMs)
    .flatMap(({ link }) => noteDeleted(input, link));
}

/** Deletes the users of verifiers whose link has gone without doing so, because one of its clusters was away. */
export function removeAbsentVerifiers(input: RemoteInput, ownership: Ownership): Action[] {
  if (ownership.state !== "ours") return [];
  return recordedApartFrom(input, input.linksInNamespace).flatMap(({ link }) => removeUsers(input.pair, link));
}

/** The namespace's other links that have a record in the pair's journal, each with the version of that record. */
function recordedApartFrom({ remote, pair }: RemoteInput, links: Link[]): { link: string; version: number }[] {
  if (!pair.every(usesReplicatorPods)) return [];
  const { namespace } = remote.metadata;
  const prefix = linkRecordKey(`${namespace}/`);
  const names = new Set(links.map(({ metadata }) => metadata.name));
  return [...(journalSides(pair)[0]?.facts?.control.values() ?? [])].flatMap(({ key, version }) => {
    if (!key.startsWith(prefix)) return [];
    const name = key.slice(prefix.length);
    // The second direction of an active-active link has a suffix after a colon.
    return names.has(name.replace(/:.*/, "")) ? [] : [{ link: `${namespace}/${name}`, version }];
  });
}

function noteDeleted({ pair, now }: RemoteInput, link: string): Action[] {
  const { record, agreed, repairs, propose } = linkJournalAt(pair, link, undefined);
  if (!record) return [];
  if (record.deletedAtMs === undefined) return agreed ? propose({ ...record, deletedAtMs: now.ms }) : [];
  // Only one side may have been told. A journal that has no record of this very link is left as it is.
  const seedOn = (name: string): string | undefined =>
    entryValue(sideNamed(pair, name).facts?.control.get(linkRecordKey(link)), linkRecordSchema)?.writerSeed;
  return repairs.filter(({ on }) => seedOn(on) === record.writerSeed);
}
