import { expect, test } from "vitest";
import { range } from "../../../common/collections.ts";
import { priorityOf } from "../../../operator/decide/plan/priority.ts";
import { ConcurrencyLimiter } from "../../../operator/runtime/concurrency-limiter.ts";

const WORKING = { busy: true, acting: true, priority: "upkeep", urgent: false, needs: [] as string[] };

/** Thirty resources have asked at once. */
function crowded(claim = WORKING) {
  const woken: string[] = [];
  const limiter = new ConcurrencyLimiter((resourceKey) => woken.push(resourceKey));
  const admitted = range(0, 30).filter((n) => limiter.ask(`o${n}`, claim, 0));
  return { limiter, woken, admitted };
}

test("a few are worked on at once, and the next is woken when one is done or gone", () => {
  const { limiter, woken, admitted } = crowded();
  expect(admitted).toEqual(range(0, 12));
  limiter.ask("o0", { ...WORKING, busy: false }, 1);
  limiter.forget("o1", 2);
  expect(woken).toEqual(["o12", "o13"]);
  expect([limiter.ask("o12", WORKING, 3), limiter.ask("o14", WORKING, 3)]).toEqual([true, false]);
});

test("a move and its links never wait behind other work", () => {
  const { limiter, woken } = crowded();
  expect(limiter.ask("plan", { ...WORKING, priority: "moves", needs: ["o29"] }, 1)).toBe(true);
  expect([woken, limiter.ask("o29", WORKING, 2)]).toEqual([["o29"], true]);
});

test("one that is stuck or idle gives way, but only if another waits", () => {
  const { limiter, woken } = crowded();
  expect(limiter.ask("o0", { ...WORKING, acting: false }, 3000)).toBe(false);
  expect([limiter.ask("o1", WORKING, 3000), woken]).toEqual([true, ["o12"]]);
  expect(limiter.ask("o1", WORKING, 16_000)).toBe(false);

  const alone = new ConcurrencyLimiter(() => undefined);
  expect([0, 60_000].map((nowMs) => alone.ask("o", { ...WORKING, acting: false }, nowMs))).toEqual([true, true]);
});

test("moves under way are never interrupted, and those that hang hold up no other for long", () => {
  const underWay = { ...WORKING, acting: false, urgent: true, priority: "moves" };
  const { limiter, admitted } = crowded(underWay);
  const asking = (nowMs: number) => limiter.ask("plan", { ...WORKING, priority: "moves" }, nowMs);
  expect([admitted.length, asking(1), limiter.ask("o0", underWay, 9000), asking(16_000)]).toEqual([
    30,
    false,
    true,
    true,
  ]);
});

test("a forced move waits for no planned one", () => {
  const { limiter } = crowded({ ...WORKING, priority: "moves" });
  expect(limiter.ask("plan", { ...WORKING, priority: "forcedMoves" }, 1)).toBe(true);
});

test.each([
  ["upkeep", { active: "a", epoch: 1 }, undefined],
  ["moves", { active: "b", epoch: 2 }, { active: "a", epoch: 1 }],
  ["forcedMoves", { active: "b", epoch: 2, presumeLost: "a" }, { active: "a", epoch: 2 }],
  ["moves", { active: "a", epoch: 3 }, { active: "a", epoch: 3, history: [{ outcome: "cancelled" }] }],
])("a plan is among the %s with %j and the status %j", (priority, spec, status) => {
  expect(priorityOf({ spec, status })).toBe(priority);
});
