import { expect, test } from "vitest";
import { Model } from "./model.ts";

/** How long a forced move takes from that step to Seal when nothing can be changed on the old side, which was last heard as given. */
function msUntilSeal(from: "Check" | "Fence", silentMs: number): number {
  const model = Model.protectingLog();
  const observe = model.a.observe.bind(model.a);
  model.a.observe = (...args) => ({ ...observe(...args), silentMs });
  model.lets = ({ on }) => on !== "a";
  model.edit({ active: "b", epoch: 2, presumeLost: "a" });
  model.runUntil(() => model.writable().includes("b"));
  const steps = model.plan.status?.move?.steps ?? [];
  const timeOf = (step: string) => Date.parse(steps.find(({ name }) => name === step)?.time ?? "");
  return timeOf("Seal") - timeOf(from);
}

test("a forced move gives an old side that answers the whole time to be fenced", () => {
  expect(msUntilSeal("Fence", 100)).toBe(1500);
});

test("a forced move soon gives up an old side that has not answered since the move began", () => {
  expect(msUntilSeal("Check", 2000)).toBe(500);
});
