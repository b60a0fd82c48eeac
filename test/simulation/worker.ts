// Plays each seed that it is sent, and answers with what happened.
import { parentPort, workerData } from "node:worker_threads";
import { BY_CHANCE } from "./by-chance.ts";
import { CASES, type CaseName } from "./cases.ts";
import { play } from "./history.ts";

const scripted: CaseName | undefined = workerData;

parentPort?.on("message", async (seed: number) => {
  parentPort?.postMessage(await play(seed, scripted ? CASES[scripted] : BY_CHANCE));
});
