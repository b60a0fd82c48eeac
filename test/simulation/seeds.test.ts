import { expect, test } from "vitest";
import { describeFailures, describeRun, run } from "./run.ts";

test("the real code keeps the eight promises in 20 seeds, and ends protected", async () => {
  const report = await run({ first: 1, last: 20, workers: 2, mostFailures: 1 });
  console.log(describeRun(report));
  expect(report.failures, describeFailures(report)).toEqual([]);
  expect(report.seeds).toBe(20);
});

test("a seed plays the same alone as after others", async () => {
  async function lastTranscript(first: number, last: number) {
    let transcript = "";
    await run({ first, last, workers: 1, mostFailures: 1, onPlayed: (_, played) => ({ transcript } = played) });
    return transcript;
  }
  const [alone, afterOthers] = [await lastTranscript(211, 211), await lastTranscript(209, 211)];
  expect(alone).toContain("every fault ends");
  expect(afterOthers).toBe(alone);
});
