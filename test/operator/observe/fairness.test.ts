import { expect, test } from "vitest";
import { systemClock } from "../../../common/clock.ts";
import { range } from "../../../common/collections.ts";
import type { Action } from "../../../operator/decide/model/decision.ts";
import { Monitor } from "../../../operator/observe/monitor/monitor.ts";
import { silent } from "../../kube/mock-api.ts";
import { after, pass, useFakeClock } from "../fake-clock.ts";

useFakeClock();

type Change = Extract<Action, { do: "deleteUser" }>;

/** Each resource asks, after every observation, for those of its changes that are not done. */
function running(wanted: Record<string, number>, perform: (name: string) => Promise<unknown>, observeMs = 0): string[] {
  const done: string[] = [];
  const submit = (resourceKey: string): void => {
    const left = range(0, wanted[resourceKey] ?? 0).filter((n) => !done.includes(resourceKey + n));
    const changes = left.map((n): Change => ({ do: "deleteUser", username: resourceKey + n, on: "a" }));
    monitor.submit(resourceKey, { readRequest: { clusters: ["a"] }, actions: changes });
  };
  const monitor = new Monitor<object, Change>(
    {
      intervalMs: { resting: 1000, urgent: 100 },
      observe: async () => (observeMs > 0 ? after(observeMs).then(() => ({})) : {}),
      perform: ({ username }) => perform(username).then(() => void done.push(username)),
      close: async () => undefined,
    },
    { log: silent, leading: () => true, clock: systemClock, wake: submit },
  );
  for (const resourceKey of Object.keys(wanted)) submit(resourceKey);
  return done;
}

test("changes are made one at a time, whoever asks", async () => {
  const underWay = { now: 0, most: 0 };
  const done = running({ first: 3, second: 3 }, async () => {
    underWay.most = Math.max(underWay.most, ++underWay.now);
    await after(100);
    underWay.now--;
  });
  await pass(2000);
  expect([done.length, underWay.most]).toEqual([6, 1]);
});

test("a resource with a thousand changes shares the monitor with the others", async () => {
  const done = running({ many: 1000, few: 2 }, () => after(100));
  await pass(450);
  expect(done).toEqual(["many0", "few0", "many1", "few1"]);
});

test("slow observations leave most of the time to changes", async () => {
  const done = running({ many: 1000 }, () => after(100), 3000);
  await pass(45_000);
  expect(done.length).toBeGreaterThan(250);
});

test("changes that hang leave most of the time to others, and are tried again", async () => {
  let hung = 0;
  const done = running({ hanging: 100, healthy: 1000 }, (name) =>
    name.startsWith("healthy") ? after(100) : after(5000).then(() => Promise.reject(new Error(`${++hung}`))),
  );
  await pass(100_000);
  expect(hung).toBeGreaterThan(3);
  expect(done.length).toBeGreaterThan(600);
});
