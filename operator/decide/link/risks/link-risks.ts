import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { PairedLink } from "../model/input.ts";
import type { Risk } from "../model/risk.ts";
import { regularExpressions } from "../topics/selection.ts";
import { childRisks } from "./child-risks.ts";
import { cannotCopyBack } from "./copying-back.ts";
import { groupRisks } from "./group-risks.ts";
import { weakJournals } from "./journal-risks.ts";
import { keylessRisks, repairRisks } from "./repairs.ts";
import { rereadRisks } from "./rereads.ts";
import { earlyAcknowledgements, expiringDivertedTopics, settingRisks } from "./setting-risks.ts";
import { staleNodes } from "./stale-nodes.ts";

/** The searches for risks that do not depend on what copies a link's records. */
const SEARCHES: ((input: PairedLink, record: LinkRecord) => Risk[])[] = [
  regularExpressions,
  groupRisks,
  rereadRisks,
  repairRisks,
  keylessRisks,
  settingRisks,
  expiringDivertedTopics,
  earlyAcknowledgements,
  weakJournals,
  childRisks,
  staleNodes,
  cannotCopyBack,
];

export function linkRisks(input: PairedLink, record: LinkRecord): Risk[] {
  return SEARCHES.flatMap((search) => search(input, record));
}
