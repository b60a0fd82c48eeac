import { memoizePair } from "../../../common/memoize.ts";
import type { Link } from "../../../crds/schema/link.ts";
import type { Plan } from "../../../crds/schema/plan.ts";
import type { Remote } from "../../../crds/schema/remote.ts";
import { keyOf } from "../../../kube/paths.ts";
import { type Flow, type LinkRecord, linkRecordKey, linkRecordSchema } from "../../../pod-contract/link-record.ts";
import { type FlowProgress, mergeProgress, type Snapshot, snapshotsOf } from "../../../pod-contract/progress.ts";
import type { Credentials } from "../credentials/generations.ts";
import type { Now } from "../model/decision.ts";
import { type Journalled, readJournals } from "../model/journals.ts";
import type { Install } from "../model/ownership.ts";
import { type Pair, sideNamed } from "../model/side.ts";

import type { LinkGoal } from "./goal.ts";
import { belongsToEarlierLink } from "./modes/modes.ts";

export interface PodSettings {
  image: string;
  imagePullSecrets: string[];
}

/** Everything that a decision about a link depends on. */
export interface LinkInput {
  link: Link;
  /** Absent if the Remote is missing and the link has never seen it. */
  pair: Pair | undefined;
  remote: Remote | undefined;
  credentials: Credentials;
  /** The plan that governs it. */
  plan: Plan | undefined;
  /** What the plan that governs the link asks of it. Absent if no plan does. */
  goal?: LinkGoal | undefined;
  /** A link with some of the same topics, which this one cannot run beside. */
  conflictingLink: string | undefined;
  /** The link that brings its source the records. */
  upstream?: Link | undefined;
  /** Of one direction of a two-way link, the other's flow. */
  opposite?: Flow;
  pods: PodSettings;
  install: Install;
  now: Now;
  deletingForMs: number | undefined;
}

export type PairedLink = LinkInput & { pair: Pair };

export function isPaired(input: LinkInput): input is PairedLink {
  return input.pair !== undefined;
}

export interface LinkJournal extends Journalled<LinkRecord> {
  /** In place of `record`, what an earlier link of this name left, if that did something else. */
  former?: LinkRecord;
}

export function linkJournal(pair: Pair, link: Link, lostSide: string | undefined): LinkJournal {
  const journal = linkJournalAt(pair, keyOf(link), lostSide);
  const { record } = journal;
  return record && belongsToEarlierLink(record, link) ? { ...journal, record: undefined, former: record } : journal;
}

/** `link` is `namespace/name`, and need not exist. */
export function linkJournalAt(pair: Pair, link: string, lostSide: string | undefined): Journalled<LinkRecord> {
  const clusters = ({ flow }: LinkRecord): string[] => [flow.from, flow.to];
  // The pods take their orders from their target.
  const isCopiedTo = (bucket: string, { flow }: LinkRecord): boolean => bucket === flow.to;
  return readJournals(
    pair,
    linkRecordKey(link),
    { schema: linkRecordSchema, contradict: () => false, clusters, isCopiedTo },
    () => lostSide,
  );
}

/** What the current flow's pods have journalled, as far as its target can be read. */
export const flowProgress = memoizePair(
  ({ pair, link }: PairedLink, { flow }: LinkRecord): FlowProgress & { snapshots: Snapshot[] } => {
    const entries = sideNamed(pair, flow.to).facts?.progress ?? new Map();
    const snapshots = snapshotsOf(entries, keyOf(link)).filter((snapshot) => snapshot.flow === flow.id);
    const { partitions, recoveries } = mergeProgress(flow, snapshots);
    return { partitions, recoveries, snapshots };
  },
);
