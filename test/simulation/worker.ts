// Plays each seed that it is sent, and answers with what happened.
import { parentPort, workerData } from "node:worker_threads";
import { byChance, driverOf } from "./by-chance.ts";
import { CASES } from "./cases.ts";
import { play } from "./history.ts";
import type { RunOptions } from "./run.ts";

const { scripted, driver }: Pick<RunOptions, "scripted" | "driver"> = workerData;

parentPort?.on("message", async (seed: number) => {
  parentPort?.postMessage(await play(seed, scripted ? CASES[scripted] : byChance(driver ?? driverOf(seed))));
});
