import { divertedTopic } from "../../brokers/api/model/diverted-topics.ts";
import { PartitionLog } from "../logs/partition-log.ts";
import { scan } from "../logs/scan.ts";
import { isCopy, type Seen, see } from "../logs/seen.ts";
import { both, other, ROLES, type Role } from "../logs/sides.ts";
import type { Slice } from "../logs/slices.ts";
import { flowStart, isTrimmed } from "../logs/subject.ts";
import type { Comparison } from "./comparison.ts";
import { RecordTable } from "./record-table.ts";
import type { Fault } from "./tally.ts";
import { Unmatched } from "./unmatched.ts";

/**
 * Compares the records of a slice, whatever their order. Each record that is left without a match is then looked for
 * wherever else it may rightly be, and is a finding if nothing explains it. Returns false if there was no room.
 */
export async function compareRecords(comparison: Comparison, slice: Slice): Promise<boolean> {
  const { subject, window, alignment, tally } = comparison;
  const table = new RecordTable(alignment, slice);
  if (!(await scan(subject, window.from, table))) return false;
  for (const role of ROLES) tally.contents[role].merge(table.matched);
  if (table.size === 0) return true;

  await Promise.all(ROLES.map((role) => subject.logs[role].refresh()));
  const unmatched = matchAnyWriters(comparison, table.unmatched());
  const present = unmatched.filter((record) => !alignment.hasExpired(record));
  tally.leaveOut("expired", unmatched.length - present.length);
  const twins = new Map<Seen, Seen>();
  const left: Seen[] = [];
  for (const role of ROLES) {
    const own = present.filter((record) => record.role === role);
    for (const record of await lookOnOtherSide(comparison, role, own, twins)) left.push(record);
  }
  judge(comparison, await withoutDiverted(comparison, left), twins);
  return true;
}

function noteMatch({ alignment, tally }: Comparison, one: Seen, another: Seen): void {
  alignment.noteMatch(one, another);
  for (const { role, hash } of [one, another]) tally.contents[role].add(hash);
}

/** Matches what is no original and copy: records that both sides had before the link, or that were copied back. */
function matchAnyWriters(comparison: Comparison, records: Seen[]): Seen[] {
  const onSource = new Unmatched(records.filter(({ role }) => role === "source"));
  const onTarget = records.filter((record) => {
    const counterpart = record.role === "target" ? onSource.take(record) : undefined;
    if (counterpart) noteMatch(comparison, record, counterpart);
    return record.role === "target" && !counterpart;
  });
  return [...onSource.all(), ...onTarget];
}

/**
 * Looks for one side's records in all of the other side. One that is found outside the window has its match. One that
 * is found inside has a twin, which is the match of another record. Returns those that still have no match.
 */
async function lookOnOtherSide(
  comparison: Comparison,
  role: Role,
  records: Seen[],
  twins: Map<Seen, Seen>,
): Promise<Seen[]> {
  const { subject, window } = comparison;
  const log = subject.logs[other(role)];
  const wanted = new Unmatched(records);
  if (wanted.isEmpty) return [];
  const stable = await log.refresh();
  for await (const piece of log.pieces(await log.offsetSince(wanted.earliestMs()), stable)) {
    for (const record of piece) {
      const found = see(other(role), record);
      const wasCompared = found.offset >= window.from[found.role] && found.offset < log.stable;
      const counterpart = wasCompared ? undefined : wanted.take(found);
      if (counterpart) noteMatch(comparison, counterpart, found);
      const alike = wasCompared ? wanted.like(found) : [];
      if (alike[0] && !twins.has(alike[0])) for (const it of alike) twins.set(it, found);
    }
    if (wanted.isEmpty) break;
  }
  return wanted.all();
}

/** Takes out the stranded records that wait in the topic of diverted records, where they keep their partition. */
async function withoutDiverted({ subject, alignment, tally }: Comparison, records: Seen[]): Promise<Seen[]> {
  const { topic, index, logs } = subject;
  const wanted = new Unmatched(records.filter((record) => alignment.mayHaveBeenStranded(record)));
  if (!topic.hasDiverted || wanted.isEmpty) return records;
  const log = await PartitionLog.open(logs.source.cluster, { name: divertedTopic(topic.name) }, index);
  for await (const piece of log?.pieces(log.oldest, log.stable) ?? [])
    for (const record of piece) if (wanted.take(see("source", record))) tally.leaveOut("diverted");
  return [...records.filter((record) => !alignment.mayHaveBeenStranded(record)), ...wanted.all()];
}

function judge(comparison: Comparison, records: Seen[], twins: Map<Seen, Seen>): void {
  const { subject, alignment, tally } = comparison;
  const faults = both(() => new Map<Seen, Fault>());
  for (const record of records) {
    const twin = twins.get(record);
    // The side that stranded a record has it twice once it is redelivered: as the original, and as the redelivery or its copy.
    if (twin && record.writer === "redelivery") {
      alignment.noteMatch(record, twin);
      tally.leaveOut("dealtWith");
    } else if (twin?.writer === "redelivery" && alignment.mayHaveBeenStranded(record)) tally.leaveOut("dealtWith");
    else if (twin && isCopy(record) && isLeftByMove(comparison, record)) tally.leaveOut("repeated");
    else if (subject.orders.leavesOldRecords && alignment.mayBeFromBeforeLink(record)) tally.leaveOut("beforeLink");
    else faults[record.role].set(record, faultOf(comparison, record, twin !== undefined));
  }
  for (const [record, fault] of asChanges(faults.source, faults.target)) {
    if (fault) tally.note(fault, record);
    if (fault !== "notCopiedYet" && fault !== "stranded" && fault !== "maybeBeforeLink")
      tally.contents[record.role].add(record.hash);
  }
}

/** A recovery, or a flow that a move cut short, may write a record twice. The present flow never may. */
function isLeftByMove({ subject }: Comparison, { role, offset }: Seen): boolean {
  return subject.topic.hasMoved === true && (role === "source" || offset < flowStart(subject, role));
}

function faultOf({ subject, alignment }: Comparison, record: Seen, hasTwin: boolean): Fault {
  if (alignment.mayBeOnItsWay(record)) return "notCopiedYet";
  if (ROLES.some((role) => subject.logs[role].hasGaps) || record.writer === "repair") return "wasCompacted";
  // A target that has lost its oldest records before their time may well have had this one.
  const mayBeCutOff = record.role === "source" && isTrimmed(subject, "target");
  if (alignment.mayBeFromBeforeLink(record) && !mayBeCutOff) return "maybeBeforeLink";
  if (alignment.mayHaveBeenStranded(record)) return "stranded";
  if (hasTwin && (record.role === "target" || isCopy(record))) return "doubled";
  return record.role === "source" || (subject.orders.twoWay && !isCopy(record)) ? "missing" : "extra";
}

/** A record that the target lacks, and one that only it has, are one changed record if they share a time or content. */
function asChanges(onSource: Map<Seen, Fault>, onTarget: Map<Seen, Fault>): Map<Seen, Fault | undefined> {
  const all = new Map<Seen, Fault | undefined>([...onSource, ...onTarget]);
  const extra = [...onTarget].flatMap(([record, fault]) => (fault === "extra" ? [record] : []));
  const byTrait = new Map(extra.flatMap((it) => [it.timestampMs, it.hash].map((trait) => [trait, it] as const)));
  for (const [record, fault] of onSource) {
    const changed = byTrait.get(record.hash) ?? byTrait.get(record.timestampMs);
    if ((fault === "missing" || fault === "notCopiedYet") && changed && all.get(changed))
      all.set(record, "changed").set(changed, undefined);
  }
  return all;
}
