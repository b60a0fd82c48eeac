import type { LeftOut } from "../../crds/schema/verification.ts";
import { identityOf, see } from "./seen.ts";
import { type Both, both, ROLES } from "./sides.ts";
import { expiredBeforeMs, isTrimmed, linkStart, type Subject } from "./subject.ts";

/** Where the comparison of a partition begins on each side. */
export interface Window {
  from: Both<number>;
  isSampled: boolean;
  /**
   * On a side that has lost its oldest records, the identities of those that it now begins with. It may have lost
   * others just like them, and no comparison can tell which of such twins are gone.
   */
  firstRecords: Both<Set<string>>;
  leftOut: LeftOut;
}

/**
 * Passes over what only one side can be expected to have, and what is older than the sample. A copy keeps its
 * timestamp, so a timestamp finds the same place on both sides with no offset map. Timestamps need not rise: a record
 * whose counterpart was passed over is looked up later.
 */
export async function windowOf(subject: Subject): Promise<Window> {
  const { logs, orders } = subject;
  const linked = both((role) => Math.min(logs[role].stable, Math.max(logs[role].oldest, linkStart(subject, role))));
  const from = { ...linked };
  const firstRecords = both(() => new Set<string>());
  for (const role of ROLES.filter((it) => isTrimmed(subject, it))) {
    const records = await logs[role].firstRecords(linked[role]);
    const firstMs = records[0]?.timestampMs ?? Number.POSITIVE_INFINITY;
    for (const record of records)
      if (record.timestampMs === firstMs) firstRecords[role].add(identityOf(see(role, record)));
    if (role === "source") {
      from.target = Math.max(from.target, records[0] ? await logs.target.offsetSince(firstMs) : logs.target.stable);
    } else {
      // What the target has lost before its time is a difference, so only expired records are passed over.
      const keptMs = Math.floor(Math.min(firstMs, expiredBeforeMs(subject)));
      if (Number.isFinite(keptMs)) from.source = Math.max(from.source, await logs.source.offsetSince(keptMs));
    }
  }
  const kept = { ...from };
  const sampleFrom = logs.source.stable - (orders.sample ?? Number.POSITIVE_INFINITY);
  const [oldestSampled] = sampleFrom > from.source ? await logs.source.firstRecords(sampleFrom) : [];
  if (oldestSampled)
    for (const role of ROLES)
      from[role] = Math.max(from[role], await logs[role].offsetSince(oldestSampled.timestampMs));
  const leftOut = {
    beforeLink: Math.max(0, linked.source - logs.source.oldest) + Math.max(0, linked.target - logs.target.oldest),
    expired: kept.source - linked.source + kept.target - linked.target,
    outsideSample: from.source - kept.source,
  };
  return { from, isSampled: leftOut.outsideSample > 0, firstRecords, leftOut };
}
