import { expect, test } from "vitest";
import { systemClock } from "../../../common/clock.ts";
import { range } from "../../../common/collections.ts";
import type { Action } from "../../../operator/decide/model/decision.ts";
import { ActionQueue } from "../../../operator/observe/monitor/action-queue.ts";
import { silent } from "../../kube/mock-api.ts";

const deleting = (topic: string, group = "ledger"): Action => ({
  do: "upkeep",
  on: "a",
  order: { kind: "deleteGroup", topic, group },
});

/** One resource's actions, in the rounds in which the queue performs them. */
async function roundsOf(actions: Action[], fails?: Action): Promise<Action[][]> {
  const rounds: Action[][] = [];
  const perform = async (action: Action): Promise<void> => {
    rounds.at(-1)?.push(action);
    if (action === fails) throw new Error("Refused.");
  };
  const queue = new ActionQueue({ perform }, silent, systemClock);
  queue.set("link", actions, undefined);
  while (queue.hasDue()) {
    rounds.push([]);
    await queue.performNext();
  }
  return rounds;
}

test("a resource's actions on many topics go side by side, up to a bound, and one's failure stops no other", async () => {
  const actions = range(0, 40).map((number) => deleting(`topic-${number}`));
  const rounds = await roundsOf(actions, actions[3]);
  expect(rounds.map(({ length }) => length)).toEqual([16, 16, 8]);
});

test("actions on one topic keep their order, and none passes an action that is for no topic", async () => {
  const [first, second, other, last] = [deleting("x"), deleting("x", "audit"), deleting("y"), deleting("z")];
  const between: Action = { do: "deleteUser", on: "a", username: "old" };
  const rounds = await roundsOf([first, second, other, between, last]);
  expect(rounds).toEqual([[first, other], [second], [between], [last]]);
});

test.each([
  ["go together in a move", new Set(["link", "plan"]), ["journal", "grant"]],
  ["otherwise take turns", undefined, ["journal"]],
])("a link's journal write and a plan's grant %s", async (_, urgent, expected) => {
  const performed: string[] = [];
  const perform = async (action: Action): Promise<void> => void performed.push(action.do);
  const queue = new ActionQueue({ perform, isIndependent: (action) => action.do === "journal" }, silent, systemClock);
  queue.set("link", [{ do: "journal", on: "a", key: "link/dr/orders", value: {}, ifVersion: 0 }], undefined);
  queue.set("plan", [{ do: "grant", on: "a", grants: [{ user: "shop", right: "write", resource: "x" }] }], undefined);
  await queue.performNext(urgent);
  expect(performed).toEqual(expected);
});
