import type { Grant } from "../../../../brokers/api/access.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { applicationRights } from "../../model/rights/application.ts";
import { writes } from "../../model/rights/grants.ts";
import { type BrokerFacts, otherSide, sideNamed } from "../../model/side.ts";
import type { LinkGoal } from "../model/goal.ts";
import type { PairedLink } from "../model/input.ts";
import { modeOf } from "../modes/modes.ts";
import { reverse } from "../reversal/reverse.ts";
import { isRebuilt } from "../topics/rebuilt.ts";
import { standbyLocalTopics } from "../topics/unlinked.ts";
import type { BothSides } from "./both-sides.ts";
import { observeBothSides, refill } from "./both-sides.ts";
import type { PhaseInput, PhaseResult } from "./work.ts";
import { rest } from "./work.ts";

/** A reversal makes many changes, which would queue ahead of the changes that end a move's write pause. */
const LET_WRITES_RESUME_MS = 5000;

/** The work of a sealed link: wait until the plan lets it run and the standby is fenced, then start the next flow. */
export function reverseWhenReady(phase: PhaseInput): PhaseResult {
  const sides = observeBothSides(phase);
  if ("problems" in sides) return rest(phase, sides.problems);
  const { input, record, isSettled } = phase;
  const { goal, pair, now } = input;
  const { policy } = sides;
  if (!goal || !policy || !isSettled) return rest(phase);
  if (!allowsReversal(goal, now.ms) || !isStandbyFenced(input, goal, sides)) return rest(phase);
  if (isRebuilt(record, otherSide(pair, record.serving))) return refill(phase);

  const { record: reversed, actions, problems } = reverse({ ...sides, policy });
  return reversed ? { record: reversed, event: { name: "newFlow" }, actions, problems } : { record, actions, problems };
}

function allowsReversal({ orders, reversalBlocked, resumingSinceMs }: LinkGoal, nowMs: number): boolean {
  const areWritesResuming = resumingSinceMs !== undefined && nowMs - resumingSinceMs < LET_WRITES_RESUME_MS;
  return orders?.step === "run" && !reversalBlocked && !areWritesResuming;
}

/** The application's grants on a side that a fence would take. */
function fenceableOn({ link, pair }: PairedLink, record: LinkRecord, name: string, facts: BrokerFacts): Grant[] {
  const side = { ...sideNamed(pair, name), facts };
  return applicationRights(side, [link.spec], standbyLocalTopics(record, name)).fenceable;
}

/**
 * Whether the application has grants to write on the flow's target, which its plan should have taken. Undefined while
 * the target cannot be seen.
 */
export function isTargetOpen(input: PairedLink, record: LinkRecord): boolean | undefined {
  if (!input.goal?.grantsAtPromote || !input.goal.fencesStandby) return false;
  const { name, facts } = sideNamed(input.pair, record.flow.to);
  return facts && fenceableOn(input, record, name, facts).some(writes);
}

/** A reversal lists what only the standby has, so the standby's ends must have been read after its last write. */
function isStandbyFenced(input: PairedLink, goal: LinkGoal, { record, standby }: BothSides): boolean {
  if (!goal.observedSince.has(standby.name)) return false;
  if (goal.producersMoved !== undefined) return goal.producersMoved;
  const fenceable = fenceableOn(input, record, standby.name, standby.facts);
  // Where no records are copied, consumers may go on reading what stayed behind.
  return modeOf(input.link).copies ? fenceable.length === 0 : !fenceable.some(writes);
}
