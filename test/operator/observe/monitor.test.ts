import { expect, test, vi } from "vitest";
import { systemClock } from "../../../common/clock.ts";
import type { Action, ReadRequest } from "../../../operator/decide/model/decision.ts";
import { Monitor } from "../../../operator/observe/monitor/monitor.ts";
import type { Probe } from "../../../operator/observe/monitor/probe.ts";
import { silent } from "../../kube/mock-api.ts";
import { after, pass, useFakeClock } from "../fake-clock.ts";

useFakeClock();

type Change = Extract<Action, { do: "deleteUser" }>;
const READ_REQUEST: ReadRequest = { clusters: ["a"] };
const changes = (...names: string[]): Change[] => names.map((username) => ({ do: "deleteUser", username, on: "a" }));

/** A monitor that has made its first observation. Its resources stay active, and decide `always` after each observation. */
async function started(overrides: Partial<Probe<object, Change>> = {}, others: Record<string, ReadRequest> = {}) {
  const asked = new Map(Object.entries({ plan: READ_REQUEST, ...others }));
  const state = { leading: true, observations: 0, tried: [] as string[], always: undefined as Change[] | undefined };
  const probe: Probe<object, Change> = {
    intervalMs: { resting: 1000, urgent: 100 },
    mayOverlapObservation: overrides.mayOverlapObservation,
    close: async () => overrides.close?.(),
    observe: async (readRequests) => {
      state.observations++;
      return (await overrides.observe?.(readRequests)) ?? {};
    },
    perform: async (action) => {
      state.tried.push(action.username);
      await overrides.perform?.(action);
    },
  };
  const monitor: Monitor<object, Change> = new Monitor(probe, {
    log: silent,
    leading: () => state.leading,
    clock: systemClock,
    wake: (resourceKey) =>
      monitor.submit(resourceKey, {
        readRequest: asked.get(resourceKey) ?? READ_REQUEST,
        actions: state.always ?? [],
        active: true,
      }),
  });
  for (const [resourceKey, readRequest] of asked) monitor.submit(resourceKey, { readRequest, actions: [] });
  await pass(200);
  return { monitor, state };
}

test("carries out a decision once, then looks again", async () => {
  const { monitor, state } = await started();
  monitor.submit("plan", { readRequest: READ_REQUEST, actions: changes("x", "y") });
  await pass(50);
  expect(state.observations).toBe(2);
  await pass(5000);
  expect(state.tried).toEqual(["x", "y"]);
});

test("a move's action that may overlap an observation does not wait for it, and another observation follows", async () => {
  const urgent = { ...READ_REQUEST, urgent: true };
  let observeMs = 0;
  const { monitor, state } = await started(
    {
      observe: () => after(observeMs).then(() => ({})),
      mayOverlapObservation: ({ username }) => username === "overlapping",
    },
    { plan: urgent },
  );
  observeMs = 5000;
  await pass(500);
  const before = state.observations;
  monitor.submit("plan", { readRequest: urgent, actions: changes("overlapping", "other") });
  await pass(10);
  expect([state.tried, state.observations]).toEqual([["overlapping"], before]);
  await pass(5000);
  expect([state.tried, state.observations, monitor.isBehindFor("plan")]).toEqual([["overlapping"], before + 1, true]);
});

test("what is left of a replaced or withdrawn decision is not carried out", async () => {
  const { monitor, state } = await started({ perform: () => after(100) }, { link: READ_REQUEST });
  monitor.submit("plan", { readRequest: READ_REQUEST, actions: changes("begun", "replaced") });
  monitor.submit("link", { readRequest: READ_REQUEST, actions: changes("withdrawn") });
  await pass(50);
  monitor.submit("plan", { readRequest: READ_REQUEST, actions: changes("latest") });
  monitor.withdraw("link");
  await pass(5000);
  expect(state.tried).toEqual(["begun", "latest"]);
});

test("drops actions decided while a newer observation was under way", async () => {
  const { monitor, state } = await started({ observe: () => after(100).then(() => ({})) });
  while (state.observations < 2) await pass(10);
  monitor.submit("plan", { readRequest: READ_REQUEST, actions: changes("stale") });
  await pass(5000);
  expect(state.tried).toEqual([]);
});

test("has no facts, and does nothing, while it cannot observe", async () => {
  const observe = vi.fn().mockResolvedValueOnce({}).mockRejectedValue(new Error("down"));
  const { monitor, state } = await started({ observe });
  await pass(1000);
  monitor.submit("plan", { readRequest: READ_REQUEST, actions: changes("blind") });
  await pass(5000);
  expect(monitor.last).toEqual({ atMs: expect.any(Number), error: new Error("down") });
  expect(state.tried).toEqual([]);
});

test("a hung probe delays no other monitor", async () => {
  const hung = await started({ observe: () => new Promise(() => undefined) });
  const live = await started();
  for (const { monitor } of [hung, live]) monitor.submit("plan", { readRequest: READ_REQUEST, actions: changes("x") });
  await pass(50);
  expect([hung.state.tried, live.state.tried]).toEqual([[], ["x"]]);
});

test("only observes, at its resting pace, when not leading", async () => {
  const { state } = await started();
  Object.assign(state, { leading: false, always: changes("x") });
  await pass(5000);
  expect(state).toMatchObject({ tried: [], observations: 6 });
});

test("stops between two actions when the lease is lost", async () => {
  const { monitor, state } = await started({ perform: () => after(100) });
  monitor.submit("plan", { readRequest: READ_REQUEST, actions: changes("x", "y") });
  await pass(50);
  state.leading = false;
  await pass(5000);
  expect(state.tried).toEqual(["x"]);
});

test("an urgent resource goes first, is observed again before anything else is done, and quickens the pace", async () => {
  const move = { ...READ_REQUEST, urgent: true };
  const { monitor, state } = await started({}, { move });
  monitor.submit("plan", { readRequest: READ_REQUEST, actions: changes("routine") });
  monitor.submit("move", { readRequest: move, actions: changes("urgent") });
  await pass(1000);
  expect(state.tried).toEqual(["urgent"]);
  expect(state.observations).toBeGreaterThan(8);

  monitor.submit("plan", { readRequest: READ_REQUEST, actions: changes("routine") });
  await pass(10);
  expect(state.tried).toEqual(["urgent", "routine"]);
});

test("a failing action does not block the next, backs off, and is explained until it works", async () => {
  const perform = vi.fn(async ({ username }: Change) => {
    if (username === "bad") throw new Error("it is refused.");
  });
  const { monitor, state } = await started({ perform });
  monitor.submit("plan", { readRequest: READ_REQUEST, actions: changes("bad", "good") });
  await pass(50);
  expect(state.tried).toEqual(["bad", "good"]);
  expect(monitor.failureOf(changes("good", "bad"))).toBe("Could not delete user bad on a. It is refused.");

  state.always = changes("bad");
  await pass(30_000);
  expect(state.tried.length).toBeGreaterThan(5);
  expect(state.tried.length).toBeLessThan(11);

  perform.mockImplementation(async () => {
    state.always = undefined;
  });
  await pass(17_000);
  expect(monitor.failureOf(changes("bad"))).toBeUndefined();
});

test("an action that times out does not take the next slot too", async () => {
  const { state } = await started({
    observe: () => after(1000).then(() => ({})),
    perform: ({ username }) => after(5000).then(() => (username === "bad" ? Promise.reject(new Error()) : undefined)),
  });
  state.always = changes("bad", "good");
  await pass(10_000);
  expect(state.tried).toEqual(["bad", "good"]);
});

test("stop ends the loop even if the probe fails to close", async () => {
  const { monitor, state } = await started({ close: () => Promise.reject(new Error("already closed")) });
  monitor.submit("plan", { readRequest: READ_REQUEST, actions: changes("late") });
  await Promise.all([monitor.stop(), pass(5000)]);
  expect(state).toMatchObject({ tried: [], observations: 1 });
  expect(vi.getTimerCount()).toBe(0);
});

test("each change is confirmed first, and none is made once that fails", async () => {
  const { monitor, state } = await started();
  const confirm = vi
    .fn()
    .mockResolvedValueOnce(undefined)
    .mockRejectedValue(new Error("Another install has taken over."));
  monitor.submit("plan", { readRequest: READ_REQUEST, actions: changes("x", "y"), confirm });
  await pass(50);
  expect([state.tried, monitor.failureOf(changes("y"))]).toEqual([["x"], expect.stringContaining("taken over")]);
});
