import { expect, test } from "vitest";
import type { ReplicatedGroup, Replication } from "../../brokers/api/model/replication.ts";
import { type LinkSpec, linkKind } from "../../crds/schema/link.ts";
import { native } from "../../operator/decide/link/copiers/native/copier.ts";
import type { PairedLink } from "../../operator/decide/link/model/input.ts";
import type { FlowTopic, LinkRecord } from "../../pod-contract/link-record.ts";

const NOW_MS = 1_000_000;

function group(more: Partial<ReplicatedGroup> = {}, on = [0, 1], replicated = true): ReplicatedGroup {
  const partitions = new Map(on.map((index) => [index, { replicated, backlog: 0 }]));
  return { partitions, hasConsumers: false, consumedUntilMs: Number.POSITIVE_INFINITY, ...more };
}

function copying(to: string[], groups: Record<string, ReplicatedGroup> = { workers: group() }): Replication {
  const peers = new Map(to.map((name) => [name, { connected: true, backlog: 0, delaySeconds: 0 }]));
  return { peers, feeders: [], groups: new Map(Object.entries(groups)), producers: 0 };
}

interface Given {
  a?: Replication;
  b?: Replication;
  spec?: Partial<LinkSpec>;
  pinned?: Partial<FlowTopic>;
  sealEpoch?: number;
}

/** A link of the topic `t` from a to b, with only what the copier reads. */
function decide({ a = copying(["b"]), b = copying(["a"]), spec, pinned, sealEpoch }: Given) {
  const pair = Object.entries({ a, b }).map(([name, replication]) => ({
    name,
    facts: { info: { self: { name } }, topics: new Map([["t", { value: { replication } }]]) },
  }));
  const link = {
    metadata: { name: "l" },
    spec: linkKind.spec.parse({ remote: "r", source: "a", topics: ["t"], ...spec }),
  };
  const seen = { link, pair, now: { ms: NOW_MS } } as PairedLink;
  const record = {
    phase: sealEpoch === undefined ? { name: "running" } : { name: "sealed", sealEpoch },
    epoch: 0,
    flow: {
      from: "a",
      to: "b",
      targetStartOffsets: {},
      topics: [{ name: "t", partitions: 2, startPolicy: "unconsumed", ...pinned }],
    },
  } as LinkRecord;
  const { conditions, figures, caveats } = native.report(seen, record, []);
  const following = conditions.find(({ type }) => type === "FollowingAcks");
  return {
    actions: native.start(seen, record),
    objection: native.objection?.(seen, record)?.reason,
    following: following && [following.holds, following.reason],
    followingMessage: following?.message,
    lag: figures.lagRecords,
    lacks: caveats.some((it) => it.includes("b lacks")),
    attachedMs: native.note?.(seen, record).flow.topics[0]?.attachedMs,
    leaves: native.leaves?.(record),
  };
}

const FOLLOWING = [true, "Following"];
const FAILING = [false, "PositionsFailing"];

test("a pair that is in step needs nothing", () => {
  expect(decide({})).toMatchObject({ actions: [], objection: undefined, following: FOLLOWING, lag: 0, lacks: false });
});

test("a third cluster that only the source knows keeps copying from starting, and the lag from being known", () => {
  const objection = "ReplicatedElsewhere";
  expect(decide({ a: copying(["c"]), b: copying([]) })).toMatchObject({ actions: [], objection });
  expect(decide({ a: copying(["b", "c"]) })).toMatchObject({ objection, lag: undefined });
  const replica = decide({ a: { ...copying(["b"]), feeders: ["c"] }, b: copying([]), spec: { mode: "readReplica" } });
  expect(replica).toMatchObject({ objection, lag: undefined });
});

test("positions are not vouched for beside a third cluster that both know", () => {
  const mesh = decide({ a: copying(["b", "c"]), b: copying(["a", "c"]) });
  expect(mesh).toMatchObject({ objection: undefined, lag: 0, following: [undefined, "OtherClusters"] });
  expect(mesh.followingMessage).toContain("while c copies back too, which cannot be seen from here");
});

test("consumers of a listed group on the target keep copying from starting, and show if they come later", () => {
  const busy = { workers: group({ hasConsumers: true }) };
  const first = { a: copying([]), b: copying([], busy) };
  expect(decide(first)).toMatchObject({ actions: [], objection: "TargetHasConsumers" });
  expect(decide({ ...first, spec: { groups: ["others"] } })).toMatchObject({
    actions: [{ on: "b" }],
    objection: undefined,
  });

  const later = { a: copying(["b"], { workers: group(), fresh: group() }), b: copying(["a"], busy) };
  expect(decide(later)).toMatchObject({ following: FAILING, actions: [{ order: { groups: [{ name: "fresh" }] } }] });
  expect(decide({ b: copying(["a"], busy), sealEpoch: 2 }).following).toEqual(FOLLOWING);
});

test("a group on some partitions is made on those of the target, and only marked on the source", () => {
  const groups = [{ name: "one", partitions: [1] }];
  const [unmarked, marked] = [{ one: group({}, [1], false) }, { one: group({}, [1]) }];
  const a = copying(["b"], unmarked);
  expect(decide({ a, b: copying(["a"], {}) }).actions).toMatchObject([
    { on: "b", order: { groups, makesGroups: true } },
  ]);
  expect(decide({ a, b: copying(["a"], marked) }).actions).toMatchObject([
    { on: "a", order: { groups, makesGroups: false } },
  ]);
  expect(decide({ a: copying(["b"], marked), b: copying(["a"], marked) })).toMatchObject({
    actions: [],
    following: FOLLOWING,
  });
});

test.each(["a", "b"])("a group that has lost its replicated mark on %s is marked again, and not vouched for", (on) => {
  const unmarked = copying([on === "a" ? "b" : "a"], { workers: group({}, [0, 1], false) });
  expect(decide({ [on]: unmarked })).toMatchObject({
    following: FAILING,
    actions: [{ do: "replicate", on, order: { groups: [{ name: "workers" }] } }],
  });
});

test.each<[string, number, Given, unknown[], boolean]>([
  ["a group still needs what is older", 499, {}, FAILING, true],
  ["every group is past it", 500, {}, FOLLOWING, false],
  ["the start is not journalled yet", 500, { pinned: { startPolicy: "attach" } }, FAILING, true],
  ["a person chose to attach", 499, { spec: { from: "attach" } }, FOLLOWING, true],
  [
    "the link has only turned",
    0,
    { pinned: { startPolicy: "attach", earlier: { generation: 1, reversed: true } } },
    FOLLOWING,
    false,
  ],
])("after attaching, when %s", (_, consumedUntilMs, given, following, lacks) => {
  const a = copying(["b"], { workers: group({ consumedUntilMs }) });
  expect(decide({ a, pinned: { startPolicy: "attach", attachedMs: 500 }, ...given })).toMatchObject({
    following,
    lacks,
  });
});

test("the start of copying is noted once, when copying is on", () => {
  const pinned = { startPolicy: "attach" } as const;
  const cases = [{ pinned, a: copying([]) }, { pinned }, { pinned: { ...pinned, attachedMs: 5 } }];
  expect(cases.map((given) => decide(given).attachedMs)).toEqual([undefined, NOW_MS, 5]);
});

test("copying that someone has ended starts again at the end only if a person chose that", () => {
  const ended: Given = { a: copying([]), pinned: { startPolicy: "attach" } };
  expect(decide(ended).actions).toMatchObject([{ order: { from: "earliest" } }]);
  expect(decide({ ...ended, spec: { from: "attach" } }).actions).toMatchObject([{ order: { from: "attach" } }]);
});

test("a sealed link says that it leaves the brokers without their rights", () => {
  expect(decide({}).leaves).toContain("with the rights");
  expect(decide({ sealEpoch: 2 }).leaves).toContain("has taken their rights");
});
