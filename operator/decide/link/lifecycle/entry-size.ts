import { z } from "zod";
import { fitsIn } from "../../../../brokers/api/packing.ts";
import { sameJson } from "../../../../common/json.ts";
import { type LinkRecord, linkRecordSchema } from "../../../../pod-contract/link-record.ts";
import { stalled } from "../../model/conditions.ts";
import type { Advance } from "../advance.ts";

/** The rest of the entry is kept for orders. */
const MOST = 0.9;

const TOO_LARGE = stalled(
  "EntryTooLarge",
  "The link's record would outgrow a journal entry. Make spec.topics match fewer topics, on either side.",
);

/** Of a record that cannot be journalled, only the orders are, so that nothing that grows can hold up a seal. */
export function withinEntry(advance: Advance, record: LinkRecord | undefined): Advance {
  const { next } = advance;
  if (!next || sameJson(next, record) || fitsIn(MOST, z.encode(linkRecordSchema, next))) return advance;
  const { epoch, serving, sealedBy, reversalPending, drainFor, quietMs, signers, settings } = next;
  const ordered = record && {
    ...record,
    epoch,
    serving,
    sealedBy,
    reversalPending,
    drainFor,
    quietMs,
    signers,
    settings,
  };
  // A turn lifts the seal only together with its new flow.
  const turns = next.flow.id !== record?.flow.id;
  return { ...advance, next: turns ? record : ordered, tooLarge: next, problems: [TOO_LARGE, ...advance.problems] };
}
