import { afterEach, beforeEach, expect, test, vi } from "vitest";
import type { Group } from "../../../brokers/groups.ts";
import { GroupWatch, OUTLASTS_FAILURES_MS } from "../../../operator/monitor/group-watch.ts";

const shop: Group = { name: "shop", isShare: false, hasMembers: true, topics: [], positions: {}, stateTopics: [] };
const control = new Map();

beforeEach(() => void vi.useFakeTimers({ toFake: ["performance", "setTimeout"] }));
afterEach(() => void vi.useRealTimers());

function watching(tookMs = 0) {
  const list = vi.fn(async () => {
    await new Promise((resolve) => setTimeout(resolve, tookMs));
    return [{ ...shop }];
  });
  const fillPositions = vi.fn(async () => {});
  const watch = new GroupWatch({ list, fillPositions });
  async function pollFor(ms: number) {
    for (let left = ms; left > 0; left -= 100) {
      watch.poll(control, false);
      await vi.advanceTimersByTimeAsync(100);
    }
  }
  return { watch, list, fillPositions, pollFor };
}

test("however often it is asked, a slow listing takes about a tenth of the time", async () => {
  const { list, pollFor } = watching(500);
  await pollFor(11_000);
  expect(list).toHaveBeenCalledTimes(2);
});

test("groups are unknown until listed, the same array while unchanged, and unknown again once listings keep failing", async () => {
  const { watch, list, pollFor } = watching();
  expect(watch.latest().unknown).toBeDefined();
  await pollFor(100);
  const groups = watch.latest().value?.groups;
  expect(groups).toEqual([shop]);
  await pollFor(4000);
  list.mockRejectedValue(new Error("the coordinator is loading."));
  await pollFor(4000);
  expect(watch.latest().value?.groups).toBe(groups);
  await pollFor(OUTLASTS_FAILURES_MS);
  expect(watch.latest()).toEqual({ unknown: "The coordinator is loading." });
});

test("filling in positions gives up its turn when the broker hangs, and is not begun twice", async () => {
  const { watch, fillPositions } = watching();
  fillPositions.mockReturnValue(new Promise(() => {}));
  const attempts = [watch.fill([]), watch.fill([])].map((it) => expect(it).rejects.toThrow("still under way"));
  await Promise.all(attempts);
  expect(fillPositions).toHaveBeenCalledTimes(1);
});
