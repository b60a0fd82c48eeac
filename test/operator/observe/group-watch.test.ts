import { afterEach, beforeEach, expect, test, vi } from "vitest";
import type { Group } from "../../../brokers/api/groups.ts";
import { BrokerError } from "../../../brokers/api/model/errors.ts";
import { FILL_PATIENCE_MS, GroupWatch, OUTLASTS_FAILURES_MS } from "../../../operator/observe/broker/group-watch.ts";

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

test("filling in positions gives up its slot when the broker hangs, and is not begun twice", async () => {
  const { watch, fillPositions } = watching();
  fillPositions.mockReturnValue(new Promise(() => {}));
  const attempts = [watch.fill([]), watch.fill([])].map((it) => expect(it).rejects.toThrow("still under way"));
  await Promise.all([...attempts, vi.advanceTimersByTimeAsync(1500)]);
  expect(fillPositions).toHaveBeenCalledTimes(1);
});

/** Asks for one group's positions, and gives the failure that decisions then see. */
async function failureAfterFill({ watch }: ReturnType<typeof watching>, group: string) {
  const filled = watch.fill([{ group, topics: ["orders"] }]).catch(() => undefined);
  await vi.advanceTimersByTimeAsync(10);
  await filled;
  return watch.latest().value?.fillFailure;
}

test("a coordinator that is starting is not taken for a refusal, unless that lasts", async () => {
  const watched = watching();
  watched.fillPositions.mockRejectedValue(new BrokerError("unavailable", "No coordinator."));
  expect(await failureAfterFill(watched, "shop")).toBeUndefined();
  await vi.advanceTimersByTimeAsync(FILL_PATIENCE_MS);
  expect(await failureAfterFill(watched, "shop")).toBe("No coordinator.");
});

test("a refusal stands until that group is given its positions or is no longer asked for", async () => {
  const watched = watching();
  const refuseOnce = () => watched.fillPositions.mockRejectedValueOnce(new BrokerError("forbidden", "Forbidden."));
  refuseOnce();
  expect(await failureAfterFill(watched, "shop")).toBe("Forbidden.");
  expect(await failureAfterFill(watched, "of-another-plan")).toBe("Forbidden.");
  expect(await failureAfterFill(watched, "shop")).toBeUndefined();
  refuseOnce();
  await failureAfterFill(watched, "shop");
  await watched.pollFor(2 * OUTLASTS_FAILURES_MS);
  expect(watched.watch.latest().value).toMatchObject({ fillFailure: undefined });
});

test("a listing that is forbidden names the right that is missing", async () => {
  const { watch, list, pollFor } = watching();
  list.mockRejectedValue(new BrokerError("forbidden", "Forbidden."));
  await pollFor(100);
  expect(watch.latest().unknown).toBe("Forbidden. The administrator needs Describe on every group.");
});
