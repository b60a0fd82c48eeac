import { expect, onTestFinished, test, vi } from "vitest";
import { range } from "../../../common/collections.ts";
import { siteFacts } from "../../../operator/decide/cluster/health.ts";
import type { Action } from "../../../operator/decide/model/decision.ts";
import type { SiteFacts } from "../../../operator/decide/model/site-objects.ts";
import { Monitor } from "../../../operator/observe/monitor/monitor.ts";
import { silent } from "../../kube/mock-api.ts";
import { after, pass, useFakeClock } from "../fake-clock.ts";

vi.mock("node:timers/promises", async () => (await import("../fake-clock.ts")).promisedTimers);
useFakeClock();

type Facts = SiteFacts & { readAtMs: number };

const PLANS = range(0, 100).map((index) => `plan-${index}`);

/** At its pace, a site with a hundred plans would take two minutes to read them all. */
async function fleet(readMs: number) {
  const monitor = new Monitor<Facts, Action>(
    {
      intervalMs: { resting: 4000, urgent: 1000 },
      pace: { small: 100, perSecond: 10, mostAtOnce: 40 },
      loadOf: () => 12,
      async observe() {
        const readAtMs = performance.now();
        await after(readMs);
        return { namespace: "shop", objects: new Map(), readAtMs };
      },
      pollHeartbeats: async (last) => last,
      refresh: (own) => own,
      perform: async () => undefined,
      close: async () => undefined,
    },
    { log: silent, leading: () => true, onObserved: (resourceKey) => void setTimeout(() => submit(resourceKey)) },
  );
  onTestFinished(() => void monitor.stop());
  const submit = (resourceKey: string) =>
    monitor.submit(resourceKey, { readRequest: { clusters: ["a"] }, actions: [] });
  for (const plan of PLANS) submit(plan);
  await pass(120_000);
  /** The true age of each plan's facts, or undefined where they count as unknown. */
  return () =>
    PLANS.map((plan) => {
      const { value } = siteFacts("a", monitor.seenBy(plan), performance.now());
      return value && performance.now() - (value as Facts).readAtMs;
    });
}

test("in a fleet every plan's facts are known, and none is over 30 s old", async () => {
  const ages = await fleet(100);
  for (const _ of range(0, 60)) {
    expect(ages().filter((ageMs) => ageMs === undefined || ageMs > 30_000)).toEqual([]);
    await pass(3000);
  }
});

test("facts that a slow site lets grow old are unknown, although others are being read", async () => {
  const ages = (await fleet(3000))();
  expect(ages).toContain(undefined);
  expect(Math.max(...ages.map((ageMs) => ageMs ?? 0))).toSatisfy((ms: number) => ms > 0 && ms <= 30_000);
});
