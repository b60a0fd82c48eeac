import { describe, expect, test } from "vitest";
import { Groups } from "./groups.ts";
import { Model } from "./model.ts";

/** A forced move from a to b has been made, and a is still cut off. `named` collects the groups that Events name. */
function afterForcedMove() {
  const sides: Groups[] = [];
  const model = Model.protectingLog((it) => {
    sides.push(new Groups(it.a), new Groups(it.b));
    sides[0]?.add("shop", "orders", { positions: { "orders/0": 40 } });
  });
  const [a, b] = sides as [Groups, Groups];

  // As on a real broker, a listing can be much older than the rest of an observation.
  const listing = { isStale: false };
  const observe = model.a.observeBroker.bind(model.a);
  let last: ReturnType<typeof observe>["groups"];
  model.a.observeBroker = (requests) => {
    const facts = observe(requests);
    if (!listing.isStale) last = facts.groups;
    return { ...facts, groups: last };
  };
  model.tick();
  model.lose(model.a);
  model.settle({ active: "b", epoch: 2, presumeLost: "a" });

  const named: string[] = [];
  const hasReversed = () => model.linkRecord(model.b).flow.from === "b";
  let before: string[] = [];
  function play(ticks = 40) {
    for (let tick = 0; tick < ticks; tick++) {
      model.tick();
      // The reversed flow's replicators commit every group of the new side on the old side.
      if (hasReversed())
        for (const { name, positions } of b.all.values()) a.add(name, "orders", { positions: { ...positions } });
      const events = model.decisions.plan?.events?.filter(({ reason }) => reason === "GroupStartedWithoutPosition");
      const now = events?.map(({ message }) => message.split(" ")[1] as string) ?? [];
      named.push(...now.filter((group) => !before.includes(group)));
      before = now;
    }
  }
  return { model, a, b, listing, named, play, hasReversed };
}

const at = (offset: number) => ({ positions: { "orders/0": offset } });

describe("a group that began on the old side while that was cut off", () => {
  test("is named once if it has started on the new side, however late the old side's groups are listed", () => {
    const { model, a, b, listing, named, play, hasReversed } = afterForcedMove();
    a.add("too-late", "orders", at(20));
    b.add("too-late", "orders", at(100));
    listing.isStale = true;
    model.revive(model.a);
    play();
    listing.isStale = false;
    play();
    expect([named, hasReversed(), model.plan.status?.move]).toEqual([["too-late"], true, undefined]);
  });

  test("is named if it appears between the old side's return and its fence", () => {
    const { model, a, b, named, play } = afterForcedMove();
    b.add("too-late", "orders", at(100));
    model.lets = (action) => action.do !== "revoke";
    model.revive(model.a);
    play();
    a.add("too-late", "orders", at(20));
    model.lets = () => true;
    play();
    expect(named).toEqual(["too-late"]);
  });

  test("is named if it has members on the new side that have not committed yet", () => {
    const { model, a, b, named, play } = afterForcedMove();
    a.add("joined", "orders", at(20));
    b.add("joined", "orders", { hasMembers: true });
    model.revive(model.a);
    play();
    expect(named).toEqual(["joined"]);
  });

  test("is not named if it starts from the position that it was given", () => {
    const { model, a, b, named, play } = afterForcedMove();
    a.add("late", "orders", at(20));
    model.lets = (action) => action.do !== "revoke";
    model.revive(model.a);
    play();
    expect(b.positionsOf("late")).toEqual({ "orders/0": 0 });
    b.add("late", "orders", { ...at(100), hasMembers: true });
    play(5);
    model.lets = () => true;
    play();
    expect(named).toEqual([]);
  });
});

test("a group that began on the new side is not named when its position reaches the old side", () => {
  const { model, a, b, named, play } = afterForcedMove();
  b.add("newcomer", "orders", at(100));
  model.revive(model.a);
  play();
  expect([a.positionsOf("newcomer"), named]).toEqual([{ "orders/0": 100 }, []]);
});

describe("groups that cannot be listed on the old side", () => {
  test("delay the reversal for a minute and no longer", () => {
    const { model, a, play, hasReversed } = afterForcedMove();
    a.unlistable = "Forbidden.";
    model.revive(model.a);
    play();
    expect(hasReversed()).toBe(false);
    model.skip(50_000);
    play(10);
    expect(hasReversed()).toBe(true);
  });

  test("do not delay the reversal if that is waived", () => {
    const { model, a, play, hasReversed } = afterForcedMove();
    a.unlistable = "Forbidden.";
    model.waive("GroupsUnknown", "a");
    model.revive(model.a);
    play();
    expect(hasReversed()).toBe(true);
  });
});

test("a forced move back does not wait for the check of late groups", () => {
  const { model, a, play, hasReversed } = afterForcedMove();
  a.unlistable = "Forbidden.";
  model.revive(model.a);
  play();
  expect(hasReversed()).toBe(false);
  a.unlistable = undefined;
  model.lose(model.b);
  model.edit({ active: "a", epoch: 3, presumeLost: "b" });
  for (let tick = 0; tick < 20; tick++) model.tick();
  expect([model.plan.status?.active, model.step, model.writable()]).toEqual([
    "a",
    "Protect",
    expect.arrayContaining(["a"]),
  ]);
});
