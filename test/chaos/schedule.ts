import { range } from "../../common/collections.ts";
import type { StepName } from "../../crds/schema/plan.ts";
import { otherThan, type RegionName } from "../sandbox/region.ts";
import { Random } from "../virtual-time/random.ts";
import {
  describeFault,
  EVERY_FAULT,
  type Fault,
  NARAD_NODE_FAULTS,
  NODE_FAULTS,
  PULSAR_NODE_FAULTS,
  traitsOf,
} from "./catalogue.ts";

const REST_EVERY = 10;
/** Groups and partitions arrive by turns, this many in a run. */
const ARRIVALS = 6;
/** Longer than either driver takes to go quiet and close its idle connections. */
const SAMPLE_MS = 45_000;

export interface RoundMove {
  kind: "planned" | "forced";
  to: RegionName;
  /** The fault strikes before the edit, or once the move is seen to have reached this step. */
  strike: "before" | StepName;
}

export interface Round {
  fault: Fault;
  holdMs: number;
  /** Appears on the serving side as the round begins, if the shop is a varied one. */
  arrival?: "group" | "partition";
  move?: RoundMove;
  /** Ends by waiting for full protection. After any other round, steps may still be owed. */
  rests: boolean;
  /** The processes are then sampled, for at most this long. */
  sampleMs?: number;
}

const MOVES = ["planned", "planned", "forced", "forced", "forced", "none", "none"] as const;
const STRIKES = {
  planned: ["before", "Fence", "Drain", "Drain", "Positions", "Seal", "Promote", "Protect"],
  forced: ["before", "Check", "Seal", "Promote", "Protect"],
} as const;

/** The serving side goes out and the move is forced. That must work while the side stays out. */
export function isDisaster({ fault, move }: Pick<Round, "fault" | "move">): boolean {
  return move?.kind === "forced" && traitsOf(fault).outage === true && fault.side !== move.to;
}

export interface Choice {
  /** With several, the first rounds have each fault that needs them, on both sides and under a move. */
  nodes?: number;
  driver?: string;
  /** Plays only these, in turn and each under a move. Such a run is too short to look for growth. */
  faults?: Fault[];
}

/**
 * The rounds, for a plan that starts on a. Growth shows only in a process that lives on, so nothing ends the operator
 * in the second half, and for a fifth of the rounds from there nothing ends the replicator either, as a move would.
 */
export function scheduleOf(seed: number, count: number, { nodes = 1, driver, faults }: Choice = {}): Round[] {
  const random = new Random(seed);
  const ownFaults = { narad: NARAD_NODE_FAULTS, pulsar: PULSAR_NODE_FAULTS }[driver ?? ""];
  const nodeFaults = nodes === 1 ? [] : (ownFaults ?? NODE_FAULTS);
  const opening = faults ? range(0, count).map((index) => faults[index % faults.length]) : random.shuffled(nodeFaults);
  const half = Math.min(count, Math.max(opening.length, Math.ceil(count / 2)));
  const stillTo = half + Math.floor(count / 5);
  const sparingOperator = [...EVERY_FAULT, ...nodeFaults].filter((fault) => traitsOf(fault).ends !== "operator");
  const feltByReplicator = sparingOperator.filter((it) => ["region", "nodes", "remote"].includes(traitsOf(it).target));
  const draw = {
    any: deck(random, EVERY_FAULT),
    sparingOperator: deck(random, sparingOperator),
    still: deck(random, feltByReplicator),
    move: deck(random, MOVES),
    planned: deck(random, STRIKES.planned),
    forced: deck(random, STRIKES.forced),
  };
  let serving: RegionName = "a";

  function moveUnder(fault: Fault, mustMove: boolean): RoundMove | undefined {
    const { target, under } = traitsOf(fault);
    const to = otherThan(serving);
    if (under) return { ...under, to };
    // Replicators run at the serving site, so it takes a move for the other to have one.
    const needsMove = target === "replicator" && fault.side === to;
    // Only a forced move away from a lost region strands records for as long as it takes to count them.
    const drawn = fault.name === "lose region" && fault.side === serving ? "forced" : draw.move();
    if (drawn === "none" && !needsMove && !mustMove) return undefined;
    const kind = drawn === "none" ? "planned" : drawn;
    const move = { kind, to, strike: draw[kind]() };
    if (needsMove) return { ...move, strike: "Protect" };
    if (isDisaster({ fault, move })) return { ...move, strike: "before" };
    // Nothing can be edited without the API server, and by Protect the old replicator may be gone.
    if (target === "apiServer" && move.strike === "before") return { ...move, strike: "Check" };
    if (target === "replicator" && (kind === "forced" || !["Fence", "Drain"].includes(move.strike)))
      return { ...move, strike: kind === "forced" ? "before" : "Drain" };
    return move;
  }

  const rounds = Array.from({ length: count }, (_, index): Round => {
    const isStill = index >= half && index < stillTo;
    const fault = opening[index] ?? (isStill ? draw.still() : index < half ? draw.any() : draw.sparingOperator());
    const move = isStill ? undefined : moveUnder(fault, index < opening.length);
    serving = move?.to ?? serving;
    const [least, most] = traitsOf(fault).seconds;
    const sampleMs = [half, stillTo, count].includes(index + 1) ? SAMPLE_MS : undefined;
    // After an unclean election the link may need a person, and must be whole again before another cuts the other side.
    const rests = (index + 1) % REST_EVERY === 0 || sampleMs !== undefined || fault.name === "unclean election";
    return { fault, holdMs: (least + random.below(most - least + 1)) * 1000, move, rests, sampleMs };
  });
  // An arrival matters only if a move follows, and most if that comes at once.
  const chosen = random.shuffled(rounds.filter(({ move }) => move)).slice(0, ARRIVALS);
  for (const [index, round] of chosen.entries()) round.arrival = index % 2 === 0 ? "group" : "partition";
  return rounds;
}

export function describeRound({ fault, holdMs, move }: Round): string {
  const what = describeFault(fault) + (holdMs > 0 ? ` for ${holdMs / 1000} s` : "");
  if (!move) return what;
  return `${what}, ${move.strike === "before" ? "then" : `in ${move.strike} of`} a ${move.kind} move to ${move.to}`;
}

/** Deals every card once, in a random order, before any comes again. */
function deck<Card>(random: Random, cards: readonly Card[]): () => Card {
  const left: Card[] = [];
  return () => {
    if (left.length === 0) left.push(...random.shuffled(cards));
    return left.pop() as Card;
  };
}
