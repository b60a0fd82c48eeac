import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { applicationRights } from "../../model/rights/application.ts";
import { writes } from "../../model/rights/grants.ts";
import { otherSide, sideNamed } from "../../model/side.ts";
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

/** Whether the application is seen to have grants to write on the flow's target, which its plan should have taken. */
export function isTargetOpen({ link, pair, goal }: PairedLink, record: LinkRecord): boolean {
  const { facts, ...side } = sideNamed(pair, record.flow.to);
  if (!facts || !goal?.grantsAtPromote || !goal.fencesStandby) return false;
  const { fenceable } = applicationRights({ ...side, facts }, [link.spec], standbyLocalTopics(record, side.name));
  return fenceable.some(writes);
}

/** A reversal lists what only the standby has, so the standby's ends must have been read after its last write. */
function isStandbyFenced({ link, pair }: PairedLink, goal: LinkGoal, { record, standby }: BothSides): boolean {
  if (!goal.observedSince.has(standby.name)) return false;
  if (goal.producersMoved !== undefined) return goal.producersMoved;
  const side = { ...sideNamed(pair, standby.name), facts: standby.facts };
  const { fenceable } = applicationRights(side, [link.spec], standbyLocalTopics(record, standby.name));
  // Where no records are copied, consumers may go on reading what stayed behind.
  return modeOf(link).copies ? fenceable.length === 0 : !fenceable.some(writes);
}
