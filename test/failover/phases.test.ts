import { describe, expect, test } from "vitest";
import { z } from "zod";
import { applyPlanGoal } from "../../operator/decide/link/advance.ts";
import type { MoveOrders } from "../../operator/decide/link/model/goal.ts";
import type { LinkPhase } from "../../pod-contract/link-phase.ts";
import { linkRecordSchema } from "../../pod-contract/link-record.ts";
import { firstLinkRecord } from "../support/link-record.ts";

const first = firstLinkRecord("seed", {});
const asStored = (record: typeof first) => JSON.parse(JSON.stringify(z.encode(linkRecordSchema, record)));

describe("a stored link record", () => {
  test.each<[object, LinkPhase]>([
    [{}, { name: "running" }],
    [{ quietMs: 5000 }, { name: "running" }],
    [{ restore: { uid: "u", untilMs: 1 } }, { name: "running" }],
    [
      { drainFor: 2, quietMs: 5000 },
      { name: "draining", drainEpoch: 2 },
    ],
    [{ sealedBy: 2 }, { name: "sealed", sealEpoch: 2 }],
    [
      { sealedBy: 2, drainFor: 3 },
      { name: "sealed", sealEpoch: 2, drainEpoch: 3 },
    ],
    [
      { sealedBy: 2, turnOwed: true, quietMs: 5000 },
      { name: "reversalPending", sealEpoch: 2 },
    ],
    [
      { sealedBy: 2, turnOwed: true, drainFor: 3 },
      { name: "reversalPending", sealEpoch: 2, drainEpoch: 3 },
    ],
    [{ restore: { uid: "u", done: true } }, { name: "restored" }],
    [
      { restore: { uid: "u", untilMs: 1, done: true, copied: 9, leftOut: 1, notes: ["A note."] } },
      { name: "restored", copied: 9, leftOut: 1, notes: ["A note."] },
    ],
  ])("with %j has the phase %j, and is written as it was read", (flags, phase) => {
    const stored = { ...asStored(first), ...flags };
    const record = linkRecordSchema.parse(stored);
    expect(record.phase).toStrictEqual(phase);
    expect(asStored(record)).toEqual(stored);
  });

  test.each([{ turnOwed: true }, { sealedBy: 2, restore: { uid: "u", done: true } }, { sealedBy: "2" }])(
    "with %j, which no release writes, is unreadable",
    (flags) => {
      expect(linkRecordSchema.safeParse({ ...asStored(first), ...flags }).success).toBe(false);
    },
  );
});

describe("a plan's orders", () => {
  const running: LinkPhase = { name: "running" };
  const draining: LinkPhase = { name: "draining", drainEpoch: 2 };
  const sealed: LinkPhase = { name: "sealed", sealEpoch: 2 };
  const pending: LinkPhase = { name: "reversalPending", sealEpoch: 2 };

  test.each<[string, LinkPhase, Partial<MoveOrders>, LinkPhase]>([
    ["drain a running link", running, { step: "drain" }, draining],
    ["seal a draining link", draining, { step: "seal" }, sealed],
    ["call off a drain", draining, {}, running],
    ["call off a seal", sealed, {}, running],
    ["make a seal final at Promote", sealed, { promoted: 2, serving: "b" }, pending],
    ["make a seal final at once if a forced move stays", running, { step: "seal", stays: true }, pending],
    ["seal a link that was absent for the move", running, { epoch: 5, promoted: 2, serving: "b" }, pending],
    ["cannot call off a pending reversal", pending, { epoch: 3 }, pending],
    ["keep the first seal's epoch", pending, { epoch: 3, step: "drain" }, { ...pending, drainEpoch: 3 }],
    ["do not move a link that has not joined", running, { promoted: 2, serving: "b", links: [] }, running],
    ["are ignored if they are older than the seal", sealed, { epoch: 1 }, sealed],
  ])("%s", (_, phase, given, expected) => {
    const orders: MoveOrders = {
      step: "run",
      epoch: 2,
      serving: "a",
      promoted: 0,
      links: ["l"],
      stays: undefined,
      ...given,
    };
    const epoch = "sealEpoch" in phase ? phase.sealEpoch : 0;
    expect(applyPlanGoal({ ...first, epoch, phase }, "l", orders).phase).toEqual(expected);
  });
});
