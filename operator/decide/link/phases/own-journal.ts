import { linkJournalTopic } from "../../../../brokers/api/journal.ts";
import { range } from "../../../../common/collections.ts";
import { digest } from "../../../../common/json.ts";
import { keyOf } from "../../../../kube/paths.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { usesSharedJournal } from "../../../../pod-contract/own-journal.ts";
import { type Cursor, cursorsAhead, mergeProgress, snapshotsOf } from "../../../../pod-contract/progress.ts";
import { managesRights } from "../../model/rights/grants.ts";
import { hasAccessControl, type Side, sideNamed } from "../../model/side.ts";
import { copierOf } from "../copiers/choose.ts";
import { flowProgress, type PairedLink } from "../model/input.ts";

type OwnJournal = LinkRecord["ownJournal"];

/** Whether a new link's pods are sure to be let into a journal of their own on this side. */
export function admitsOwnJournals(side: Side): boolean {
  return side.facts !== undefined && (!hasAccessControl(side) || managesRights(side.facts));
}

/** The digest keeps the journal apart from any that a forgotten link of the same name has left. */
function topicFor({ link }: PairedLink, writerSeed: string): string {
  const readable = keyOf(link).replace(/[/:]/g, ".").slice(0, 100);
  return linkJournalTopic(`${readable}.${digest([keyOf(link), writerSeed], 8)}`);
}

/** The journal of a link that begins now. It takes over that of a `former` link of its name, so none is left behind. */
export function firstOwnJournal(input: PairedLink, writerSeed: string, former: LinkRecord | undefined): OwnJournal {
  if (!copierOf(input).keepsCheckpoints) return undefined;
  const topic = former?.ownJournal?.topic ?? topicFor(input, writerSeed);
  return { layout: 2, topic, onlyOn: input.pair.filter(admitsOwnJournals).map(({ name }) => name) };
}

/** Gives a journal to a link that began without one, and notes each side on which its pods have moved there. */
export function nextOwnJournal(input: PairedLink, record: LinkRecord): OwnJournal {
  const { ownJournal, flow, writerSeed } = record;
  if (!ownJournal)
    return copierOf(input).keepsCheckpoints ? { layout: 2, topic: topicFor(input, writerSeed), onlyOn: [] } : undefined;
  if (!usesSharedJournal(record, flow.to) || !hasMoved(input, record)) return ownJournal;
  return { ...ownJournal, onlyOn: [...ownJournal.onlyOn, flow.to] };
}

/** Whether every pod has written to the link's own journal, and no checkpoint in the shared one is further. */
function hasMoved(input: PairedLink, record: LinkRecord): boolean {
  const { flow, settings, stranded } = record;
  const link = keyOf(input.link);
  const { facts } = sideNamed(input.pair, flow.to);
  const own = facts?.ownJournals?.get(link);
  if (!own || own.behind || facts?.isProgressBehind) return false;
  const snapshots = snapshotsOf(own.entries, link).filter((it) => it.flow === flow.id);
  if (!range(0, settings.replicas).every((ordinal) => snapshots.some((it) => it.ordinal === ordinal))) return false;
  const [all, moved] = [flowProgress(input, record), mergeProgress(flow, snapshots)];
  const ahead = (cursors: Record<string, Cursor>, of: Record<string, Cursor>): string[] =>
    Object.keys(cursorsAhead(cursors, of));
  const isOpen = (id: string): boolean => stranded.some((it) => it.id === id);
  return ahead(all.partitions, moved.partitions).length === 0 && !ahead(all.recoveries, moved.recoveries).some(isOpen);
}
