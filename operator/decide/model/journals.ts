import { z } from "zod";
import { type Entry, entryValue } from "../../../brokers/api/journal.ts";
import { sameJson } from "../../../common/json.ts";
import { memoize, memoizePair } from "../../../common/memoize.ts";
import { type Outcome, stalled } from "./conditions.ts";
import type { Action } from "./decision.ts";
import { hasTrustedJournal, journalSides, type Pair, type Side } from "./side.ts";

const revisionSchema = z.object({ revision: z.int() });
const revisionOf = memoize(({ value }: Entry) => revisionSchema.safeParse(value).data?.revision ?? 0);

const haveSameValue = memoizePair((left: Entry, right: Entry) => sameJson(left.value, right.value));

function sameEntry(left: Entry | undefined, right: Entry | undefined): boolean {
  return left && right ? haveSameValue(left, right) : left === right;
}

/**
 * A journal write that happens only if the entry is still `current`. A write that is delayed must not land on what
 * another install, or a later decision, has written meanwhile.
 */
export function overwrite(on: string, key: string, current: Entry | undefined, value: unknown): Action {
  return { do: "journal", on, key, value, ifVersion: current?.version ?? 0 };
}

/** How `readJournals` treats one kind of journalled record, such as a link record or a plan record. */
export interface RecordType<T> {
  schema: z.ZodType<T, Record<string, unknown>>;
  /**
   * Whether two records of the same epoch record different decisions, so that neither can be a later state of the
   * other.
   */
  contradict(left: T, right: T): boolean;
  /** The clusters that acting on a record would touch. */
  clusters(record: T): string[];
  /**
   * Whether this bucket's journal gets a copy of the record, for the replicators to read. The operator never trusts
   * that copy.
   */
  isCopiedTo?(bucket: string, record: T): boolean;
}

/** What the two control journals say about one key. */
export interface Journalled<T> {
  /** The newest record that can be read. It may be shown at any time, and acted on only if `agreed`. */
  record: T | undefined;
  /** Whether every journal that counts has been read and contains `record`. */
  agreed: boolean;
  /** Why the journals do not agree. Undefined if they do, or if a write is merely still under way. */
  problem: Outcome | undefined;
  /** The sides whose facts were observed after the agreed record was written there. */
  current: Set<string>;
  /** The writes that bring a journal that is behind up to date. */
  repairs: Action[];
  /** The writes that would make `next` the record. */
  propose(next: T): Action[];
}

/** What one side's journal has under a key. */
interface SideEntry {
  name: string;
  entry: Entry | undefined;
}

interface SideRecord<T> extends SideEntry {
  /** Counts the writes of the record, across both journals. 0 for no entry. */
  revision: number;
  /** Undefined if there is no entry, or if the entry cannot be parsed. */
  record: T | undefined;
}

/**
 * Reads one key from both control journals. A record is journalled on both sides before anything is done about it, so
 * that either side alone can carry on. Where the two differ, the highest epoch wins and the other journal is repaired.
 *
 * `lost` is given the best record that can be read, and names the side whose journal is not waited for, if any.
 */
export function readJournals<T extends { epoch: number }>(
  pair: Pair,
  key: string,
  type: RecordType<T>,
  lost: (best: T | undefined) => string | undefined,
): Journalled<T> {
  const entryOn = ({ name, facts }: Side): SideEntry => ({ name, entry: facts?.control.get(key) });
  const copies = journalSides(pair)
    .filter(({ facts }) => facts)
    .map(entryOn)
    .map(({ name, entry }) => ({
      name,
      entry,
      revision: entry ? revisionOf(entry) : 0,
      record: entryValue(entry, type.schema),
    }));
  const [best, second] = copies.toSorted(newestFirst);
  const needed = pair.filter(({ name }) => name !== lost(best?.record));

  const buckets = pair.filter((side) => side.facts && !hasTrustedJournal(side));
  const bucketCopiesOf = (record: T | undefined): SideEntry[] =>
    buckets.filter(({ name }) => record && type.isCopiedTo?.(name, record)).map(entryOn);
  const behind = [...copies, ...bucketCopiesOf(best?.record)].filter(({ entry }) => !sameEntry(entry, best?.entry));
  const upToDate = [...copies, ...buckets]
    .map(({ name }) => name)
    .filter((it) => behind.every(({ name }) => name !== it));

  const outsider = copies
    .flatMap(({ record }) => (record ? type.clusters(record) : []))
    .find((cluster) => pair.every(({ name }) => name !== cluster));
  const problem =
    unparsable(key, copies) ??
    ofOtherPair(key, outsider) ??
    disagreement(type, best, second) ??
    needed.find((side) => side.problem)?.problem;
  const agreed = !problem && needed.every(({ name }) => upToDate.includes(name));
  const revision = Math.max(0, ...copies.map((copy) => copy.revision)) + 1;
  return {
    record: outsider === undefined ? best?.record : undefined,
    agreed,
    problem,
    current: new Set(agreed ? upToDate : []),
    repairs: problem || !best ? [] : behind.map(({ name, entry }) => overwrite(name, key, entry, best.entry?.value)),
    propose: (next) => {
      const value = { ...z.encode(type.schema, next), revision };
      return [...copies, ...bucketCopiesOf(next)].map(({ name, entry }) => overwrite(name, key, entry, value));
    },
  };
}

/** By epoch, then by revision, then by the entry's version. A journal that has no record comes last. */
function newestFirst(left: SideRecord<{ epoch: number }>, right: SideRecord<{ epoch: number }>): number {
  const byEpoch = (right.record?.epoch ?? -1) - (left.record?.epoch ?? -1);
  const byRevision = right.revision - left.revision;
  const byVersion = (right.entry?.version ?? 0) - (left.entry?.version ?? 0);
  return byEpoch || byRevision || byVersion;
}

function unparsable(key: string, copies: SideRecord<unknown>[]): Outcome | undefined {
  const found = copies.find(({ entry, record }) => entry && !record);
  if (!found) return undefined;
  const message = `The entry ${key} on ${found.name} is not in a form that this release knows. Upgrade Understudy.`;
  return stalled("JournalUnreadable", message);
}

function ofOtherPair(key: string, outsider: string | undefined): Outcome | undefined {
  if (outsider === undefined) return undefined;
  const cure = "If that Cluster was renamed, give it its old name. If it was replaced, give this resource a new name.";
  const message = `The entry ${key} is about Cluster ${outsider}, which is not in this pair. ${cure}`;
  return stalled("JournalOfOtherPair", message);
}

function disagreement<T extends { epoch: number }>(
  type: RecordType<T>,
  best: SideRecord<T> | undefined,
  second: SideRecord<T> | undefined,
): Outcome | undefined {
  if (!best?.record || second?.record?.epoch !== best.record.epoch) return undefined;
  if (!type.contradict(best.record, second.record)) return undefined;
  const message = `The journals on ${best.name} and ${second.name} disagree about epoch ${best.record.epoch}. Raise the epoch with presumeLost naming the side that should give way.`;
  return stalled("JournalsDisagree", message);
}
