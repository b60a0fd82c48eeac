import { expect, test } from "vitest";
import type { Rights } from "../../../brokers/api/access.ts";
import type { BrokerFacts } from "../../../operator/decide/model/side.ts";
import { brokerChanges, EVERYTHING } from "../../../operator/observe/monitor/changes.ts";

const RIGHTS: Rights = { users: [], grants: [] };
const FACTS = { control: new Map(), topics: new Map(), rights: RIGHTS } as BrokerFacts;

test("a node that begins or ceases to honour a revoked grant wakes the resources, although no listed grant differs", () => {
  const staleNodes = [{ node: "narad-2:8080", grants: [{ user: "app", right: "write" as const, resource: "orders" }] }];
  const stale = { ...FACTS, rights: { ...RIGHTS, staleNodes } };
  expect([brokerChanges(FACTS, stale), brokerChanges(stale, FACTS)]).toEqual([[EVERYTHING], [EVERYTHING]]);
  expect(brokerChanges(stale, structuredClone(stale))).toEqual([]);
});

test("a link's journal that has become weak wakes only that link", () => {
  const withWeakness = (weakness?: string): BrokerFacts => ({
    ...FACTS,
    ownJournals: new Map([["dr/orders", { entries: new Map(), behind: undefined, weakness }]]),
  });
  expect(brokerChanges(withWeakness(), withWeakness("It has one replica."))).toEqual(["dr/orders"]);
});
