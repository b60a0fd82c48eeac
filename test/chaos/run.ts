import { setTimeout as sleep } from "node:timers/promises";
import { audit } from "../demo/audit.ts";
import { deliverDivertedOrders } from "../demo/diverted.ts";
import type { Narrate } from "../demo/narrator.ts";
import { planControls } from "../demo/plan.ts";
import { orderIds } from "../demo/promises.ts";
import { losses, measure } from "../demo/report.ts";
import type { Shop } from "../sandbox/apps/shop.ts";
import { waitFor } from "../sandbox/process.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { traitsOf } from "./catalogue.ts";
import { type Election, excusedByAll, falseAlarms, reportElection } from "./elections.ts";
import { watchFences } from "./fence-watch.ts";
import { growthBeyondBounds, type Sample } from "./growth.ts";
import { acceptTruncations } from "./on-call.ts";
import type { ChaosReport, PlayedFault } from "./report.ts";
import { type Played, type Position, playRound, statusOf } from "./round.ts";
import { productProcesses, sampleProcesses, uncaughtErrors } from "./sample.ts";
import { describeRound, type Round } from "./schedule.ts";
import { describeOutOfTurn, writesOutOfTurn } from "./two-writers.ts";
import { verdictFailures, verifySides } from "./verdict.ts";

const STEADY_MS = 3000;

/** Plays the rounds on a shop that is protected and serves on a. One that does not recover from its fault throws. */
export async function runChaos(sandbox: Sandbox, shop: Shop, rounds: Round[], narrate: Narrate): Promise<ChaosReport> {
  const stage = { sandbox, shop };
  const { ledger } = shop;
  const plan = planControls(sandbox, shop.names.plan);
  const played: Played[] = [];
  const faults: PlayedFault[] = [];
  const samples: Sample[] = [];
  const crashes: string[] = [];
  const elections: Election[] = [];
  let position: Position = { active: "a", epoch: (await statusOf(stage)).epoch ?? 1 };

  async function play(round: Round, number: number): Promise<void> {
    const beganAt = Date.now();
    const before = productProcesses(stage, position.active);
    const result = await playRound(stage, round, position);
    played.push(result);
    position = result.position;
    if (result.election) elections.push({ round: number, ...result.election });
    if (round.rests) await plan.untilProtected();
    const seconds = Math.round((Date.now() - beganAt) / 1000);
    if (round.sampleMs) {
      const occasion = { round: number, mostMs: round.sampleMs, earlier: samples, isLast: number === rounds.length };
      samples.push(...(await sampleProcesses(stage, position.active, occasion)));
    }
    const after = productProcesses(stage, position.active);
    for (const { role, pid } of before) {
      const mayEnd = traitsOf(round.fault).ends === role || (role === "replicator" && round.move);
      if (!mayEnd && !after.some((it) => it.pid === pid)) crashes.push(`The ${role} exited in round ${number}.`);
    }
    faults.push({ round: number, ...round, skipped: result.skipped, seconds });
    const outcome = `${round.rests ? "protected" : "serving"} on ${position.active} after ${seconds} s`;
    const arrival = round.arrival && shop.arrivals ? `a new ${round.arrival}; ` : "";
    narrate(
      `${number}/${rounds.length} ${arrival}${describeRound(round)}${result.skipped ? " (fault skipped)" : ""}: ${outcome}`,
    );
  }

  await shop.addStrayProducers();
  const calledAt = Date.now();
  await waitFor("the shop to be working", () => ledger.firstServedAt("a", calledAt));
  const steadyFrom = Date.now();
  await sleep(STEADY_MS);
  const steady = { from: steadyFrom, to: Date.now() };
  const fences = watchFences(stage);
  const onCall = acceptTruncations(stage, narrate);
  try {
    for (const [index, round] of rounds.entries()) {
      await play(round, index + 1).catch((cause: Error) => {
        throw new Error(`Round ${index + 1} (${describeRound(round)}): ${cause.message}`, { cause });
      });
    }
    await shop.stopProducers();
    await plan.untilProtected();
  } finally {
    fences.stop();
    onCall.stop();
  }

  const diversions = await deliverDivertedOrders(sandbox, shop, position.active, narrate);
  const lostByBroker = excusedByAll(elections, ledger);
  const broken = await audit({ sandbox, shop, serving: position.active, protectedAt: calledAt, lostByBroker });
  const verified = await verifySides(stage);
  const moves = played.flatMap(({ move, position: { epoch } }) =>
    move ? [{ ...move, fencedAt: fences.fencedAt.get(epoch) }] : [],
  );
  const outages = played.flatMap(({ outage }) => outage ?? []);
  const goneAtBroker = orderIds(Object.values(lostByBroker).flat());
  const lost = ledger.lost().filter(({ id }) => !goneAtBroker.has(id)).length;
  const figures = { ...measure(ledger, { steady, moves, outages }), lost };
  const outOfTurn = writesOutOfTurn(ledger.acknowledged({ from: steadyFrom }), "a", moves);
  return {
    broker: sandbox.regions.a.description,
    emulated: sandbox.emulated,
    ...figures,
    ...diversions,
    outOfTurn: outOfTurn.length,
    outages: outages.length,
    elections: elections.map((election) => reportElection(election, ledger)),
    accepted: onCall.accepted(),
    faults,
    samples,
    verified,
    failures: [
      ...losses(figures),
      ...broken,
      ...describeOutOfTurn(outOfTurn),
      ...falseAlarms(onCall.accepted(), elections),
      ...verdictFailures(verified, onCall.accepted().length > 0),
      ...crashes,
      ...uncaughtErrors(stage),
      ...growthBeyondBounds(samples),
    ],
  };
}
