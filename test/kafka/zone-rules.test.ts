import fc from "fast-check";
import { expect, test } from "vitest";
import { judgeZones, type Placement } from "../../brokers/kafka/admin/zone-rules.ts";
import { range } from "../../common/collections.ts";

/** One partition. `racks` has a letter for each broker: its zone, `-` for no rack, or `!` if it is down. */
function placed(racks: string, replicas: number[], minInSync: number | undefined, inSync = replicas): Placement {
  const up = [...racks].flatMap((rack, id) => (rack === "!" ? [] : [[id, rack === "-" ? undefined : rack] as const]));
  return { racks: new Map(up), topics: [{ name: "orders", minInSync, partitions: [{ replicas, inSync }] }] };
}

test.for<[string, Placement]>([
  ["3 replicas in 3 zones, needing 2", placed("abc", [0, 1, 2], 2)],
  ["2 replicas in 3 zones, needing 1", placed("abc", [0, 2], 1)],
  ["a replica that is behind and not needed", placed("abc", [0, 1, 2], 1, [0, 1])],
  ["a broker without a rack that holds nothing", placed("abc-", [0, 1, 2], 2)],
])("%s passes", ([, placement]) => {
  expect(judgeZones(placement)).toEqual({ zones: ["a", "b", "c"], faults: [], unknown: [], remarks: [] });
});

test.for<[string, string, Placement]>([
  ["one zone", "SingleZone", placed("aaa", [0, 1, 2], 2)],
  ["one replica", "SingleReplica", placed("abc", [0], 1)],
  ["one replica, whatever the racks", "SingleReplica", placed("---", [0], undefined)],
  ["needing every replica", "MinInSyncTooHigh", placed("abc", [0, 1, 2], 3)],
  ["needing more than there are", "MinInSyncTooHigh", placed("abc", [0, 1], 3)],
  ["both replicas in one zone", "ReplicasNotSpread", placed("aabc", [0, 1], undefined)],
  ["3 replicas in 2 zones, needing 2", "ReplicasNotSpread", placed("aab", [0, 1, 2], 2)],
  ["a replica that is behind", "ReplicasOutOfSync", placed("abc", [0, 1, 2], 2, [0, 1])],
  ["a broker that is down and still listed in sync", "ReplicasOutOfSync", placed("ab!", [0, 1, 2], 2)],
  ["one zone left of several", "ReplicasOutOfSync", placed("a!!", [0, 1, 2], 1, [0])],
])("%s is %s", ([, reason, placement]) => {
  expect(judgeZones(placement).faults).toEqual([{ reason, topics: ["orders"], message: expect.any(String) }]);
});

test.for<[string, Placement, RegExp]>([
  ["no broker has a rack", placed("---", [0, 1, 2], 2), /no rack: 0, 1, 2\. Set broker\.rack/],
  ["one has none", placed("ab-", [0, 1, 2], 2), /no rack: 2\./],
  ["one is down", placed("ab!", [0, 1, 2], 1, [0, 1]), /down .*: 2\./],
  ["the setting is hidden", placed("abc", [0, 1, 2], undefined), /min\.insync\.replicas of orders/],
  ["the replicas are hidden", placed("abc", [], 1), /replicas of orders/],
  ["a gateway passes for one broker", placed("-", [0], 1), /ask the provider/],
])("it is unknown when %s", ([, placement, why]) => {
  expect(judgeZones(placement)).toMatchObject({ faults: [], unknown: [expect.stringMatching(why)] });
});

test.for<[string, Placement, string[]]>([
  ["4 replicas in 3 zones, needing 2", placed("aabc", [0, 1, 2, 3], 2), ["ReplicasShareZone"]],
  ["3 replicas in 2 zones, needing 1", placed("aab", [0, 1, 2], 1), ["ReplicasShareZone", "TwoZones"]],
])("%s breaks the rule and survives", ([, placement, reasons]) => {
  const { faults, unknown, remarks } = judgeZones(placement);
  expect([faults, unknown, remarks?.map(({ reason }) => reason)]).toEqual([[], [], reasons]);
  expect(remarks?.[0]?.topics).toEqual(["orders"]);
});

test("one bad partition blames its topic, and the gravest fault comes first", () => {
  const on = (...all: number[][]) => all.map((replicas) => ({ replicas, inSync: replicas }));
  const topics = [
    { name: "crowded", minInSync: 1, partitions: on([0, 2], [0, 1]) },
    { name: "fine", minInSync: 1, partitions: on([0, 2]) },
    { name: "lone", minInSync: 1, partitions: on([3]) },
  ];
  expect(judgeZones({ racks: placed("aabc", [], 1).racks, topics }).faults).toMatchObject([
    { reason: "SingleReplica", topics: ["lone"] },
    { reason: "ReplicasNotSpread", topics: ["crowded"] },
  ]);
});

test("a pass is never wrong and a fault is never false, whatever racks are hidden", () => {
  const broker = fc.record({ zone: fc.constantFrom("a", "b", "c"), tells: fc.integer({ min: 0, max: 5 }) });
  const brokers = fc.array(broker, { minLength: 6, maxLength: 6 });
  const replicaSets = fc.subarray(range(0, 6), { minLength: 1 });
  fc.assert(
    fc.property(brokers, replicaSets, fc.integer({ min: 1, max: 3 }), (all, replicas, needed) => {
      const left = (lost: string) => replicas.filter((id) => all[id]?.zone !== lost).length;
      const survives = ["a", "b", "c"].every((lost) => left(lost) >= needed);
      const racks = all.map(({ zone, tells }) => (tells > 0 ? zone : "-")).join("");
      const { faults, unknown } = judgeZones(placed(racks, replicas, needed));
      if (faults.length > 0 || unknown.length === 0) expect(faults.length === 0).toBe(survives);
      else expect(racks).toContain("-");
    }),
    { numRuns: 2000 },
  );
});
