import { z } from "zod";
import { type Entry, entryValue } from "../../../brokers/api/journal.ts";
import { sameJson } from "../../../common/json.ts";
import { memoize } from "../../../common/memoize.ts";
import { type Outcome, stalled } from "./conditions.ts";
import type { Action } from "./decision.ts";
import { isArchive, journalSides, type Pair } from "./side.ts";

const revisionSchema = z.object({ revision: z.int() });
const revisionOf = memoize(({ value }: Entry) => revisionSchema.safeParse(value).data?.revision ?? 0);

const sameValueAs = memoize((left: Entry) => memoize((right: Entry) => sameJson(left.value, right.value)));

function sameEntry(left: Entry | undefined, right: Entry | undefined): boolean {
  return left && right ? sameValueAs(left)(right) : left === right;
}

/** A write that is held up must not land on what another install, or a later decision, has written meanwhile. */
export function overwrite(on: string, key: string, seen: Entry | undefined, value: unknown): Action {
  return { do: "journal", on, key, value, ifVersion: seen?.version ?? 0 };
}

export interface RecordType<T> {
  schema: z.ZodType<T, Record<string, unknown>>;
  /** Whether two records of one epoch cannot both be steps of the same story. */
  contradict(left: T, right: T): boolean;
  /** The clusters that acting on a record would touch. */
  clusters(record: T): string[];
  /** Whether a bucket is to hold a copy of it, which never counts as a record. */
  isCopiedTo?(bucket: string, record: T): boolean;
}

/** What the two control journals say about one key. */
export interface Journalled<T> {
  /** The best that can be read, for showing. */
  record: T | undefined;
  /** Whether it may be acted on: every journal that counts has been read and holds it. */
  agreed: boolean;
  /** Why not, unless it is only that a write is still under way. */
  problem: Outcome | undefined;
  /** The sides whose facts were observed after the agreed record was written there. */
  current: Set<string>;
  /** Brings a journal that is behind up to date. */
  repairs: Action[];
  /** The writes that would make `next` the record. */
  propose(next: T): Action[];
}

/** The highest epoch wins. `lost` names a cluster whose journal is not waited for, given the best record readable. */
export function readJournals<T extends { epoch: number }>(
  pair: Pair,
  key: string,
  type: RecordType<T>,
  lost: (best: T | undefined) => string | undefined,
): Journalled<T> {
  const copies = journalSides(pair)
    .filter(({ facts }) => facts)
    .map(({ name, facts }) => {
      const entry = facts?.control.get(key);
      return { name, entry, revision: entry ? revisionOf(entry) : 0, record: entryValue(entry, type.schema) };
    });
  const [best, second] = copies.toSorted(
    (a, b) =>
      (b.record?.epoch ?? -1) - (a.record?.epoch ?? -1) ||
      b.revision - a.revision ||
      (b.entry?.version ?? 0) - (a.entry?.version ?? 0),
  );
  const needed = pair.filter(({ name }) => name !== lost(best?.record));
  const buckets = pair.filter((side) => side.facts && isArchive(side));
  const mirrorsOf = (record: T | undefined): { name: string; entry: Entry | undefined }[] =>
    buckets
      .filter(({ name }) => record && type.isCopiedTo?.(name, record))
      .map(({ name, facts }) => ({ name, entry: facts?.control.get(key) }));
  const behind = [...copies, ...mirrorsOf(best?.record)].filter(({ entry }) => !sameEntry(entry, best?.entry));
  const holding = [...copies, ...buckets]
    .map(({ name }) => name)
    .filter((it) => behind.every(({ name }) => name !== it));

  let problem: Outcome | undefined;
  const stranger = copies
    .flatMap(({ record }) => (record ? type.clusters(record) : []))
    .find((cluster) => pair.every(({ name }) => name !== cluster));
  const garbled = copies.find(({ entry, record }) => entry && !record);
  if (garbled) {
    problem = stalled(
      "JournalUnreadable",
      `The entry ${key} on ${garbled.name} is not in a form that this release knows. Upgrade Understudy.`,
    );
  } else if (stranger !== undefined) {
    const cure =
      "If that Cluster was renamed, give it its old name. If it was replaced, give this resource a new name.";
    problem = stalled(
      "JournalOfOtherPair",
      `The entry ${key} is about Cluster ${stranger}, which is not in this pair. ${cure}`,
    );
  } else if (
    best?.record &&
    second?.record?.epoch === best.record.epoch &&
    type.contradict(best.record, second.record)
  ) {
    const message = `The journals on ${best.name} and ${second.name} disagree about epoch ${best.record.epoch}. Raise the epoch with presumeLost naming the side that should give way.`;
    problem = stalled("JournalsDisagree", message);
  }
  problem ??= needed.find((side) => side.problem)?.problem;
  const agreed = !problem && needed.every(({ name }) => holding.includes(name));
  const revision = Math.max(0, ...copies.map((copy) => copy.revision)) + 1;
  return {
    record: stranger === undefined ? best?.record : undefined,
    agreed,
    problem,
    current: new Set(agreed ? holding : []),
    repairs: problem || !best ? [] : behind.map(({ name, entry }) => overwrite(name, key, entry, best.entry?.value)),
    propose: (next) => {
      const value = { ...z.encode(type.schema, next), revision };
      return [...copies, ...mirrorsOf(next)].map(({ name, entry }) => overwrite(name, key, entry, value));
    },
  };
}
