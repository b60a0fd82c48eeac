import { z } from "zod";
import { fitsIn } from "../../../brokers/api/packing.ts";
import { sameJson } from "../../../common/json.ts";
import { type Outcome, stalled } from "../model/conditions.ts";
import type { Action } from "../model/decision.ts";
import { grantsExcept } from "../model/grants.ts";
import { remember } from "./fence/enforce.ts";
import { itemsOn, type PlanRecord, planRecordSchema, withItemsOn } from "./record.ts";
import type { PlanView } from "./view.ts";

/** The rest of the entry is kept for a move and its history. */
const MOST = 0.8;

const TOO_LARGE = stalled(
  "EntryTooLarge",
  "The plan's rights and topics would outgrow a journal entry, so newer rights are neither taken nor carried. Split the plan, or use prefixes in its grants.",
);

export interface Bookkeeping {
  record: PlanRecord;
  /** The rights that should be taken, and that there is no room to save. */
  unsaved: PlanRecord["suspendedGrants"];
  problem?: Outcome;
}

/** What the record should remember, as far as leaves room for any move. */
export function bookkeeping(view: PlanView): Bookkeeping {
  const { record, pair } = view;
  const wanted = remember(view);
  if (sameJson(wanted, record) || fitsIn(MOST, z.encode(planRecordSchema, afterMoves(view, wanted))))
    return { record: wanted, unsaved: [] };

  let [suspendedGrants, unsaved]: [PlanRecord["suspendedGrants"], PlanRecord["suspendedGrants"]] = [[], []];
  for (const { name } of pair) {
    const all = itemsOn(wanted.suspendedGrants, name);
    const excess = grantsExcept(all, [...itemsOn(record.suspendedGrants, name), ...record.mirroredGrants]);
    suspendedGrants = withItemsOn(suspendedGrants, name, grantsExcept(all, excess));
    unsaved = withItemsOn(unsaved, name, excess);
  }
  return {
    record: {
      ...wanted,
      suspendedGrants,
      mirroredGrants: record.mirroredGrants,
      topics: record.topics,
      selections: record.selections,
    },
    unsaved,
    problem: TOO_LARGE,
  };
}

/** A move may come to withhold the carried rights on either side. */
function afterMoves({ pair }: PlanView, record: PlanRecord): PlanRecord {
  const suspendedGrants = pair.map(({ name }) => ({
    cluster: name,
    items: grantsExcept([...itemsOn(record.suspendedGrants, name), ...record.mirroredGrants], []),
  }));
  return { ...record, suspendedGrants };
}

/** A right that was not saved could never be given back. */
export function sparingUnsaved({ unsaved }: Bookkeeping, actions: Action[]): Action[] {
  return actions.flatMap((action): Action[] => {
    if (action.do !== "revoke") return [action];
    const grants = grantsExcept(action.grants, itemsOn(unsaved, action.on));
    return grants.length > 0 ? [{ ...action, grants }] : [];
  });
}
