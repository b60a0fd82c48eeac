import type { PairedLink } from "../model/input.ts";
import type { Risk } from "../model/risk.ts";

/** No move, not even a forced one, can run without the surviving cluster's control journal. */
export function weakJournals({ pair }: PairedLink): Risk[] {
  return pair.flatMap(({ name, facts }) =>
    facts?.journalWeakness
      ? [{ reason: "JournalNotReplicated", subject: name, message: `Cluster ${name}: ${facts.journalWeakness}` }]
      : [],
  );
}
