import { scan } from "../logs/scan.ts";
import { hashOf } from "../logs/seen.ts";
import { ROLES, type Role } from "../logs/sides.ts";
import type { Slice } from "../logs/slices.ts";
import type { Comparison } from "./comparison.ts";
import { KeyTable, type Last, lastOf } from "./key-table.ts";

/** All that both logs say of one key. */
interface History {
  /** Its last record on the source when the comparison began, and the last that has come since. */
  wanted?: Last;
  rewritten?: Last;
  onTarget?: Last;
  /** Whether the target has had the wanted value at some time since the comparison began. */
  hasAgreed?: boolean;
}

/**
 * Compares the last value of each key of a slice. The keys that may differ are then followed through both whole logs,
 * because the first reading forgot what it had seen of them before. Returns false if there was no room.
 */
export async function compareKeys(comparison: Comparison, slice: Slice): Promise<boolean> {
  const { subject, window, tally } = comparison;
  const table = new KeyTable(comparison, slice);
  if (!(await scan(subject, window.from, table))) return false;
  for (const role of ROLES) tally.contents[role].records += table.read[role];
  tally.leaveOut("keyless", table.keyless);
  if (table.size > 0) for (const history of await historiesOf(comparison, table.suspects())) judge(comparison, history);
  return true;
}

function valueIn(last: Last | undefined): string | null {
  return last?.value ?? null;
}

async function historiesOf({ subject: { logs } }: Comparison, keys: string[]): Promise<History[]> {
  const histories = new Map(keys.map((key): [string, History] => [key, {}]));
  const follow = async (role: Role, from: number, to: number, note: (history: History, last: Last) => void) => {
    for await (const piece of logs[role].pieces(from, to)) {
      for (const record of piece) {
        const history = record.key && histories.get(hashOf(record.key));
        if (history) note(history, lastOf(role, record));
      }
    }
  };
  await Promise.all(ROLES.map((role) => logs[role].refresh()));
  await follow("source", 0, logs.source.stable, (history, last) => {
    history.wanted = last;
  });
  await follow("target", 0, await logs.target.refresh(), (history, last) => {
    if (last.record.offset >= logs.target.stable)
      history.hasAgreed ||= valueIn(history.onTarget) === valueIn(history.wanted);
    history.onTarget = last;
  });
  // The source is read last, so that it has the original of every copy that was read.
  await follow("source", logs.source.stable, await logs.source.refresh(), (history, last) => {
    history.rewritten = last;
  });
  return [...histories.values()];
}

function judge({ subject, alignment, tally }: Comparison, { wanted, rewritten, onTarget, hasAgreed }: History): void {
  const isSame = (last: Last | undefined): boolean => valueIn(last) === valueIn(onTarget);
  const record = (wanted ?? onTarget)?.record;
  if (!record || hasAgreed || isSame(wanted) || (rewritten && isSame(rewritten))) return;
  const isOnOneSide = !wanted || !onTarget;
  if (rewritten) tally.note("notCopiedYet", rewritten.record);
  else if (isOnOneSide && alignment.hasExpired(record)) tally.leaveOut("expired");
  else if (alignment.mayBeOnItsWay(record)) tally.note("notCopiedYet", record);
  else if (!isOnOneSide || !alignment.mayBeFromBeforeLink(record)) tally.note("keyDiffers", record);
  else if (subject.orders.leavesOldRecords || !subject.topic.hasMoved) tally.leaveOut("beforeLink");
  else tally.note("maybeBeforeLink", record);
}
