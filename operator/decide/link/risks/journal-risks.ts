import { keyOf } from "../../../../kube/paths.ts";
import type { PairedLink } from "../model/input.ts";
import type { Risk } from "../model/risk.ts";

/**
 * No move, not even a forced one, can run without the surviving cluster's control journal. Without the link's own
 * progress journal, its copied records cannot be told from the stranded ones.
 */
export function weakJournals({ link, pair }: PairedLink): Risk[] {
  return pair.flatMap(({ name, facts }) => {
    const weakness = facts?.journalWeakness ?? facts?.ownJournals?.get(keyOf(link))?.weakness;
    return weakness ? [{ reason: "JournalNotReplicated", subject: name, message: `Cluster ${name}: ${weakness}` }] : [];
  });
}
