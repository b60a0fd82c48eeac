import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { PairedLink } from "../input.ts";
import { regularExpressions } from "../topics/selection.ts";
import { groupRisks } from "./group-risks.ts";
import { weakJournals } from "./journal-risks.ts";
import { keylessRisks, repairRisks } from "./repairs.ts";
import type { Risk } from "./risk.ts";

/** The searches for risks that do not depend on what copies a link's records. */
const SEARCHES: ((seen: PairedLink, record: LinkRecord) => Risk[])[] = [
  regularExpressions,
  groupRisks,
  repairRisks,
  keylessRisks,
  weakJournals,
];

export function linkRisks(seen: PairedLink, record: LinkRecord): Risk[] {
  return SEARCHES.flatMap((search) => search(seen, record));
}
