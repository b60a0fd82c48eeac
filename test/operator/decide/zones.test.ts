import { expect, test } from "vitest";
import type { ZoneAudit } from "../../../brokers/api/zones.ts";
import { range } from "../../../common/collections.ts";
import { decideZones } from "../../../operator/decide/cluster/zones.ts";
import { buildConditions, ready, waiting } from "../../../operator/decide/model/conditions.ts";
import type { BrokerFacts } from "../../../operator/decide/model/side.ts";
import { transitions } from "../../../operator/runtime/events.ts";

type Seen = Parameters<typeof decideZones>[0];

const WELL: ZoneAudit = { zones: ["a", "b", "c"], faults: [], unknown: [] };
const seen = (facts: Partial<BrokerFacts>): Seen => ({
  facts: facts as BrokerFacts,
  problem: undefined,
  linkedTopics: ["orders"],
});
const audited = (audit: Partial<ZoneAudit>): Seen => seen({ zones: { value: { ...WELL, ...audit } } });

test.for([
  [1, undefined],
  [2, 100],
  [3, 50],
  [4, 34],
  [5, 25],
] as const)("%i zones take %s percent spare", ([count, percent]) => {
  const zones = range(0, count).map(String);
  const { condition, status } = decideZones(audited({ zones }));
  expect(status).toEqual({ zones, spareCapacityPercent: percent });
  expect(condition.message.match(/(\d+)% spare/)?.[1]).toBe(percent?.toString());
});

test("a remark is told and leaves it true", () => {
  const remarks = [{ reason: "Shared", topics: ["orders"], message: "Harmless." }];
  expect(decideZones(audited({ remarks })).condition).toMatchObject({
    holds: true,
    message: expect.stringMatching(/any one zone\. Topic orders: Harmless\. It has 3 zones \(a, b, c\)/),
  });
});

test("a fault outweighs what is unknown", () => {
  const faults = [{ reason: "Lone", topics: ["x", "y"], message: "Add one." }];
  expect(decideZones(audited({ faults, unknown: ["Hidden."], zones: undefined })).condition).toEqual({
    type: "ZoneResilient",
    holds: false,
    reason: "Lone",
    message: "Topics x, y: Add one. Hidden.",
  });
});

test.for<[string, Seen]>([
  ["NotObserved", { ...audited({}), problem: waiting("Unavailable", "") }],
  ["NotReported", seen({ tellsZones: false })],
  ["NoLinkedTopics", { ...audited({}), linkedTopics: [] }],
  ["Auditing", seen({})],
  ["AuditFailed", seen({ zones: { unknown: "Refused." } })],
  ["Incomplete", audited({ unknown: ["Hidden."] })],
])("%s is unknown, and no Event", ([reason, given]) => {
  expect(decideZones(given).condition).toMatchObject({ holds: undefined, reason });
  const conditions = (it: Seen) =>
    buildConditions(ready("Reachable", ""), [decideZones(it).condition], {
      previous: [],
      generation: 1,
      now: new Date(0),
    });
  expect(transitions(conditions(audited({})), conditions(given))).toEqual([]);
});

test("long names and many faults leave room for the first cure and the capacity", () => {
  const topics = range(0, 500).map((n) => `${n}`.padEnd(249, "t"));
  const faults = range(0, 5).map((n) => ({ reason: "Bad", topics, message: `${"Why. ".repeat(35)}Cure ${n}.` }));
  const zones = range(0, 100).map((n) => `${n}\x1b[2J\n`.padEnd(500, "z"));
  const { condition, status } = decideZones(audited({ faults, zones }));
  expect(condition.message).toMatch(/499 more: .*Cure 0\. 4 more findings not shown\. .*2% spare capacity\.$/);
  expect(condition.message.length).toBeLessThanOrEqual(1024);
  expect(status.zones).toHaveLength(32);
  for (const zone of status.zones ?? []) expect(zone).toMatch(/^[ -~]{63}$/);
});
