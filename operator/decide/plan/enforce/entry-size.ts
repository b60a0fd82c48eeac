import { z } from "zod";
import { fitsIn } from "../../../../brokers/api/packing.ts";
import { sameJson } from "../../../../common/json.ts";
import { type Outcome, stalled } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import { grantsExcept } from "../../model/rights/grants.ts";
import { revoking, withEntered } from "../../model/rights/ledger.ts";
import { itemsOn, type PlanRecord, planRecordSchema, withItemsOn } from "../record.ts";
import type { PlanView } from "../view.ts";
import { remember } from "./remember.ts";

/** The share of a journal entry that grants and topics may fill. The rest is kept for a move and its history. */
const SHARE_OF_ENTRY = 0.8;

const TOO_LARGE = stalled(
  "EntryTooLarge",
  "The plan's rights and topics would outgrow a journal entry, so newer rights are neither suspended nor mirrored. Split the plan, or use prefixes in its grants.",
);

export interface Bookkeeping {
  record: PlanRecord;
  /** The grants that the fence should revoke, and that the record has no room for. */
  unsaved: PlanRecord["suspendedGrants"];
  problem?: Outcome;
}

/** What the plan record should remember, as far as that leaves room in its journal entry for any later move. */
export function bookkeeping(view: PlanView): Bookkeeping {
  const { record, pair } = view;
  const wanted = remember(view);
  if (sameJson(wanted, record) || fitsIn(SHARE_OF_ENTRY, z.encode(planRecordSchema, atItsLargest(view, wanted))))
    return { record: wanted, unsaved: [] };

  let suspendedGrants: PlanRecord["suspendedGrants"] = [];
  let unsaved: PlanRecord["suspendedGrants"] = [];
  for (const { name } of pair) {
    const all = itemsOn(wanted.suspendedGrants, name);
    const excess = grantsExcept(all, [...itemsOn(record.suspendedGrants, name), ...record.mirroredGrants]);
    suspendedGrants = withItemsOn(suspendedGrants, name, grantsExcept(all, excess));
    unsaved = withItemsOn(unsaved, name, excess);
  }
  const { mirroredGrants, topics, selections } = record;
  return { record: { ...wanted, suspendedGrants, mirroredGrants, topics, selections }, unsaved, problem: TOO_LARGE };
}

/** The record as large as moves can make it, which is with the mirrored grants in the ledgers of both sides. */
function atItsLargest({ pair }: PlanView, record: PlanRecord): PlanRecord {
  const suspendedGrants = pair.map(({ name }) => ({
    cluster: name,
    items: withEntered(itemsOn(record.suspendedGrants, name), record.mirroredGrants),
  }));
  return { ...record, suspendedGrants };
}

/** The actions without the revocation of any grant that is not in the ledger, and so could never be restored. */
export function sparingUnsaved({ unsaved }: Bookkeeping, actions: Action[]): Action[] {
  return actions.flatMap((action) =>
    action.do === "revoke" ? revoking(action.on, grantsExcept(action.grants, itemsOn(unsaved, action.on))) : [action],
  );
}
