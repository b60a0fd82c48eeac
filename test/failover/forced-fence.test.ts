import { expect, test } from "vitest";
import { Model } from "./model.ts";

/** How long a forced move stays in Fence when nothing can be changed on the old side, which was last heard as given. */
function msInFence(silentMs: number): number {
  const model = Model.protectingLog();
  const observe = model.a.observe.bind(model.a);
  model.a.observe = (...args) => ({ ...observe(...args), silentMs });
  model.lets = ({ on }) => on !== "a";
  model.edit({ active: "b", epoch: 2, presumeLost: "a" });
  model.runUntil(() => model.writable().includes("b"));
  const steps = model.plan.status?.move?.steps ?? [];
  const timeOf = (step: string) => Date.parse(steps.find(({ name }) => name === step)?.time ?? "");
  return timeOf("Seal") - timeOf("Fence");
}

test("a forced move gives an old side that answers the whole time to be fenced", () => {
  expect(msInFence(100)).toBe(1500);
});

test("a forced move soon gives up an old side that has not answered since the fence began", () => {
  expect(msInFence(2000)).toBe(500);
});
