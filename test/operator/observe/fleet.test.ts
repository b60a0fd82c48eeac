import { expect, onTestFinished, test, vi } from "vitest";
import { range } from "../../../common/collections.ts";
import type { Action } from "../../../operator/decide/model/decision.ts";
import { Monitor } from "../../../operator/observe/monitor/monitor.ts";
import type { Submission } from "../../../operator/observe/monitor/probe.ts";
import { silent } from "../../kube/mock-api.ts";
import { pass, useFakeClock } from "../fake-clock.ts";

vi.mock("node:timers/promises", async () => (await import("../fake-clock.ts")).promisedTimers);
useFakeClock();

interface Facts {
  topics: string[];
  world: number;
  beat: number;
}

const LINKS = range(0, 40).map((index) => `link-${index}`);
const CHANGE: Action = { do: "createJournals", on: "a" };

/** Forty resources of one topic each, where four are read a second. */
async function fleet() {
  const state = { world: 0, beat: 0, down: false, reads: [] as string[][], performed: 0, prompted: [] as string[] };
  const monitor = new Monitor<Facts, Action>(
    {
      intervalMs: { resting: 1000, urgent: 100 },
      pace: { small: 4, perSecond: 4, mostAtOnce: 8 },
      loadOf: ({ topics = [] }) => topics.length,
      async observe(readRequests) {
        if (state.down) throw new Error("down");
        const topics = readRequests.flatMap((readRequest) => readRequest.topics ?? []);
        state.reads.push(topics);
        return { topics, world: state.world, beat: state.beat };
      },
      pollHeartbeats: async (last) => ({ ...last, beat: state.beat }),
      refresh: (own, { beat }) => ({ ...own, beat }),
      perform: async () => void state.performed++,
      close: async () => undefined,
    },
    {
      log: silent,
      leading: () => true,
      onObserved(resourceKey, prompt) {
        if (!prompt) return;
        state.prompted.push(resourceKey);
        setTimeout(() => submit(resourceKey, { ...asked.get(resourceKey), actions: [] }));
      },
    },
  );
  onTestFinished(() => void monitor.stop());
  const asked = new Map<string, Partial<Submission<Action>>>();
  function submit(resourceKey: string, more: Partial<Submission<Action>> = {}): void {
    asked.set(resourceKey, more);
    monitor.submit(resourceKey, { readRequest: { clusters: ["a"], topics: [resourceKey] }, actions: [], ...more });
  }
  for (const resourceKey of LINKS) submit(resourceKey);
  await pass(500);
  const factsOf = (resourceKey: string) => monitor.seenBy(resourceKey)?.facts;
  return { monitor, state, submit, factsOf };
}

test("every resource is read at once to begin with, and then in rotation at the pace", async () => {
  const { state, factsOf } = await fleet();
  expect(state.prompted.toSorted()).toEqual(LINKS.toSorted());
  Object.assign(state, { world: 1, reads: [] });
  await pass(11_000);
  expect(state.reads.flat().toSorted()).toEqual(LINKS.toSorted());
  expect(
    LINKS.filter(
      (resourceKey) => factsOf(resourceKey)?.world !== 1 || !factsOf(resourceKey)?.topics.includes(resourceKey),
    ),
  ).toEqual([]);
});

test("a resource keeps one whole observation between its slots, with the latest heartbeats", async () => {
  const { state, factsOf } = await fleet();
  Object.assign(state, { world: 1, beat: 1 });
  await pass(1100);
  expect(factsOf("link-39")).toEqual({ topics: expect.arrayContaining(["link-39"]), world: 0, beat: 1 });
});

test("a change decided on an old observation is not made, and its resource is read at once", async () => {
  const { state, submit, factsOf } = await fleet();
  state.world = 1;
  await pass(1100);
  submit("link-39", { actions: [CHANGE], busy: true });
  await pass(50);
  expect([state.performed, factsOf("link-39")?.world]).toEqual([0, 1]);
  submit("link-39", { actions: [CHANGE], busy: true });
  await pass(50);
  expect(state.performed).toBe(1);
});

test("during a move only its plan's links are read, and the others are not kept waiting for good", async () => {
  const { state, submit } = await fleet();
  Object.assign(state, { reads: [], prompted: [] });
  submit("plan", { readRequest: { clusters: ["a"], urgent: true }, needs: ["link-7"] });
  await pass(3000);
  expect([new Set(state.reads.flat()), new Set(state.prompted)]).toEqual([
    new Set(["link-7"]),
    new Set(["plan", "link-7"]),
  ]);
  await pass(10_000);
  expect(new Set(state.reads.flat()).size).toBeGreaterThan(1);
});

test("nothing from before an outage is shown during it or after it", async () => {
  const { monitor, state, submit, factsOf } = await fleet();
  state.down = true;
  submit("link-0", { busy: true });
  await pass(1100);
  expect(monitor.seenBy("link-39")).toMatchObject({ error: expect.any(Error) });
  Object.assign(state, { down: false, world: 1 });
  await pass(1200);
  expect(
    LINKS.filter(
      (resourceKey) => factsOf(resourceKey)?.world !== 1 || !factsOf(resourceKey)?.topics.includes(resourceKey),
    ),
  ).toEqual([]);
});

test("a resource that becomes busy is read at once, though it has nothing to change here", async () => {
  const { monitor, state, submit, factsOf } = await fleet();
  state.world = 1;
  await pass(1100);
  expect(monitor.isBehindFor("link-39")).toBe(true);
  submit("link-39", { busy: true });
  await pass(50);
  expect([monitor.isBehindFor("link-39"), factsOf("link-39")?.world]).toEqual([false, 1]);
});
